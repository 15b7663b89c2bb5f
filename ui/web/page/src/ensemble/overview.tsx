import { useState } from "preact/hooks";
import { useAnswer } from "../connection";
import { duration, percent, plural, whole } from "../format";
import { Choice, Figure, Panel, Ramp } from "../parts/common";
import { Grid, heatLook } from "../parts/grid";
import { amountColumn, type Column, Table } from "../parts/table";
import type { Member, Overview } from "../protocol";
import type { State } from "../state";
import { heat } from "../theme";
import { MetricChoice } from "../views/matrix";
import { Tile } from "../views/overview";
import { RowsPanel } from "./rows";

const scopes: [string, string][] = [
  ["", "All"],
  ["call", "Calls"],
  ["pair", "Pairs"],
  ["region", "Regions"],
  ["site", "Sites"],
  ["path", "Paths"],
];

export function EnsembleOverview({ state }: { state: State }) {
  const { data, state: progress } = useAnswer("ensemble", {});
  const [scope, setScope] = useState("");
  if (!data) return <div data-state={progress} />;
  const candidates = data.runs.filter((run) => run.candidate).length;
  return (
    <>
      <div class="tiles">
        <Tile name="runs" title="Runs" note={`${data.runs.length - candidates} of the baseline, ${candidates} of the candidate`}>
          {data.runs.length}
        </Tile>
        <Tile name="changed" title="Figures that changed" note="beyond the tolerance and the spread between runs">
          {whole(data.verdicts.changed)}
        </Tile>
        <Tile name="unconfirmed" title="Different, but not confirmed" note="more runs, or exact ones, would tell">
          {whole(data.verdicts.unconfirmed)}
        </Tile>
        <Tile name="same" title="The same" note="or too small to matter">
          {whole(data.verdicts.same)}
        </Tile>
      </div>
      <div class="row tall">
        <RunsPanel runs={data.runs} />
        <DistancesPanel state={state} overview={data} />
      </div>
      <div class="row tall">
        <RowsPanel title="Figures" query={{ scope }} tools={<Choice options={scopes} value={scope} set={setScope} />} />
      </div>
    </>
  );
}

function RunsPanel({ runs }: { runs: Member[] }) {
  const longest = Math.max(...runs.map((run) => run.length), Number.MIN_VALUE);
  const side = (run: Member) => (run.candidate ? "candidate" : "baseline");
  const columns: Column<Member>[] = [
    { title: "No.", kind: "number", order: (run) => -runs.indexOf(run), cell: (run) => runs.indexOf(run) + 1 },
    { title: "Side", order: side, cell: (run) => [<i key="swatch" class={`swatch ${side(run)}`} />, side(run)] },
    { title: "Recording", kind: "wide", order: (run) => run.name, cell: (run) => <span title={run.name}>{run.name}</span> },
    { title: "Processes", kind: "number", order: (run) => run.processes, cell: (run) => whole(run.processes) },
    {
      title: "Length",
      kind: "number",
      order: (run) => run.length,
      cell: (run) => (
        <div class="gauge" style={{ "--share": percent(run.length / longest) }}>
          <Figure value={run.length} format={duration} name="length" />
        </div>
      ),
    },
    amountColumn("Calls", "count"),
    amountColumn("Bytes", "bytes"),
    amountColumn("In calls", "seconds"),
  ];
  return (
    <Panel name="runs" title="Runs" note={plural(runs.length, "recording")}>
      <Table rows={runs} columns={columns} />
    </Panel>
  );
}

/** The scale reaches at least this far, so that like runs stay pale. */
const leastDistance = 0.1;

function DistancesPanel({ state, overview: { runs, distances } }: { state: State; overview: Overview }) {
  const cells = distances[state.metric].flatMap((row, from) => row.flatMap((value, to) => (from === to ? [] : [{ from, to, value }])));
  const most = cells.reduce((greatest, cell) => Math.max(greatest, cell.value), leastDistance);
  const mark = (from: number, to: number) => (runs[from]?.marks?.[state.metric] || runs[to]?.marks?.[state.metric] ? "~" : "");
  return (
    <Panel name="distances" title="Run against run" note="The share that differs" tools={<MetricChoice state={state} />}>
      <Grid
        ends={runs.map((_, index) => ({ label: `${index + 1}` }))}
        cells={cells}
        titles={{ from: "Run", to: "Run" }}
        look={({ from, to, value }) => ({
          value,
          ...heatLook(value / most),
          text: `${mark(from, to)}${(100 * value).toFixed(0)}%`,
          sign: mark(from, to),
        })}
        lines={({ from, to, value }) => [`${runs[from]?.name} and ${runs[to]?.name}`, `${mark(from, to)}${percent(value)} differs`]}
        content={[distances, state.metric]}
      />
      <Ramp from="0%" to={percent(most)} colour={heat} />
    </Panel>
  );
}
