import { useAnswer } from "../connection";
import { type Context, refresh } from "../context";
import { elapsed, marked, moment, period, plural, whole } from "../format";
import { Empty, Figure, Ramp, type Size } from "../parts/common";
import { pressable } from "../parts/tooltip";
import type { Pick, Range, Refusal, StepCell, Steps } from "../protocol";
import { change, flipped, listText, type State, selectRanks } from "../state";
import { glow } from "../theme";
import { Axis, Brush, Canvas, type Pen, type Point } from "./canvas";
import { label } from "./paint";
import { gutter, plotWidth, turnWheel, wantedWindow } from "./window";

const rulerHeight = 20;
const footHeight = 28;
const thinnestLane = 14;
const tallestLane = 110;
const columnPixels = 4;
const widestColumn = 160;
const listWidth = 290;
const leastRoomForList = 1100;
const refreshPeriod = 500;

/** The timeline in logical time: a column for each step, coloured by how late its operations were. */
export function StepPlot({ state, status, ...size }: Context & Size) {
  const hasList = size.width >= leastRoomForList;
  const width = plotWidth(size.width - (hasList ? listWidth : 0));
  const room = size.height - rulerHeight - footHeight;
  const wanted = wantedWindow(state, status);
  const query = {
    ...wanted,
    selection: state.selection,
    columns: Math.floor(width / columnPixels),
    lanes: Math.floor(room / thinnestLane),
    differential: state.steps === "differential",
    unfolded: state.unfolded,
  };
  const { data, error, state: progress } = useAnswer("steps", query, refresh(status, wanted.to, refreshPeriod));
  const plot = (steps: Steps) => {
    const axis = new Axis({ from: 0, to: steps.columns.length }, Math.min(width, widestColumn * steps.columns.length));
    const pitch = Math.max(Math.min(Math.floor(room / steps.lanes.length), tallestLane), thinnestLane);
    return (
      <>
        <div
          class="plot"
          data-steps={steps.steps}
          data-operations={steps.operations}
          style={{ "--gutter": `${gutter}px`, "--plot": `${axis.width}px` }}
          onWheel={(event) => turnWheel(event, state, status, width)}
        >
          <div class="track">
            <div class="span">{plural(steps.steps, "step")} in view</div>
            <Canvas width={axis.width} height={rulerHeight} axis={axis} content={[steps]} draw={(pen) => paintRuler(pen, steps)} />
          </div>
          <div class="tracks">
            <Lanes {...{ state, steps, axis, pitch }} />
          </div>
          <Footer steps={steps} isSplit={axis.x(1) >= leastSplit} />
        </div>
        {hasList && <Latest state={state} steps={steps} />}
      </>
    );
  };
  return (
    <div class="steps" data-state={progress}>
      {error && <Empty>{error}</Empty>}
      {data?.refusal && <Refused refusal={data.refusal} state={state} />}
      {data && !data.refusal && (data.steps > 0 ? plot(data) : <Empty>No send, receive or collective returned in this time.</Empty>)}
    </div>
  );
}

function showRange(state: State, { from, to }: Range): void {
  change({ selection: { ...state.selection, from, to }, zoom: { from, to } });
}

function Refused({ refusal, state }: { refusal: Refusal; state: State }) {
  const reasons = {
    gaps: "Some sends, receives or collectives in this time were not probed, so steps would be wrong. Record with --exact or a larger --budget to have them all.",
    losses: "Events that may lie in this time were lost, so steps would be wrong.",
    not_kept:
      "Steps need single calls, and this time is known only in sums. Trace with -o to keep them. On a hub, also select a short range that is some seconds old.",
    too_many: `This time holds over ${whole(refusal.limit)} sends, receives and collectives, which is more than logical time lays out. Zoom in.`,
  };
  return (
    <div class="empty refusal" data-cause={refusal.cause}>
      <p>{reasons[refusal.cause]}</p>
      {refusal.to > 0 && (
        <button type="button" class="more" onClick={() => showRange(state, refusal)}>
          Show {period(refusal.from, refusal.to)} instead
        </button>
      )}
    </div>
  );
}

const measureName = (state: State) => (state.steps === "differential" ? "Differential lateness" : "Lateness");
const showCall = ({ pid, end }: Pick) => change({ page: "timeline", call: { pid, end } });

function Lanes({ state, steps, axis, pitch }: { state: State; steps: Steps; axis: Axis; pitch: number }) {
  const columnAt = (x: number) => Math.min(Math.floor(x / axis.x(1)), steps.columns.length - 1);
  const find = ({ x, y }: Point) => steps.cells.find((cell) => cell.lane === Math.floor(y / pitch) && cell.column === columnAt(x));
  const describe = (at: Point): string[] => {
    const cell = find(at);
    if (!cell) return [];
    const isShared = steps.columns.length < steps.steps || (steps.lanes[cell.lane]?.ranks?.length ?? 0) > 1;
    return [
      `${cell.op} on ${cell.who}, at ${moment(cell.end, 1e3)}`,
      `${measureName(state)} of the work before it  ${marked(cell.work, steps.mark, elapsed)}`,
      `${measureName(state)} of the call  ${marked(cell.call, steps.mark, elapsed)}`,
      ...(isShared ? ["Of those in this cell, it is furthest behind"] : []),
    ];
  };
  const brush = ({ from, to }: Range) => {
    const columns = steps.columns.slice(from, Math.max(to, from + 1)).filter((column) => column.to > 0);
    if (columns.length === 0) return;
    showRange(state, { from: Math.min(...columns.map((column) => column.from)), to: Math.max(...columns.map((column) => column.to)) });
  };
  const click = (at: Point) => {
    const cell = find(at);
    if (cell) showCall(cell);
  };
  const draw = (pen: Pen) => paintSteps(pen, steps, pitch, state.call);
  return (
    <div class="track lanes">
      <div class="labels">
        {steps.lanes.map((lane, index) => {
          const { cluster, ranks = [] } = lane;
          const name = ranks.length > 1 ? `${ranks.length} ranks: ${listText(ranks)}` : lane.label;
          return (
            <div key={index} class={lane.selected ? "" : "dim"} style={{ height: `${pitch}px` }}>
              {cluster === undefined ? (
                <i class="indent" />
              ) : (
                <button
                  type="button"
                  class="opener"
                  aria-label={`Ranks like rank ${cluster}`}
                  aria-expanded={state.unfolded?.includes(cluster) ?? false}
                  onClick={() => change({ unfolded: flipped(state.unfolded, cluster) })}
                />
              )}
              <button type="button" title={name} onClick={(event) => selectRanks(lane, event)}>
                {name}
              </button>
            </div>
          );
        })}
      </div>
      <div>
        <Canvas width={axis.width} height={pitch * steps.lanes.length} axis={axis} content={[steps, state.call?.end]} draw={draw} />
        <Brush
          axis={axis}
          selected={{}}
          stops={[]}
          onBrush={brush}
          onClick={click}
          describe={describe}
          describeRange={({ from, to }) => [plural(((to - from) * steps.steps) / steps.columns.length, "step")]}
        />
      </div>
    </div>
  );
}

function Footer({ steps, isSplit }: { steps: Steps; isSplit: boolean }) {
  const stride = steps.columns[1]?.step ?? steps.steps;
  const reading = stride > 1 ? `The worst of every ${whole(stride)} steps` : isSplit ? "Each step: the work before, then the call" : "";
  return (
    <footer>
      <Ramp from="On time" to={marked(steps.most, steps.mark, elapsed)} colour={glow} />
      <div class="legend">
        <em>{[reading, "Click one for its details"].filter(Boolean).join(" · ")}</em>
      </div>
      {steps.mark > 0 && (
        <span class="badge warning">
          {steps.loose > 0 ? `~ ${plural(steps.loose, "operation")} without a partner` : "~ Matches or clocks are inferred"}
        </span>
      )}
    </footer>
  );
}

function Latest({ state, steps }: { state: State; steps: Steps }) {
  return (
    <aside class="latest scroll" style={{ width: `${listWidth}px` }}>
      <h3>{state.steps === "differential" ? "Where delays were born" : "Furthest behind"}</h3>
      {steps.latest.length === 0 && <p>None that is selected was late.</p>}
      <ul>
        {steps.latest.map((cell, index) => (
          <li key={index} {...pressable(() => showCall(cell))}>
            <span>{`${cell.who}, ${cell.work >= cell.call ? "before" : "in"} ${cell.op}`}</span>
            <Figure value={Math.max(cell.work, cell.call)} mark={steps.mark} format={elapsed} />
          </li>
        ))}
      </ul>
    </aside>
  );
}

const tickPixels = 100;

function paintRuler({ ink, colour, axis }: Pen, { columns }: Steps): void {
  const every = Math.ceil(tickPixels / axis.x(1));
  for (const [index, { step }] of columns.entries()) {
    if (index % every !== 0) continue;
    ink.fillStyle = colour("border");
    ink.fillRect(Math.round(axis.x(index)), 2, 1, rulerHeight);
    ink.fillStyle = colour("muted");
    label(ink, `step ${whole(step)}`, axis.x(index), axis.width, rulerHeight / 2);
  }
}

/** A column this wide shows the work and the call apart. */
const leastSplit = 8;
const workShare = 0.4;

function paintSteps({ ink, colour, axis }: Pen, steps: Steps, pitch: number, picked: Pick | undefined): void {
  const step = axis.x(1);
  const [gap, height] = [step >= leastSplit ? 1 : 0, pitch - (pitch >= 30 ? 4 : 1)];
  const callX = (column: number) => axis.x(column) + (step >= leastSplit ? workShare * step : 0);
  const level = (late: number) => late / Math.max(steps.most, 1);
  const box = (left: number, right: number, top: number, tall: number, fill: string) => {
    ink.fillStyle = fill;
    ink.fillRect(Math.round(left), top, Math.round(right) - Math.round(left), tall);
  };
  for (const lane of steps.lanes.keys()) box(0, axis.width, lane * pitch, height, colour("lane"));
  const outlines = new Path2D();
  const paintCell = ({ lane, column, work, call, op, selected, pid, end }: StepCell) => {
    const [left, middle, right, top] = [axis.x(column), callX(column), axis.x(column + 1) - gap, lane * pitch];
    const late = level(middle > left ? call : Math.max(work, call));
    ink.globalAlpha = selected ? 1 : 0.3;
    box(left, middle, top + Math.round(height / 4), height - 2 * Math.round(height / 4), glow(level(work)));
    box(middle, right, top, height, glow(late));
    ink.fillStyle = colour(late > 0.55 ? "on-hot" : "on-cold");
    label(ink, op.replace(/^MPI_/, ""), middle, right, top + height / 2);
    if (pid === picked?.pid && end === picked.end) outlines.rect(middle, top + 1, right - middle, height - 2);
  };
  steps.cells.forEach(paintCell);
  ink.strokeStyle = colour("text");
  ink.globalAlpha = Math.min(0.6, Math.max(0.18, 25 / steps.messages.length));
  ink.beginPath();
  for (const [fromLane, fromColumn, toLane, toColumn] of step >= leastSplit ? steps.messages : []) {
    ink.moveTo(axis.x(fromColumn + 1) - gap - 1, fromLane * pitch + height / 2);
    ink.lineTo(callX(toColumn) + 1, toLane * pitch + height / 2);
  }
  ink.stroke();
  ink.globalAlpha = 1;
  ink.lineWidth = 2;
  ink.stroke(outlines);
}
