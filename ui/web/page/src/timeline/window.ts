import type { Range, Status } from "../protocol";
import { change, type State } from "../state";

const followedSpan = 10e9;
const shortestSpan = 200;

/** The window to ask for. A live job shows its last seconds unless the reader chose otherwise, and logical time the selected range. */
export function wantedWindow({ zoom, steps, selection: { from, to } }: State, status: Status): Range {
  if (!zoom && steps && (from || to)) return { from: from ?? 0, to: to ?? 0 };
  return zoom ?? { from: status.finished ? 0 : -followedSpan, to: 0 };
}

/** The same on the history's clock. */
export function fixedWindow(state: State, status: Status): Range {
  const wanted = wantedWindow(state, status);
  const to = wanted.to > 0 ? wanted.to : status.end;
  const from = Math.max(wanted.from < 0 ? to + wanted.from : wanted.from, status.start);
  return { from, to: Math.max(to, from + 1) };
}

export function isFollowing(state: State, status: Status): boolean {
  return !status.finished && wantedWindow(state, status).to === 0 && !state.selection.to;
}

/** Pausing selects the history so far, so that every figure holds still. */
export function toggleFollowing(state: State, status: Status): void {
  if (isFollowing(state, status)) change({ zoom: fixedWindow(state, status), selection: { ...state.selection, to: status.end } });
  else if (!status.finished) change({ zoom: undefined, selection: { ...state.selection, from: undefined, to: undefined } });
}

export function showWindow({ from, to }: Range, status: Status): void {
  const span = Math.round(Math.min(Math.max(to - from, shortestSpan), status.end - status.start));
  const start = Math.round(Math.max(Math.min(from, status.end - span), status.start));
  change({ zoom: { from: start, to: start + span } });
}

/** Scales the window about a point, given as a part of its width. One that follows a live job goes on following. */
export function zoomBy(state: State, status: Status, factor: number, about?: number): void {
  const { from, to } = fixedWindow(state, status);
  const span = Math.max((to - from) * factor, shortestSpan);
  const start = from + (to - from - span) * (about ?? 0.5);
  if (about === undefined && isFollowing(state, status)) change({ zoom: { from: -Math.round(span), to: 0 } });
  else showWindow({ from: start, to: start + span }, status);
}

export function panBy(state: State, status: Status, widths: number): void {
  const { from, to } = fixedWindow(state, status);
  showWindow({ from: from + (to - from) * widths, to: to + (to - from) * widths }, status);
}

/** The width of the labels beside a plot, and what is left for the plot. */
export const gutter = 140;
const scrollbar = 10;

export function plotWidth(room: number): number {
  return Math.max(room - gutter - scrollbar, 50);
}

/** Ctrl and the wheel zoom about the pointer, and a sideways scroll pans. */
export function turnWheel(event: WheelEvent, state: State, status: Status, width: number): void {
  const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (!event.ctrlKey && !event.metaKey && !isSideways) return;
  event.preventDefault();
  const x = event.clientX - (event.currentTarget as HTMLElement).getBoundingClientRect().left - gutter;
  if (isSideways) panBy(state, status, event.deltaX / width);
  else zoomBy(state, status, Math.exp(Math.min(Math.max(event.deltaY, -40), 40) / 80), Math.max(x / width, 0));
}

export function zoomToSelection({ selection }: State, status: Status): void {
  showWindow({ from: selection.from ?? 0, to: selection.to ?? status.end }, status);
}

export function zoomOut(): void {
  change({ zoom: { from: 0, to: 0 } });
}
