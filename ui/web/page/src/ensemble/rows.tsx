import type { ComponentChildren } from "preact";
import { useAnswer } from "../connection";
import { metricFormats, whole } from "../format";
import { Empty, Panel } from "../parts/common";
import { type Column, Table, textColumn } from "../parts/table";
import { tip } from "../parts/tooltip";
import type { Boxed, RowQuery } from "../protocol";
import { BoxPlot, changeText, differenceLines, rowColour, sideText, verdictWords } from "./difference";

const measureNames = { bytes: "bytes", count: "count", seconds: "time" };
const plotSize = { width: 130, height: 18 };

/** A path is read from its traced function outwards, so that what is cut off is what paths share. */
const nameOf = (row: Boxed) => row.path?.toReversed().join(" ‹ ") ?? row.name;

function sideColumn(title: string, side: "baseline" | "candidate"): Column<Boxed> {
  const cell = ({ [side]: own, measure }: Boxed) => (
    <data value={own.mean} data-name={side} class={own.exact ? undefined : "inexact"}>
      {sideText(own, metricFormats[measure])}
    </data>
  );
  return { title, kind: "number", order: (row) => row[side].mean, cell };
}

function columnsOf(query: RowQuery): Column<Boxed>[] {
  const verdict = (row: Boxed) => (
    <span title={verdictWords[row.verdict]}>
      <i class="swatch" style={{ background: rowColour(row) }} />
      {row.verdict}
    </span>
  );
  const plot = (row: Boxed) => (
    <svg {...plotSize} role="img" aria-label="The spread of each side" {...tip(() => [row.name, ...differenceLines(row)])}>
      <BoxPlot row={row} {...plotSize} />
    </svg>
  );
  return [
    { title: "Verdict", order: (row) => row.verdict, cell: verdict },
    ...(query.scope ? [] : [textColumn<Boxed>("By", (row) => row.scope)]),
    textColumn("Name", nameOf, "wide"),
    ...(query.measure ? [] : [textColumn<Boxed>("Measure", (row) => measureNames[row.measure])]),
    sideColumn("Baseline", "baseline"),
    sideColumn("Candidate", "candidate"),
    { title: "Change", kind: "number", order: (row) => row.change ?? Number.MAX_VALUE, cell: (row) => changeText(row) },
    { title: "Spread", order: (row) => row.weight, cell: plot },
  ];
}

export function RowsPanel({ title, query, tools }: { title: string; query: RowQuery; tools?: ComponentChildren }) {
  const { data, error, state } = useAnswer("rows", query);
  const some = data && data.total > data.rows.length ? `; the first ${whole(data.rows.length)} of ${whole(data.total)}` : "";
  const legend = (
    <div class="legend">
      <span>
        <i class="swatch baseline" />
        Baseline
      </span>
      <span>
        <i class="swatch candidate" />
        Candidate
      </span>
    </div>
  );
  return (
    <Panel
      name="rows"
      title={title}
      note={`By verdict, then by weight${some}`}
      tools={
        <>
          {legend}
          {tools}
        </>
      }
    >
      <div class="fill" data-state={state}>
        {data?.total ? <Table rows={data.rows} columns={columnsOf(query)} /> : <Empty>{error ?? (data && "No such figures.")}</Empty>}
      </div>
    </Panel>
  );
}
