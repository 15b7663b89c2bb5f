import type { Answer } from "./connection";
import { moment, period, plural } from "./format";
import type { Figures, Selection, Status } from "./protocol";
import { change, flagsOf, listText, select } from "./state";

function chipsOf(s: Selection): { kind: string; text: string; cleared: Selection }[] {
  const range = s.to ? period(s.from ?? 0, s.to) : s.from ? `from ${moment(s.from, 1e6)}` : undefined;
  const chips: [string, string | undefined, Selection][] = [
    ["Time", range, { from: undefined, to: undefined }],
    ["Job", s.world?.toString(), { world: undefined }],
    ["Rank", s.ranks && listText(s.ranks), { ranks: undefined }],
    ["Pair", s.pair && `${s.pair.from} → ${s.pair.to}`, { pair: undefined }],
    ["Function", s.ops?.join(", "), { ops: undefined }],
    ["Region", s.regions?.join(", "), { regions: undefined }],
    ["GPU", s.devices && listText(s.devices), { devices: undefined }],
  ];
  return chips.flatMap(([kind, text, cleared]) => (text ? [{ kind, text, cleared }] : []));
}

/** A region's name comes from the traced job, and must stay one word in a shell. */
function quoted(word: string): string {
  return /^[\w.,:/=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function reportCommand(recordings: string[], selection: Selection): string {
  return ["dmbpf", "report", ...recordings, ...flagsOf(selection).map(([flag, value]) => `--${flag}=${value}`)].map(quoted).join(" ");
}

function Accuracy({ figures: { data, state } }: { figures: Answer<Figures> }) {
  if (!data) return null;
  if (data.widened) {
    const range = data.to ? period(data.from, data.to) : `${moment(data.from, 1e6)} onwards`;
    const why = state === "draft" ? "refining…" : "older detail is kept only with -o";
    return <span class="badge warning">{`Figures are of ${range}; ${why}`}</span>;
  }
  if (data.rough) return <span class="badge warning">Samples and sockets at the range's ends are estimated</span>;
  if (data.exact) return <span class="badge good">Exact</span>;
  const gap = data.gaps.some(({ cause }) => cause === "sampled") ? "Sampled" : "Not always probed";
  const reason = data.lost_events > 0 ? `${plural(data.lost_events, "event")} lost` : data.gaps.length > 0 ? gap : "Partly unknown";
  return <span class="badge warning">{reason}: ~ estimated, ≥ at least</span>;
}

export function SelectionBar({ selection, status, figures }: { selection: Selection; status: Status; figures: Answer<Figures> }) {
  const chips = chipsOf(selection);
  const command = reportCommand(status.recordings ?? [], selection);
  return (
    <div class="selection">
      {chips.length === 0 && <p>Everything is selected. Drag over time, or click a rank, pair, function, region or GPU.</p>}
      {chips.map(({ kind, text, cleared }) => (
        <button type="button" key={kind} class="chip" title={`Deselect ${text}`} onClick={() => select(cleared)}>
          <small>{kind}</small>
          <span>{text}</span>✕
        </button>
      ))}
      {chips.length > 1 && (
        <button type="button" class="quiet" onClick={() => change({ selection: {} })}>
          Clear
        </button>
      )}
      <div class="spacer" />
      {status.recordings && isSecureContext && (
        <button type="button" class="quiet" title={command} onClick={() => navigator.clipboard.writeText(command)}>
          Copy as a report command
        </button>
      )}
      <Accuracy figures={figures} />
    </div>
  );
}
