import { type Format, marked, metricFormats, percent } from "../format";
import { About, type Box, type Boxed, type Side } from "../protocol";
import { shift } from "../theme";

export const verdictWords = { changed: "Changed", unconfirmed: "Different, but not confirmed", same: "The same" };

export const differenceOf = (row: Boxed) => row.candidate.mean - row.baseline.mean;

export function signed(value: number, format: Format): string {
  return `${value < 0 ? "−" : value > 0 ? "+" : ""}${format(Math.abs(value))}`;
}

export function sideText({ mean, deviation, exact }: Side, format: Format): string {
  const spread = deviation ? ` ±${((100 * deviation) / mean).toFixed(0)}%` : "";
  return marked(mean, exact ? undefined : About, format) + spread;
}

const isExact = (row: Boxed) => row.baseline.exact && row.candidate.exact;

function formatOf(row: Boxed): Format {
  return (value) => marked(value, isExact(row) ? undefined : About, metricFormats[row.measure]);
}

export function differenceText(row: Boxed): string {
  return signed(differenceOf(row), formatOf(row));
}

/** The change in percent, and its size if asked. */
export function changeText(row: Boxed, withDifference = false): string {
  const change = (isExact(row) ? "" : "~") + (row.change === null ? "new" : signed(row.change, percent));
  return withDifference ? `${change} (${formatOf(row)(Math.abs(differenceOf(row)))})` : change;
}

export function differenceLines(row: Boxed): string[] {
  const format = metricFormats[row.measure];
  const side = (name: string, own: Side, [least, , , , most]: Box) =>
    `${name}  ${sideText(own, format)}${most > least ? `, from ${format(least)} to ${format(most)}` : ""}`;
  return [
    side("Baseline", row.baseline, row.boxes[0]),
    side("Candidate", row.candidate, row.boxes[1]),
    `${verdictWords[row.verdict]}: ${changeText(row, true)}`,
  ];
}

/** Grey for what is the same, and pale for what is not confirmed. */
export function rowColour(row: Boxed): string {
  return row.verdict === "same" ? "var(--hatch)" : shift(Math.sign(differenceOf(row)) * (row.verdict === "changed" ? 1 : 0.5));
}

/** The baseline's box above the candidate's, on an axis from zero, with whiskers to the least and the greatest run. */
export function BoxPlot({ row, y = 0, width, height }: { row: Boxed; y?: number; width: number; height: number }) {
  const most = Math.max(row.boxes[0][4], row.boxes[1][4], Number.MIN_VALUE);
  const x = (value: number) => 2 + (value / most) * (width - 5);
  const tall = height / 2 - 2;
  return (
    <g class="boxes" transform={`translate(0 ${y})`}>
      <rect width={width} height={height} rx={2} class="ground" />
      {row.boxes.map(([least, lower, median, upper, greatest], side) => (
        <g key={side} class={side === 0 ? "baseline" : "candidate"} transform={`translate(0 ${((side + 0.5) * height) / 2})`}>
          <rect class="reach" y={-tall / 2} width={x(median)} height={tall} />
          <path d={`M${x(least)} 0H${x(greatest)}M${x(median)} ${-tall / 2 - 0.5}v${tall + 1}`} />
          <rect x={x(lower)} y={-tall / 2} width={x(upper) - x(lower)} height={tall} />
        </g>
      ))}
    </g>
  );
}
