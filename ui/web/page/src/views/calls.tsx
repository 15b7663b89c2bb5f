import type { Context } from "../context";
import { percent, siteText, whole } from "../format";
import { AmountFigure, Empty, Figure, Panel } from "../parts/common";
import { amountColumn, type Column, Table, textColumn } from "../parts/table";
import type { Row } from "../protocol";
import { type State, select, selectRegion, toggled } from "../state";

function figureColumns(rows: Row[]): Column<Row>[] {
  const longest = rows.reduce((most, row) => Math.max(most, row.seconds), Number.MIN_VALUE);
  const time = (row: Row) => (
    <div class="gauge" style={{ "--share": percent(row.seconds / longest) }}>
      <AmountFigure of={row} metric="seconds" />
    </div>
  );
  const errors: Column<Row> = {
    title: "Errors",
    kind: "number",
    order: (row) => row.errors ?? 0,
    cell: (row) => row.errors && <Figure value={row.errors} mark={row.marks?.count} format={whole} name="errors" />,
  };
  return [
    amountColumn("Calls", "count"),
    ...(rows.some((row) => row.errors) ? [errors] : []),
    amountColumn("Bytes", "bytes"),
    { ...amountColumn("Time", "seconds"), cell: time },
  ];
}

const selectOp = (state: State) => (row: Row, click: MouseEvent) => select({ ops: toggled(state.selection.ops, [row.name], click) });

export function FunctionsPanel({ state, figures: { ops } }: Context) {
  const columns = [textColumn<Row>("Function", (row) => row.name, "wide"), ...figureColumns(ops)];
  return (
    <Panel name="functions" title="Functions">
      {ops.length > 0 ? <Table rows={ops} columns={columns} onPick={selectOp(state)} /> : <Empty>No calls in this selection.</Empty>}
    </Panel>
  );
}

export function SitesPanel({ state, figures: { sites } }: Context) {
  if (sites.length === 0) return null;
  const columns = [
    textColumn<Row>("Function", (row) => row.name),
    textColumn<Row>("Called from", (row) => row.caller ?? "", "wide"),
    textColumn<Row>("Site", siteText),
    ...figureColumns(sites),
  ];
  return (
    <Panel name="sites" title="Call sites">
      <Table rows={sites} columns={columns} onPick={selectOp(state)} />
    </Panel>
  );
}

export function RegionsPanel({ figures: { regions } }: Context) {
  if (regions.length === 0) return null;
  const columns = [textColumn<Row>("Region", (row) => row.name, "wide"), ...figureColumns(regions)];
  return (
    <Panel name="regions" title="Regions">
      <Table rows={regions} columns={columns} onPick={(row) => selectRegion(row.name)} />
    </Panel>
  );
}
