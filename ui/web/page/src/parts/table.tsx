import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { whole } from "../format";
import type { Amount, Metric } from "../protocol";
import { AmountFigure } from "./common";
import { pressable } from "./tooltip";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Numbers sort from the greatest, and text from the first. */
  order: (row: Row) => number | string;
  kind?: "number" | "wide";
}

export function textColumn<Row>(title: string, text: (row: Row) => string, kind?: "wide"): Column<Row> {
  return { title, kind, order: text, cell: (row) => <span title={text(row)}>{text(row)}</span> };
}

export function amountColumn(title: string, metric: Metric): Column<Amount> {
  return { title, kind: "number", order: (row) => row[metric], cell: (row) => <AmountFigure of={row} metric={metric} /> };
}

interface Props<Row> {
  rows: Row[];
  columns: Column<Row>[];
  onPick?: (row: Row, click: MouseEvent) => void;
}

const rowsAtFirst = 32;
const collator = new Intl.Collator("en", { numeric: true });

function compare(a: number | string, b: number | string): number {
  return typeof a === "number" && typeof b === "number" ? b - a : collator.compare(`${a}`, `${b}`);
}

export function Table<Row>({ rows, columns, onPick }: Props<Row>) {
  const [sort, setSort] = useState<{ title: string; sign: number }>();
  const [limit, setLimit] = useState(rowsAtFirst);
  const by = columns.find((column) => column.title === sort?.title);
  const sorted = by && sort ? rows.toSorted((a, b) => sort.sign * compare(by.order(a), by.order(b))) : rows;
  const direction = sort?.sign === (by && rows[0] && typeof by.order(rows[0]) === "number" ? 1 : -1) ? "descending" : "ascending";
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} class={kind} aria-sort={title === sort?.title ? direction : undefined}>
                <button type="button" onClick={() => setSort({ title, sign: title === sort?.title ? -sort.sign : 1 })}>
                  {title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, limit).map((row, index) => (
            <tr key={index} {...(onPick && pressable((click) => onPick(row, click)))}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button type="button" class="more" onClick={() => setLimit(limit * 4)}>
          Show more of {whole(rows.length)} rows
        </button>
      )}
    </div>
  );
}
