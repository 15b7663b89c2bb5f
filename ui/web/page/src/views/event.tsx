import { useAnswer } from "../connection";
import { elapsed, inUnit, moment, siteText, size, words } from "../format";
import { Empty, Figure, Panel } from "../parts/common";
import { About, AtLeast, type CallEvent, type Pick } from "../protocol";
import { change, select } from "../state";

/** Words for the numbers that stand in for an unknown, absent or wildcard value. */
function field(name: string, value: number): string {
  const standIns: Record<number, string> = { [-1]: `${name} unknown`, [-2]: "", [-3]: `any ${name}` };
  return standIns[value] ?? `${name} ${value}`;
}

export function EventPanel({ call }: { call: Pick }) {
  const { data, error, state } = useAnswer("event", call);
  const close = (
    <button type="button" class="quiet" aria-label="Close the details" onClick={() => change({ call: undefined })}>
      ✕
    </button>
  );
  return (
    <Panel name="event" title={data?.op ?? "Call"} tools={close}>
      <div class="scroll" data-state={state}>
        {data ? <Details event={data} /> : <Empty>{error}</Empty>}
      </div>
    </Panel>
  );
}

function Details({ event }: { event: CallEvent }) {
  const facts = Object.entries({
    Process: `${event.label}${event.ranks ? `, pid ${event.pid}` : ""}`,
    Thread: `${event.thread}`,
    Start: moment(event.start, 1),
    Duration: event.notes.includes("return not seen") ? "?" : elapsed(event.end - event.start),
    Result: event.result === 0 ? "" : `${event.result}`,
    Within: event.within,
    Region: event.region,
    Caller: event.caller,
    Site: siteText(event),
    Notes: event.notes.join(", "),
  }).filter(([, text]) => text);
  return (
    <>
      <dl>{facts.map(([name, text]) => [<dt key="name">{name}</dt>, <dd key="text">{text}</dd>])}</dl>
      <button type="button" class="more" onClick={() => select({ ops: [event.op] })}>
        Select all calls to {event.op}
      </button>
      {event.transfers.length > 0 && <h3>Transfers</h3>}
      <ul>
        {event.transfers.map((t, index) => (
          <li key={index}>
            <span>{[words(t.role), field("rank", t.peer), field("tag", t.tag), field("GPU", t.device)].filter(Boolean).join(" · ")}</span>
            <Figure value={Math.max(t.bytes, 0)} mark={t.bytes < 0 ? AtLeast : undefined} format={size} name="bytes" />
          </li>
        ))}
      </ul>
      {event.samples.length > 0 && <h3 title="Samples are mostly longer than a call">Samples under it</h3>}
      <ul>
        {event.samples.map(({ title, of, unit, value }) => (
          <li key={title + of}>
            <span>{of === "selected processes" ? title : `${title} · ${of}`}</span>
            <Figure value={value} mark={About} format={inUnit(unit)} />
          </li>
        ))}
      </ul>
    </>
  );
}
