import { group } from "d3-array";
import type { Context } from "../context";
import { marked, plural, rate, size } from "../format";
import { Empty, Panel, type Size, Sized, Swatch } from "../parts/common";
import { pressable, tip } from "../parts/tooltip";
import type { Figures, Link, Part, Port } from "../protocol";
import { listText, selectRanks } from "../state";
import { hue } from "../theme";

const linkNames: Record<string, string> = { pcie: "PCIe", nvlink: "NVLink", rdma: "RDMA", net: "Network", interconnect: "Between sockets" };
const linkHues: Record<string, number> = { pcie: 3, nvlink: 0, rdma: 1, net: 1 };

export function TopologyPanel(context: Context) {
  const { parts } = context.figures.node;
  const measured = [...new Set(parts.flatMap((part) => part.ports.map((port) => port.link)))];
  const legend = (
    <div class="legend">
      {measured.map((link) => (
        <span key={link}>
          <Swatch index={linkHues[link] ?? 5} />
          {linkNames[link]}
        </span>
      ))}
    </div>
  );
  return (
    <Panel
      name="topology"
      title="Topology"
      note="Mean traffic out of (↑) and into (↓) each device, by every job on the node"
      tools={legend}
    >
      {parts.length > 0 ? (
        <Sized>{(size) => <Diagram {...context} {...size} />}</Sized>
      ) : (
        <Empty>This trace has no hardware samples. They are left out when --only does not name “hardware”.</Empty>
      )}
    </Panel>
  );
}

interface Spot {
  part: Part;
  column: number;
  row: number;
}

const isTreeLink = (link: Link) => link.kind === "contains" || link.kind === "pcie";

/** Lays the parts out as trees under the sockets, with the devices in one row and an NVLink fabric below them. */
function layOut({ parts, links }: Figures["node"]): { spots: Map<string, Spot>; links: Link[]; columns: number; rows: number } {
  // A socket's only NUMA node says nothing more, so the socket takes its links.
  const contained = group(
    links.filter((link) => link.kind === "contains"),
    (link) => link.from,
  );
  const merged = new Map([...contained.values()].flatMap((own) => (own.length === 1 ? own : [])).map((link) => [link.to, link.from]));
  const kept = links.filter((link) => !merged.has(link.to)).map((link) => ({ ...link, from: merged.get(link.from) ?? link.from }));
  const parentOf = new Map(kept.filter(isTreeLink).map((link) => [link.to, link.from]));
  const children = group(parts, (part) => parentOf.get(part.id));
  const onNVLink = new Set(kept.flatMap((link) => (link.kind === "nvlink" ? [link.from, link.to] : [])));
  const spots = new Map<string, Spot>();
  let columns = 0;
  const place = (part: Part, row: number): number => {
    const spot = { part, row, column: 0 };
    spots.set(part.id, spot);
    const places = children.get(part.id)?.map((child) => place(child, row + 1)) ?? [];
    spot.column = places.length > 0 ? (Math.min(...places) + Math.max(...places)) / 2 : columns++;
    return spot.column;
  };
  const roots = parts.filter((part) => !merged.has(part.id) && !parentOf.has(part.id));
  const isFabric = (part: Part) => part.kind === "switch" && onNVLink.has(part.id);
  for (const root of roots.filter((part) => !isFabric(part)).sort((a, b) => Number(b.kind === "socket") - Number(a.kind === "socket")))
    place(root, 0);
  const deepest = Math.max(...[...spots.values()].map((spot) => spot.row));
  for (const spot of spots.values()) if (spot.part.kind === "gpu" || spot.part.kind === "nic") spot.row = deepest;
  const fabrics = roots.filter(isFabric);
  for (const part of fabrics) spots.set(part.id, { part, row: deepest + 1, column: (columns - 1) / 2 });
  return { spots, links: kept, columns, rows: deepest + (fabrics.length > 0 ? 2 : 1) };
}

const lineHeight = 14;
const narrowestColumn = 112;
const widestColumn = 220;

function portText(port: Port): string {
  return `${port.sending ? "↑" : "↓"} ${marked(port.bytes_per_second, port.mark, rate)}`;
}

function ranksText({ ranks }: Part): string {
  const text = listText(ranks.ranks ?? []);
  return text.length > 12 ? plural(ranks.ranks?.length ?? 0, "rank") : text && `${ranks.ranks?.length === 1 ? "rank" : "ranks"} ${text}`;
}

function Diagram({ figures, state, width: room, height: headroom }: Context & Size) {
  const { spots, links, columns, rows } = layOut(figures.node);
  const pitch = Math.min(Math.max(room / columns, narrowestColumn), widestColumn);
  const width = Math.max(room, pitch * columns);
  const boxWidth = pitch - 12;
  const boxHeight = (part: Part) => 28 + lineHeight * (Number(Boolean(part.ranks.ranks)) + part.ports.length);
  const heights = Array.from({ length: rows }, (_, row) =>
    Math.max(0, ...[...spots.values()].filter((s) => s.row === row).map((s) => boxHeight(s.part))),
  );
  const used = (until: number) => heights.slice(0, until).reduce((a, b) => a + b, 0);
  const gap = Math.min(Math.max((headroom - used(rows) - 24) / Math.max(rows - 1, 1), 28), 130);
  const height = Math.max(headroom, used(rows) + gap * (rows - 1) + 24);
  const x = (spot: Spot) => (width - pitch * columns) / 2 + (spot.column + 0.5) * pitch;
  const y = (spot: Spot) => (height - used(rows) - gap * (rows - 1)) / 2 + used(spot.row) + gap * spot.row;
  const fastest = Math.max(1, ...figures.node.parts.flatMap((part) => part.ports.map((port) => port.bytes_per_second)));

  const wire = (link: Link) => {
    const [a, b] = [spots.get(link.from), spots.get(link.to)].sort((p, q) => (p?.row ?? 0) - (q?.row ?? 0));
    if (!a || !b) return null;
    // A GPU counts all its NVLinks together, so only a link to the fabric has traffic of its own.
    const device = link.kind === "nvlink" ? (b.part.kind === "switch" ? a.part : undefined) : b.part;
    const ports = device?.ports.filter((port) => (port.link === "nvlink") === (link.kind === "nvlink")) ?? [];
    const [top, bottom] = [y(a) + boxHeight(a.part), y(b)];
    const sideways =
      link.kind === "nvlink"
        ? `M${x(a)} ${top}C${x(a)} ${top + gap / 2} ${x(b)} ${top + gap / 2} ${x(b)} ${top}`
        : `M${x(a)} ${y(a) + 14}H${x(b)}`;
    const downward = `M${x(a)} ${top}C${x(a)} ${(top + bottom) / 2} ${x(b)} ${(top + bottom) / 2} ${x(b)} ${bottom}`;
    const speed = Math.max(0, ...ports.map((port) => port.bytes_per_second));
    return (
      <path
        key={link.from + link.to + link.kind}
        class="wire"
        d={a.row === b.row ? sideways : downward}
        style={{ strokeWidth: 1.5 + 6 * Math.sqrt(speed / fastest), stroke: ports[0] && `var(--${hue(linkHues[ports[0].link] ?? 5)})` }}
        {...tip(() => [
          `${linkNames[link.kind] ?? link.kind}: ${link.from} – ${link.to}`,
          ...(ports.length > 0 ? ports.map(portText) : ["No counter"]),
        ])}
      />
    );
  };
  const box = (spot: Spot) => {
    const { part } = spot;
    const isSelected = part.ranks.ranks?.some((rank) => state.selection.ranks?.includes(rank));
    const details = () => [
      part.id,
      ...[part.name, part.cpus && `CPUs ${listText(part.cpus)}`, ranksText(part)].flatMap((line) => line || []),
      ...part.ports.map((port) => `${linkNames[port.link]} ${port.sending ? "sent" : "received"}  ${marked(port.bytes, port.mark, size)}`),
    ];
    const first = part.ranks.ranks ? 2 : 1;
    return (
      <g
        key={part.id}
        class={isSelected ? "part selected" : "part"}
        data-part={part.id}
        transform={`translate(${x(spot) - boxWidth / 2} ${y(spot)})`}
        {...tip(details)}
        {...(part.ranks.ranks && pressable((click) => selectRanks(part.ranks, click)))}
      >
        <rect width={boxWidth} height={boxHeight(part)} rx={6} />
        <text x={8} y={14} class="strong bold">
          {part.kind === "switch" ? (part.name ?? part.id).replace(" fabric", "") : part.id}
        </text>
        <text x={8} y={15 + lineHeight} class="accent">
          {ranksText(part)}
        </text>
        {part.ports.map((port, index) => (
          <g
            key={index}
            transform={`translate(8 ${15 + lineHeight * (first + index)})`}
            data-port={`${port.link}_${port.sending ? "tx" : "rx"}`}
            data-value={port.bytes}
          >
            <circle cx={3} r={3} style={{ fill: `var(--${hue(linkHues[port.link] ?? 5)})` }} />
            <text x={10}>{portText(port)}</text>
          </g>
        ))}
      </g>
    );
  };
  return (
    <div class="scroll" style={{ height: `${headroom}px` }}>
      <svg width={width} height={height} role="img" aria-label="The node's hardware">
        {links.map(wire)}
        {[...spots.values()].map(box)}
      </svg>
    </div>
  );
}
