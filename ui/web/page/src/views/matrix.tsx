import type { Context } from "../context";
import { compact, marked, metricFormats } from "../format";
import { amountLines, Choice, Empty, HeatLegend, Panel } from "../parts/common";
import { Grid, heatLook, type Look, type Titles } from "../parts/grid";
import { amountColumn, type Column, Table, textColumn } from "../parts/table";
import type { Cell, End, Matrix, Metric } from "../protocol";
import { change, type State, selectDevices, selectRanks, selectRoute } from "../state";
import { logScale } from "../theme";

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
  titles: Titles & { noun: string };
  onCell: (cell: Cell, click: MouseEvent) => void;
  onEnd: (end: End, click: MouseEvent) => void;
}

function Heatmap({ matrix, metric, titles, onCell, onEnd }: Props) {
  const scale = logScale(matrix.cells.map((cell) => cell[metric]));
  const format = metric === "count" ? compact : metricFormats[metric];
  const look = (cell: Cell): Look => {
    const [value, mark] = [cell[metric], cell.marks?.[metric]];
    return { value, ...heatLook(scale.level(value)), text: marked(value, mark, format), sign: marked(value, mark, () => "") };
  };
  return (
    <>
      <Grid {...matrix} {...{ titles, look, onCell, onEnd }} lines={(cell) => amountLines(cell, titles.noun)} content={[matrix, metric]} />
      <HeatLegend {...scale} format={metricFormats[metric]} />
    </>
  );
}
