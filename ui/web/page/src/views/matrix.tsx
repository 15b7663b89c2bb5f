import { useMemo } from "preact/hooks";
import type { Context } from "../context";
import { compact, marked, metricFormats } from "../format";
import { amountLines, Choice, Empty, HeatLegend, Panel, type Size, Sized } from "../parts/common";
import { amountColumn, type Column, Table, textColumn } from "../parts/table";
import { pressable, tip } from "../parts/tooltip";
import type { Cell, End, Matrix, Metric } from "../protocol";
import { change, type State, selectDevices, selectRanks, selectRoute } from "../state";
import { heat, logScale, useTheme } from "../theme";

export function MetricChoice({ state }: { state: State }) {
  const options: [Metric, string][] = [
    ["bytes", "Bytes"],
    ["count", "Count"],
    ["seconds", "Time"],
  ];
  return <Choice options={options} value={state.metric} set={(metric) => change({ metric })} />;
}

export const noMessages = "No point-to-point messages in this selection.";

export function PairMatrix({ state, figures }: Context) {
  const { ends, cells } = figures.pairs;
  const titles = { from: "Sender (rank)", to: "Receiver (rank)", noun: "messages" };
  const onCell = (cell: Cell, click: MouseEvent) => selectRoute(ends[cell.from], ends[cell.to], click);
  return (
    <Panel name="pairs" title="Rank to rank" tools={<MetricChoice state={state} />}>
      {cells.length > 0 ? (
        <Heatmap matrix={figures.pairs} metric={state.metric} {...{ titles, onCell }} onEnd={selectRanks} />
      ) : (
        <Empty>{noMessages}</Empty>
      )}
    </Panel>
  );
}

/** The matrix as a table, heaviest first. */
export function RoutesPanel({ state, figures }: Context) {
  const { ends, cells } = figures.pairs;
  if (cells.length === 0) return null;
  const columns: Column<Cell>[] = [
    textColumn("Sender → receiver", (cell) => `${ends[cell.from]?.label} → ${ends[cell.to]?.label}`, "wide"),
    amountColumn("Messages", "count"),
    amountColumn("Bytes", "bytes"),
    amountColumn("Sender's time", "seconds"),
  ];
  const rows = cells.toSorted((a, b) => b[state.metric] - a[state.metric]);
  return (
    <Panel name="routes" title="Heaviest pairs">
      <Table rows={rows} columns={columns} onPick={(cell, click) => selectRoute(ends[cell.from], ends[cell.to], click)} />
    </Panel>
  );
}

export function DeviceMatrix({ state, figures }: Context) {
  const { ends, cells } = figures.devices;
  if (cells.length === 0) return null;
  const pick = (some: (End | undefined)[], click: MouseEvent) =>
    selectDevices([...new Set(some.flatMap((end) => end?.device ?? []))], click);
  return (
    <Panel name="devices" title="Host and GPUs" note="Numbered as each process sees them">
      <Heatmap
        matrix={figures.devices}
        metric={state.metric}
        titles={{ from: "Source", to: "Destination", noun: "copies" }}
        onCell={(cell, click) => pick([ends[cell.from], ends[cell.to]], click)}
        onEnd={(end, click) => pick([end], click)}
      />
    </Panel>
  );
}

interface Props {
  matrix: Matrix;
  metric: Metric;
  titles: { from: string; to: string; noun: string };
  onCell: (cell: Cell, click: MouseEvent) => void;
  onEnd: (end: End, click: MouseEvent) => void;
}

function Heatmap(props: Props) {
  useTheme();
  const scale = logScale(props.matrix.cells.map((cell) => cell[props.metric]));
  return (
    <>
      <Sized>{(size) => <SteadyGrid {...props} {...size} level={scale.level} />}</Sized>
      <HeatLegend {...scale} format={metricFormats[props.metric]} />
    </>
  );
}

const largestCell = 130;
const characterWidth = 6.5;

/** The cells are thousands, so they are not gone through again until they change. */
function SteadyGrid(props: Parameters<typeof Grid>[0]) {
  const theme = useTheme();
  return useMemo(() => <Grid {...props} />, [props.matrix, props.metric, props.width, props.height, theme]);
}

function Grid({ matrix, metric, titles, onCell, onEnd, width, height, level }: Props & Size & { level: (value: number) => number }) {
  const { ends, cells } = matrix;
  const short = (end: End) => end.label.replace(/–.*/, "");
  const labelWidth = characterWidth * Math.max(...ends.map((end) => short(end).length));
  const [left, top] = [labelWidth + 26, 36];
  const step = Math.max(Math.min((width - left - 4) / ends.length, (height - top - 2) / ends.length, largestCell), 1);
  const side = step * ends.length;
  const every = (room: number) => 2 ** Math.max(Math.ceil(Math.log2(room / step)), 0);
  const gap = step > 12 ? 1 : 0;
  const format = metric === "count" ? compact : metricFormats[metric];
  return (
    <svg width={width} height={height} role="img" aria-label={`${titles.from} against ${titles.to}`}>
      <g transform={`translate(${left + Math.max((width - left - side) / 2 - left / 4, 0)} ${top + (height - top - side) / 2})`}>
        <rect width={side} height={side} class="ground" />
        <text x={side / 2} y={-26} class="title middle">
          {titles.to}
        </text>
        <text transform={`translate(${10 - left} ${side / 2}) rotate(-90)`} class="title middle">
          {titles.from}
        </text>
        {ends.map((end, index) => (
          <g key={end.label} {...pressable((click) => onEnd(end, click), -1)}>
            {index % every(14) === 0 && (
              <text x={-6} y={(index + 0.5) * step} class="end">
                {short(end)}
              </text>
            )}
            {index % every(labelWidth + 4) === 0 && (
              <text x={(index + 0.5) * step} y={-9} class="middle">
                {short(end)}
              </text>
            )}
          </g>
        ))}
        {cells.map((cell) => {
          const route = `${ends[cell.from]?.label} → ${ends[cell.to]?.label}`;
          const [x, y, value] = [cell.to * step, cell.from * step, cell[metric]];
          const mark = cell.marks?.[metric];
          return (
            <g
              key={route}
              data-route={route}
              data-value={value}
              {...pressable((click) => onCell(cell, click), ends.length > 8 ? -1 : 0)}
              {...tip(() => [route, ...amountLines(cell, titles.noun)])}
            >
              <rect x={x + gap} y={y + gap} width={step - 2 * gap} height={step - 2 * gap} rx={2 * gap} fill={heat(level(value))} />
              {step >= (mark ? 12 : 56) && (
                <text x={x + step / 2} y={y + step / 2} class={`middle ${level(value) > 0.5 ? "on-hot" : "on-cold"}`}>
                  {marked(value, mark, step >= 56 ? format : () => "")}
                </text>
              )}
            </g>
          );
        })}
      </g>
    </svg>
  );
}
