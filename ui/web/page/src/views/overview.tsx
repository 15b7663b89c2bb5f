import type { ComponentChildren } from "preact";
import type { Context } from "../context";
import { compact, duration, marked, percent, plural, rate, whole, words } from "../format";
import { AmountFigure, Empty, Figure, Panel, Swatch } from "../parts/common";
import { amountColumn, type Column, Table, textColumn } from "../parts/table";
import { pressable, tip } from "../parts/tooltip";
import { About, type Finding, type Movement, type Rank } from "../protocol";
import { change, nanoseconds, type State, selectRanks } from "../state";
import { hue } from "../theme";

export function Tile({
  name,
  title,
  children,
  note,
}: {
  name: string;
  title: ComponentChildren;
  children: ComponentChildren;
  note: ComponentChildren;
}) {
  return (
    <div class="tile" data-tile={name}>
      <h2>{title}</h2>
      <strong>{children}</strong>
      <p>{note}</p>
    </div>
  );
}

function movementName({ api, role }: Movement): string {
  return `${api === "sockets" ? "Socket" : api.toUpperCase()} ${words(role)}`;
}

const movementTiles = 4;

export function Tiles({ figures }: Context) {
  const { total, movement, sockets, ranks, seconds } = figures;
  const most = [...movement, ...sockets].filter((m) => m.role !== "receive").sort((a, b) => b.bytes - a.bytes);
  return (
    <div class="tiles">
      <Tile name="calls" title="Calls" note={`${plural(ranks.length, "process", "processes")} over ${duration(seconds)}`}>
        <AmountFigure of={total} metric="count" />
      </Tile>
      <Tile name="time" title="Time in calls" note="of all threads together">
        <AmountFigure of={total} metric="seconds" />
      </Tile>
      {most.slice(0, movementTiles).map((m) => (
        <Tile
          key={movementName(m)}
          name={`${m.api} ${m.role}`}
          title={[<Swatch key="swatch" index={m.category} />, movementName(m)]}
          note={<Figure value={m.bytes_per_second} mark={m.marks?.bytes} format={rate} />}
        >
          <AmountFigure of={m} metric="bytes" />
        </Tile>
      ))}
    </div>
  );
}

const ofCalls = (column: Column<Movement>): Column<Movement> => ({ ...column, cell: (m) => m.api !== "sockets" && column.cell(m) });

const movementColumns: Column<Movement>[] = [
  { title: "Kind", kind: "wide", order: movementName, cell: (m) => [<Swatch key="swatch" index={m.category} />, movementName(m)] },
  amountColumn("Bytes", "bytes"),
  {
    title: "Rate",
    kind: "number",
    order: (m) => m.bytes_per_second,
    cell: (m) => <Figure value={m.bytes_per_second} mark={m.marks?.bytes} format={rate} />,
  },
  ofCalls(amountColumn("Transfers", "count")),
  ofCalls({
    title: "Per second",
    kind: "number",
    order: (m) => m.count_per_second,
    cell: (m) => <Figure value={m.count_per_second} mark={m.marks?.count} format={compact} />,
  }),
  ofCalls(amountColumn("In calls", "seconds")),
];

export function MovementPanel({ figures }: Context) {
  const rows = [...figures.movement, ...figures.sockets];
  return (
    <Panel
      name="movement"
      title="What moved"
      note={figures.sockets.length > 0 ? "Socket bytes may be the same ones as a call's" : undefined}
    >
      {rows.length > 0 ? <Table rows={rows} columns={movementColumns} /> : <Empty>Nothing moved in this selection.</Empty>}
    </Panel>
  );
}

export function RanksPanel({ figures, status }: Context) {
  const share = (rank: Rank, value: number) => marked(value, rank.marks?.seconds, percent);
  const lines = (rank: Rank) => [
    `${rank.label} (${rank.program}, pid ${rank.pid})`,
    ...rank.split.flatMap((part, index) => (part > 0 ? [`${status.categories[index]}  ${share(rank, part)}`] : [])),
  ];
  const bar = (rank: Rank) => (
    <div class="bar" {...tip(() => lines(rank))}>
      {rank.split.map((part, index) => part > 0 && <i key={index} style={{ width: percent(part), background: `var(--${hue(index)})` }} />)}
    </div>
  );
  const columns: Column<Rank>[] = [
    textColumn("Process", (rank) => rank.label),
    { title: "Time split", kind: "wide", order: (rank) => rank.share, cell: bar },
    {
      title: "In calls",
      kind: "number",
      order: (rank) => rank.share,
      cell: (rank) => <Figure value={rank.share} mark={rank.marks?.seconds} format={percent} name="share" />,
    },
    amountColumn("Calls", "count"),
    amountColumn("Bytes", "bytes"),
  ];
  return (
    <Panel name="ranks" title="Where each rank's time went" note="The rest of a bar is outside traced calls">
      {figures.ranks.length > 0 ? (
        <Table rows={figures.ranks} columns={columns} onPick={selectRanks} />
      ) : (
        <Empty>No process made a call.</Empty>
      )}
    </Panel>
  );
}

export function AccuracyPanel({ figures }: Context) {
  const { losses, gaps, unpaired, exact } = figures;
  if (exact) return null;
  return (
    <Panel name="accuracy" title="Losses and sampling" note="~ marks an estimate, ≥ a lower bound, and ? a figure that is unknown">
      <ul class="scroll">
        {losses.map(({ cause, count }) => (
          <li key={cause}>
            <span>Events lost: {cause}</span>
            <Figure value={count} format={whole} />
          </li>
        ))}
        {gaps.map(({ op, cause, processes, seconds }) => (
          <li key={op + cause}>
            <span>
              {op || "Every function"} not probed in {plural(processes, "process", "processes")}: {cause}
            </span>
            <Figure value={seconds} format={duration} />
          </li>
        ))}
        {unpaired.count > 0 && (
          <li>
            <span>Sends whose rank, peer or result is unknown</span>
            <AmountFigure of={unpaired} metric="count" />
          </li>
        )}
        {losses.length + gaps.length + unpaired.count === 0 && <li>The size or the return of some calls was not seen.</li>}
      </ul>
    </Panel>
  );
}

function stateOf({ rank, ranks, world, op, from_seconds, to_seconds }: Finding): Partial<State> {
  const range = to_seconds > from_seconds ? { from: nanoseconds(from_seconds), to: nanoseconds(to_seconds) + 1 } : undefined;
  return { selection: { ...range, world, ranks: rank === null ? (ranks ?? undefined) : [rank], ops: op ? [op] : undefined }, zoom: range };
}

export function FindingsPanel({ findings }: Context) {
  const { data, error } = findings;
  if (data?.length === 0) return null;
  return (
    <Panel
      name="findings"
      title="Findings"
      note={data ? "Of the whole trace, costliest first. Click one to select it." : (error ?? "Reading every event…")}
    >
      <ul class="scroll">
        {data?.map((finding, index) => (
          <li key={index} {...pressable(() => change(stateOf(finding)))} {...tip(() => [finding.advice, ...(finding.evidence ?? [])])}>
            <b>{words(finding.kind)}</b>
            <span>{finding.text}</span>
            {finding.seconds > 0 && <Figure value={finding.seconds} mark={finding.estimated ? About : undefined} format={duration} />}
          </li>
        ))}
      </ul>
    </Panel>
  );
}
