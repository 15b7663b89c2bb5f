import type { Range, Status } from "../protocol";
import { change, type State } from "../state";

const followedSpan = 10e9;
const shortestSpan = 200;

/** The window to ask for. A live job shows its last seconds unless the reader chose otherwise. */
export function wantedWindow({ zoom }: State, status: Status): Range {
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

export function zoomToSelection({ selection }: State, status: Status): void {
  showWindow({ from: selection.from ?? 0, to: selection.to ?? status.end }, status);
}

export function zoomOut(): void {
  change({ zoom: { from: 0, to: 0 } });
}
