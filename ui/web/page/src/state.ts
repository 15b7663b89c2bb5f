// All that the reader has chosen lives in the address, under the names of `dmbpf report`'s flags.
import { useEffect, useState } from "preact/hooks";
import type { Group, Metric, Pick, Range, Selection } from "./protocol";

export interface State {
  page?: string;
  selection: Selection;
  /** The timeline's window, as a viewport has it. */
  zoom?: Range;
  open?: number[];
  call?: Pick;
  metric: Metric;
  /** Puts the timeline in logical time, coloured by this measure. */
  steps?: Lateness;
  /** The clusters of similar ranks that are not folded, by their lowest ranks. */
  unfolded?: number[];
  /** The modules that the call paths show by function. */
  modules?: string[];
}

export const latenesses = ["lateness", "differential"] as const;
export type Lateness = (typeof latenesses)[number];

export function secondsText(nanoseconds: number): string {
  return (nanoseconds / 1e9).toFixed(9).replace(/\.?0+$/, "");
}

export function nanoseconds(seconds: number): number {
  return Math.round(seconds * 1e9);
}

function parseTime(text: string | undefined): number | undefined {
  const value = Number(text?.replace(/s$/, ""));
  return text && Number.isFinite(value) ? nanoseconds(value) : undefined;
}

export function listText(numbers: number[]): string {
  const runs: [number, number][] = [];
  for (const n of numbers.toSorted((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last && n <= last[1] + 1) last[1] = n;
    else runs.push([n, n]);
  }
  return runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
}

const longestList = 1 << 16;

function parseList(text: string | undefined): number[] | undefined {
  const numbers = [...(text ?? "").matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last]) =>
    Array.from({ length: Math.min(Number(last ?? first) - Number(first) + 1, longestList) }, (_, i) => Number(first) + i),
  );
  return numbers.length > 0 ? numbers : undefined;
}

function parse(hash: string): State {
  const parameters = new URLSearchParams(hash.slice(1));
  const get = (name: string) => parameters.get(name) || undefined;
  const [sender, receiver] = parseList(get("pair")) ?? [];
  const [from, to] = get("zoom")?.split(",").map(parseTime) ?? [];
  const [pid, time] = get("call")?.split(",") ?? [];
  const end = parseTime(time);
  const region = get("region");
  return {
    page: get("view"),
    selection: {
      from: parseTime(get("from")),
      to: parseTime(get("to")),
      world: parseList(get("world"))?.[0],
      ranks: parseList(get("rank")),
      pair: sender !== undefined && receiver !== undefined ? { from: sender, to: receiver } : undefined,
      ops: get("op")?.split(/[, ]+/),
      regions: region ? [region] : undefined,
      devices: parseList(get("device")),
    },
    zoom: from !== undefined && to !== undefined ? { from, to } : undefined,
    open: parseList(get("open")),
    call: end === undefined ? undefined : { pid: Number(pid), end },
    metric: (["count", "seconds"] as const).find((metric) => metric === get("by")) ?? "bytes",
    steps: latenesses.find((measure) => measure === get("steps")),
    unfolded: parseList(get("unfold")),
    modules: parameters.getAll("module"),
  };
}

function present(entries: Record<string, string | undefined>): [string, string][] {
  return Object.entries(entries).filter((entry): entry is [string, string] => Boolean(entry[1]));
}

export function flagsOf(s: Selection): [string, string][] {
  return present({
    from: s.from ? secondsText(s.from) : undefined,
    to: s.to ? secondsText(s.to) : undefined,
    world: s.world?.toString(),
    rank: s.ranks && listText(s.ranks),
    pair: s.pair && `${s.pair.from}:${s.pair.to}`,
    op: s.ops?.join(","),
    region: s.regions?.[0],
    device: s.devices && listText(s.devices),
  });
}

function format({ page, selection, zoom, open, call, metric, steps, unfolded, modules }: State): string {
  const rest = present({
    zoom: zoom && `${secondsText(zoom.from)},${secondsText(zoom.to)}`,
    open: open && listText(open),
    call: call && `${call.pid},${secondsText(call.end)}`,
    by: metric === "bytes" ? undefined : metric,
    steps,
    unfold: unfolded && listText(unfolded),
  });
  for (const name of modules ?? []) rest.push(["module", name]);
  const text = new URLSearchParams([...present({ view: page }), ...flagsOf(selection), ...rest]).toString();
  return `#${text.replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

let current = parse(location.hash);
let pendingAddress = 0;
const watchers = new Set<(state: State) => void>();

function announce(state: State): void {
  current = state;
  for (const watcher of watchers) watcher(state);
}

addEventListener("popstate", () => {
  clearTimeout(pendingAddress);
  announce(parse(location.hash));
});

/** A change of the window alone is no step for the Back button, and is written late: browsers limit how often that may be done. */
export function change(changes: Partial<State>): void {
  const hash = format({ ...current, ...changes });
  clearTimeout(pendingAddress);
  if (Object.keys(changes).join() === "zoom") pendingAddress = window.setTimeout(() => history.replaceState(null, "", hash), 200);
  else history.pushState(null, "", hash);
  announce(parse(hash));
}

export function select(changes: Selection): void {
  change({ selection: { ...current.selection, ...changes } });
}

/** Clicking what is selected deselects it, and Shift or Ctrl adds to it. */
export function toggled<T>(selected: T[] | undefined, items: T[], click: MouseEvent): T[] | undefined {
  const before = selected ?? [];
  const hasAll = items.every((item) => before.includes(item));
  const others = before.filter((item) => !items.includes(item));
  const adds = click.shiftKey || click.ctrlKey || click.metaKey;
  const after = adds ? [...others, ...(hasAll ? [] : items)] : hasAll && others.length === 0 ? [] : items;
  return after.length > 0 ? after : undefined;
}

/** Adds an item to a list, or takes it out. */
export function flipped<T>(items: T[] | undefined, item: T): T[] {
  return items?.includes(item) ? items.filter((other) => other !== item) : [...(items ?? []), item];
}

export function selectRanks(group: Omit<Group, "label">, click: MouseEvent): void {
  if (!group.ranks) return;
  const ranks = toggled(current.selection.world === group.world ? current.selection.ranks : [], group.ranks, click);
  select({ ranks, world: ranks && group.world, pair: undefined });
}

/** Selects one pair, or the ranks of two groups. */
export function selectRoute(from: Group | undefined, to: Group | undefined, click: MouseEvent): void {
  const [senders, receivers] = [from?.ranks ?? [], to?.ranks ?? []];
  const [sender, receiver] = [senders[0], receivers[0]];
  if (sender === undefined || receiver === undefined || senders.length + receivers.length > 2) {
    selectRanks({ world: from?.world, ranks: [...new Set([...senders, ...receivers])] }, click);
  } else if (current.selection.pair?.from === sender && current.selection.pair.to === receiver) {
    select({ pair: undefined, world: undefined });
  } else {
    select({ pair: { from: sender, to: receiver }, world: from?.world, ranks: undefined });
  }
}

export function selectDevices(devices: number[], click: MouseEvent): void {
  select({ devices: toggled(current.selection.devices, devices, click) });
}

export function selectRegion(name: string): void {
  select({ regions: current.selection.regions?.[0] === name ? undefined : [name] });
}

export function usePageState(): State {
  const [state, setState] = useState(current);
  useEffect(() => {
    watchers.add(setState);
    setState(current);
    return () => void watchers.delete(setState);
  }, []);
  return state;
}
