import { range } from "d3-array";
import type { Context } from "../context";
import { compact, elapsed, marked, plural, size, whole } from "../format";
import { Empty, HeatLegend, Panel, type Size, Sized } from "../parts/common";
import { tip } from "../parts/tooltip";
import type { Certainty, Distribution } from "../protocol";
import { heat, logScale, useTheme } from "../theme";

export function SizesPanel({ figures: { sizes } }: Context) {
  useTheme();
  const scale = logScale(sizes.cells.map((cell) => cell.count));
  return (
    <Panel name="sizes" title="Size against duration" note="An asynchronous call's duration is not its transfer's">
      {sizes.sizes.length > 0 ? (
        <Sized>{(room) => <Plot {...sizes} {...room} level={scale.level} />}</Sized>
      ) : (
        <Empty>No transfers in this selection.</Empty>
      )}
      {sizes.cells.length > 0 && <HeatLegend {...scale} format={(count) => plural(Math.ceil(count), "call")} />}
    </Panel>
  );
}

// Sizes go up by factors of two, from a column for empty transfers, and durations by factors of four.
const columnOf = (bytes: number) => (bytes === 0 ? -1 : Math.round(Math.log2(bytes)));
const rowOf = (nanoseconds: number) => Math.round(Math.log2(nanoseconds) / 2);
const sizeText = (bytes: number) => (bytes === 0 ? "Empty" : `${size(bytes)} to ${size(2 * bytes)}`);
const durationText = (most: number) => `${elapsed(most / 4)} to ${elapsed(most)}`;
const countText = (count: number, mark: Certainty, noun: string) => `${marked(count, mark, whole)} ${noun}`;

/** A run of at least six whole numbers that holds the given ones. */
function span(places: number[], floor: number): number[] {
  const [least, most] = places.length > 0 ? [Math.min(...places), Math.max(...places)] : [floor, floor];
  const first = Math.max(least - Math.max(Math.floor((6 - most + least) / 2), 0), floor);
  return range(first, Math.max(most + 1, first + 6));
}

const margin = { left: 72, bottom: 40, right: 92, top: 84 };

function Plot({
  sizes,
  durations,
  cells,
  mark,
  size_mark,
  width,
  height,
  level,
}: Distribution & Size & { level: (count: number) => number }) {
  const columns = span(
    sizes.map((bin) => columnOf(bin.min_bytes)),
    -1,
  );
  const rows = span(
    durations.map((bin) => rowOf(bin.max_duration)),
    0,
  );
  const [plotWidth, plotHeight] = [Math.max(width - margin.left - margin.right, 20), Math.max(height - margin.top - margin.bottom, 20)];
  const [dx, dy] = [plotWidth / columns.length, plotHeight / rows.length];
  const x = (column: number) => columns.indexOf(column) * dx;
  const y = (row: number) => plotHeight - (rows.indexOf(row) + 1) * dy;
  const [mostOfSize, mostOfDuration] = [sizes, durations].map((bins) => Math.max(1, ...bins.map((bin) => bin.count))) as [number, number];
  const labelEvery = Math.ceil(54 / dx);
  return (
    <svg width={width} height={height} role="img" aria-label="Transfers by size and duration">
      <g transform={`translate(${margin.left} ${margin.top})`}>
        <rect width={plotWidth} height={plotHeight} class="ground" />
        {cells.map(({ min_bytes, max_duration, count }) => (
          <rect
            key={`${min_bytes} ${max_duration}`}
            x={x(columnOf(min_bytes)) + 0.5}
            y={y(rowOf(max_duration)) + 0.5}
            width={dx - 1}
            height={dy - 1}
            fill={heat(level(count))}
            {...tip(() => [countText(count, mark, "calls"), sizeText(min_bytes), durationText(max_duration)])}
          />
        ))}
        {sizes.map(({ min_bytes, count }) => {
          const length = Math.max((count / mostOfSize) * (margin.top - 26), 1);
          const bar = { x: x(columnOf(min_bytes)) + 1, y: -6 - length, width: dx - 2, height: length };
          const lines = () => [countText(count, size_mark, "transfers"), sizeText(min_bytes)];
          return <rect key={min_bytes} {...bar} class="histogram" data-size={min_bytes} data-value={count} {...tip(lines)} />;
        })}
        {durations.map(({ max_duration, count }) => {
          const bar = {
            x: plotWidth + 6,
            y: y(rowOf(max_duration)) + 1,
            width: Math.max((count / mostOfDuration) * (margin.right - 14), 1),
            height: dy - 2,
          };
          return (
            <rect
              key={max_duration}
              {...bar}
              class="histogram"
              {...tip(() => [countText(count, mark, "calls"), durationText(max_duration)])}
            />
          );
        })}
        <text y={8 - margin.top}>Transfers of each size, 0 to {marked(mostOfSize, size_mark, compact)}</text>
        <text x={plotWidth + 6} y={plotHeight + 11}>
          0 to {marked(mostOfDuration, mark, compact)}
        </text>
        {columns.map(
          (column, index) =>
            index % labelEvery === 0 && (
              <text key={column} x={x(column)} y={plotHeight + 11} class="middle">
                {size(column < 0 ? 0 : 2 ** column)}
              </text>
            ),
        )}
        {rows.map((row) => (
          <text key={row} x={-6} y={y(row)} class="end">
            {elapsed(4 ** row)}
          </text>
        ))}
        <text x={plotWidth / 2} y={plotHeight + 30} class="title middle">
          Size
        </text>
        <text transform={`translate(${8 - margin.left} ${plotHeight / 2}) rotate(-90)`} class="title middle">
          Time in the call
        </text>
      </g>
    </svg>
  );
}
