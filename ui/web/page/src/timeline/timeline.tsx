import { useMemo, useState } from "preact/hooks";
import { useAnswer } from "../connection";
import { type Context, refresh } from "../context";
import { elapsed, inUnit, marked, moment, percent } from "../format";
import { Choice, Empty, Panel, type Size, Sized, Swatch } from "../parts/common";
import type { Chart, Range, Timeline } from "../protocol";
import { change, flipped, type Lateness, select, selectDevices, selectRanks, selectRegion } from "../state";
import { Axis, Brush, Canvas, type Pen, type Point } from "./canvas";
import * as paint from "./paint";
import { StepPlot } from "./steps";
import { fixedWindow, gutter, plotWidth, showWindow, turnWheel, wantedWindow, zoomBy, zoomOut, zoomToSelection } from "./window";

interface Props extends Context {
  /** How many charts show until the reader chooses others. */
  charts: number;
  /** Leaves the room to the charts. */
  chartsOnly?: boolean;
}

const clocks: [Lateness | "time", string][] = [
  ["time", "Time"],
  ["lateness", "Lateness"],
  ["differential", "Differential"],
];

export function TimelinePanel(props: Props) {
  const { state, status, chartsOnly } = props;
  const tool = (label: string, title: string, action: () => void) => (
    <button type="button" title={title} onClick={action}>
      {label}
    </button>
  );
  const tools = (
    <div class="choice">
      {tool("+", "Zoom in (W)", () => zoomBy(state, status, 0.5))}
      {tool("−", "Zoom out (S)", () => zoomBy(state, status, 2))}
      {Boolean(state.selection.from ?? state.selection.to) &&
        tool("Selection", "Zoom to the selection (F)", () => zoomToSelection(state, status))}
      {tool("All", "Show the whole trace (0)", zoomOut)}
    </div>
  );
  const title = chartsOnly ? "Hardware over time" : "Timeline";
  const clock = !chartsOnly && (
    <Choice options={clocks} value={state.steps ?? "time"} set={(steps) => change({ steps: steps === "time" ? undefined : steps })} />
  );
  const Shown = state.steps && !chartsOnly ? StepPlot : Plot;
  return (
    <Panel
      name="timeline"
      title={title}
      note="Drag to select · Ctrl-scroll or W A S D to move"
      tools={
        <>
          {clock}
          {tools}
        </>
      }
    >
      <Sized>{(size) => <Shown {...props} {...size} />}</Sized>
    </Panel>
  );
}

const rulerHeight = 20;
const footHeight = 28;
const thinnestLane = 3;
const columnPixels = 2;

function Plot(props: Props & Size) {
  const { state, status, chartsOnly } = props;
  const [chosen, setChosen] = useState<string[]>();
  const width = plotWidth(props.width);
  const room = props.height - rulerHeight - footHeight;
  const chartHeight = Math.min(Math.max(Math.floor(room / (chartsOnly ? props.charts : 9)), 40), 80);
  const laneRoom = (charts: number) => Math.max(room - charts * chartHeight, room / 3);

  const wanted = wantedWindow(state, status);
  const lanes = chartsOnly ? 1 : 2 ** Math.floor(Math.log2(laneRoom(props.charts) / thinnestLane));
  const selection = { ...state.selection, from: undefined, to: undefined };
  const query = { ...wanted, selection, columns: Math.ceil(width / columnPixels), lanes, open: state.open };
  const { data, error, state: progress } = useAnswer("timeline", query, refresh(status, wanted.to));

  const shown = chosen ?? data?.charts.slice(0, props.charts).map((chart) => chart.title) ?? [];
  const charts = data?.charts.filter((chart) => shown.includes(chart.title)) ?? [];
  const height = laneRoom(charts.length);
  const scene = useMemo(() => data && paint.sceneOf(chartsOnly ? { ...data, lanes: [] } : data, height), [data, height, chartsOnly]);
  if (error) return <Empty>{error}</Empty>;
  if (!scene) return <div data-state={progress} />;

  const axis = new Axis(wanted.to === 0 && progress !== "waiting" ? scene : fixedWindow(state, status), width);
  const brush = {
    axis,
    selected: state.selection,
    stops: scene.stops,
    onBrush: select,
    onPan: (window: Range) => showWindow(window, status),
  };
  return (
    <div
      class="plot"
      data-state={progress}
      data-end={scene.to}
      style={{ "--gutter": `${gutter}px`, "--plot": `${width}px` }}
      onWheel={(event) => turnWheel(event, state, status, width)}
    >
      <div class="track">
        <div class="span">{elapsed(axis.window.to - axis.window.from)} in view</div>
        <Canvas {...{ width, axis }} height={rulerHeight} content={[]} draw={(pen) => paint.paintRuler(pen, rulerHeight)} />
      </div>
      <div class="tracks">
        {scene.lanes.length === 0 && !chartsOnly && <Empty>No calls {status.finished ? "were traced" : "yet"}.</Empty>}
        <Lanes {...props} {...{ scene, brush }} />
        {charts.map((chart) => (
          <ChartTrack key={chart.title} {...{ chart, scene, brush }} height={chartHeight - 4} />
        ))}
      </div>
      <footer>
        {!chartsOnly && <Legend scene={scene} categories={status.categories} isDraft={progress === "draft"} />}
        <details>
          <summary>
            Charts ({charts.length} of {scene.charts.length})
          </summary>
          <div class="menu">
            {scene.charts.map(({ title }) => (
              <label key={title}>
                <input type="checkbox" checked={shown.includes(title)} onChange={() => setChosen(flipped(shown, title))} />
                {title}
              </label>
            ))}
          </div>
        </details>
      </footer>
    </div>
  );
}

type BrushProps = Parameters<typeof Brush>[0];

function Legend({ scene, categories, isDraft }: { scene: paint.Scene; categories: string[]; isDraft: boolean }) {
  const grain = scene.grain > 0 ? `averaged over ${elapsed(scene.grain)}` : "";
  return (
    <div class="legend">
      {categories.map(
        (name, index) =>
          scene.used[index] && (
            <span key={name}>
              <Swatch index={index} />
              {name}
            </span>
          ),
      )}
      {scene.used[scene.channels - 1] && (
        <span>
          <i class="swatch hatched" />
          Not probed
        </span>
      )}
      <em>
        {scene.spans ? "Click a call for its details" : `Share of time in calls${grain && `, ${grain}`}${isDraft ? "; refining…" : ""}`}
      </em>
    </div>
  );
}

const labelHeight = 14;

function Lanes({ state, status, scene, brush }: Context & { scene: paint.Scene; brush: BrushProps }) {
  const { axis } = brush;
  const pitch = scene.height / scene.lanes.length;
  const labelEvery = 2 ** Math.max(Math.ceil(Math.log2(labelHeight / pitch)), 0);
  const find = ({ x, y }: Point) => {
    const index = Math.min(Math.max(Math.floor(y / pitch), 0), scene.lanes.length - 1);
    const column = Math.min(Math.max(paint.columnAt(scene, axis.time(x)), 0), scene.columns - 1);
    const lane = scene.lanes[index];
    const region = y < (scene.boxes[index]?.plot ?? 0) ? lane?.regions?.find(({ from, to }) => from <= column && column < to) : undefined;
    return { lane, region, span: paint.spanAt(scene, axis, index, x), cell: paint.cellAt(scene, index, column) };
  };
  const describe = (at: Point): string[] => {
    const { lane, region, span, cell } = find(at);
    if (region) return [region.name, "Click to select this region"];
    if (span) return [span.op, `${elapsed(span.end - span.start)} on ${lane?.label}`];
    const names = [...status.categories, "Not selected", "Not probed"];
    const shares = [...cell].flatMap((share, channel) => (share > 0 ? [`${names[channel]}  ~${percent(share / 255)}`] : []));
    return [`${lane?.label} at ${timeText(axis, at.x)}`, ...(shares.length > 0 ? shares : ["Outside traced calls"])];
  };
  const click = (at: Point, event: MouseEvent) => {
    const { lane, region, span } = find(at);
    if (region) selectRegion(region.name);
    else if (span) change({ page: "timeline", call: { pid: span.pid, end: span.end } });
    else if (lane) selectRanks(lane, event);
  };
  const draw = (pen: Pen) => {
    paint.paintPicture(pen, scene);
    paint.paintRegions(pen, scene);
    paint.paintSpans(pen, scene, state.call);
    paint.paintArrows(pen, scene);
  };
  const open = state.open ?? [];
  return (
    <div class="track lanes" data-spans={scene.spans?.length} data-arrows={scene.arrows.length}>
      <div class="labels">
        {scene.lanes.map((lane, index) => {
          const { pid, device } = lane;
          if (index % labelEvery !== 0) return null;
          return (
            <div
              key={index}
              class={lane.selected ? "" : "dim"}
              style={{ height: `${Math.min(labelEvery, scene.lanes.length - index) * pitch}px` }}
            >
              {pid !== undefined && !lane.inner && labelEvery === 1 && (
                <button
                  type="button"
                  class="opener"
                  aria-label={`Threads and streams of ${lane.label}`}
                  aria-expanded={open.includes(pid)}
                  onClick={() => change({ open: flipped(open, pid) })}
                />
              )}
              <button
                type="button"
                class={lane.inner ? "inner" : ""}
                title={lane.label}
                onClick={(event) => (device === undefined ? selectRanks(lane, event) : selectDevices([device], event))}
              >
                {lane.label}
              </button>
            </div>
          );
        })}
      </div>
      <div>
        <Canvas width={axis.width} height={scene.height} axis={axis} content={[scene, state.call?.end]} draw={draw} />
        <Brush {...brush} describe={describe} onClick={click} />
      </div>
    </div>
  );
}

function timeText(axis: Axis, x: number): string {
  return moment(axis.time(x), axis.time(1) - axis.time(0));
}

function ChartTrack({ chart, scene, brush, height }: { chart: Chart; scene: Timeline; brush: BrushProps; height: number }) {
  const { axis } = brush;
  const named = chart.series.filter(({ name }) => name !== "selected processes").slice(0, 8);
  const text = (value: number) => (value < 0 ? "no sample" : marked(value, chart.mark, inUnit(chart.unit)));
  const describe = ({ x }: Point) => [
    `${chart.title} at ${timeText(axis, x)}`,
    ...chart.series.map(({ name, values }) => `${name}  ${text(values[paint.columnAt(scene, axis.time(x))] ?? -1)}`),
  ];
  return (
    <div class="track chart">
      <div>
        <b>{chart.title}</b>
        <span>0 to {text(chart.max)}</span>
      </div>
      <div>
        <Canvas
          width={axis.width}
          height={height}
          axis={axis}
          content={[chart]}
          draw={(pen) => paint.paintChart(pen, scene, chart, height)}
        />
        <div class="legend">
          {named.map(({ name, category }, index) => (
            <span key={name}>
              <Swatch index={category ?? index} />
              {name}
            </span>
          ))}
        </div>
        <Brush {...brush} describe={describe} />
      </div>
    </div>
  );
}
