import { chordDirected, ribbonArrow } from "d3-chord";
import { arc } from "d3-shape";
import type { Context } from "../context";
import { amountLines, Empty, Panel, type Size, Sized } from "../parts/common";
import { pressable, tip } from "../parts/tooltip";
import type { End } from "../protocol";
import { selectRanks, selectRoute } from "../state";
import { hue } from "../theme";
import { noMessages } from "./matrix";

export function ChordPanel(context: Context) {
  const hasTraffic = context.figures.chord.cells.some((cell) => cell[context.state.metric] > 0);
  return (
    <Panel name="chord" title="By place" note="Ranks by node, socket and GPU; a ribbon points at the receiver">
      {hasTraffic ? <Sized>{(size) => <Chord {...context} {...size} />}</Sized> : <Empty>{noMessages}</Empty>}
    </Panel>
  );
}

interface Sector {
  startAngle: number;
  endAngle: number;
}

interface Band extends Sector {
  label: string;
  ends: End[];
}

const ringWidth = 17;

/** Joins neighbours that have one name. */
function bandsOf(ends: End[], sectors: Sector[], name: (end: End) => string | undefined): Band[] {
  const bands: Band[] = [];
  for (const [index, end] of ends.entries()) {
    const [label, sector, last] = [name(end), sectors[index], bands.at(-1)];
    if (!label || !sector) continue;
    if (last?.label === label) Object.assign(last, { endAngle: sector.endAngle, ends: [...last.ends, end] });
    else bands.push({ ...sector, label, ends: [end] });
  }
  return bands;
}

function Chord({ state, figures, width, height }: Context & Size) {
  const { ends, cells } = figures.chord;
  const values = ends.map(() => ends.map(() => 0));
  for (const cell of cells) values[cell.from]?.splice(cell.to, 1, cell[state.metric]);
  const chords = chordDirected().padAngle(Math.min(0.05, 0.6 / ends.length))(values);
  const hasOtherNodes = ends.some((end) => !end.node);
  const rings = [
    (end: End) => end.label,
    (end: End) => end.gpu,
    (end: End) => end.socket,
    (end: End) => (hasOtherNodes ? (end.node ?? "not traced here") : undefined),
  ]
    .map((name) => bandsOf(ends, chords.groups, name))
    .filter((bands) => bands.length > 0);
  const radius = Math.max(Math.min(width, height) / 2 - rings.length * (ringWidth + 2) - 4, 20);
  const ribbon = ribbonArrow<unknown, Sector>()
    .radius(radius - 3)
    .headRadius(9)
    .padAngle(1 / radius) as unknown as (chord: unknown) => string;
  const sockets = [...new Set(ends.map((end) => end.socket))];
  const colour = (index: number) => `var(--${hue(ends.length > 8 ? sockets.indexOf(ends[index]?.socket) : index)})`;
  return (
    <svg width={width} height={height} role="img" aria-label="Chord diagram of the messages">
      <g transform={`translate(${width / 2} ${height / 2})`}>
        {chords.map((chord) => {
          const [from, to] = [chord.source.index, chord.target.index];
          const cell = cells.find((c) => c.from === from && c.to === to);
          const route = `${ends[from]?.label} → ${ends[to]?.label}`;
          return (
            <path
              key={route}
              class="ribbon"
              d={ribbon(chord)}
              style={{ fill: colour(from) }}
              data-route={route}
              data-value={chord.source.value}
              {...pressable((click) => selectRoute(ends[from], ends[to], click), -1)}
              {...tip(() => [route, ...(cell ? amountLines(cell, "messages") : [])])}
            />
          );
        })}
        {rings.map((bands, ring) =>
          bands.map((band, index) => (
            <Arc
              key={`${ring} ${index}`}
              band={band}
              radius={radius + ring * (ringWidth + 2)}
              fill={ring === 0 ? colour(index) : undefined}
            />
          )),
        )}
      </g>
    </svg>
  );
}

function Arc({ band, radius, fill }: { band: Band; radius: number; fill?: string }) {
  const middle = (band.startAngle + band.endAngle) / 2;
  const degrees = (middle * 180) / Math.PI;
  const fits = (text: string) => (band.endAngle - band.startAngle) * radius > 6.5 * text.length + 4;
  const ranks = band.ends.flatMap((end) => end.ranks ?? []);
  return (
    <g
      {...pressable((click) => selectRanks({ world: band.ends[0]?.world, ranks }, click), -1)}
      {...tip(() => [fill ? `rank ${band.label}` : band.label])}
    >
      <path d={arc()({ ...band, innerRadius: radius, outerRadius: radius + ringWidth }) ?? ""} style={{ fill: fill ?? "var(--region)" }} />
      <text
        class={`middle ${fill ? "on-hue" : "strong"}`}
        transform={`rotate(${degrees}) translate(0 ${-radius - ringWidth / 2}) rotate(${degrees > 90 && degrees < 270 ? 180 : 0})`}
      >
        {[band.label, band.label.replace(/–.*/, "")].find(fits)}
      </text>
    </g>
  );
}
