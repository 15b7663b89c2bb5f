import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Views } from "./protocol";

interface Response {
  view: string;
  id: number;
  draft?: boolean;
  answer?: unknown;
  error?: string;
}

/** What one view wants to know. A new query waits for the first answer to the one before, so a drag cannot starve it. */
interface Subscription {
  query: string;
  deliver: (query: string, response: Response) => void;
  sent?: { id: number; query: string; answered: boolean };
}

const subscriptions = new Map<string, Subscription>();
const watchers = new Set<(isOpen: boolean) => void>();
let lastID = 0;
let socket = connect();

function connect(): WebSocket {
  const url = new URL(location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.pathname = `${url.pathname.replace(/\/$/, "")}/ws`;
  url.hash = "";
  const opened = new WebSocket(url);
  opened.onopen = () => {
    for (const [view, subscription] of subscriptions) send(view, subscription);
    for (const watcher of watchers) watcher(true);
  };
  opened.onmessage = (message) => receive(JSON.parse(message.data));
  opened.onclose = () => {
    for (const watcher of watchers) watcher(false);
    setTimeout(() => {
      socket = connect();
    }, 1000);
  };
  return opened;
}

function send(view: string, subscription: Subscription): void {
  if (socket.readyState !== WebSocket.OPEN) return;
  subscription.sent = { id: ++lastID, query: subscription.query, answered: false };
  socket.send(JSON.stringify({ view, id: lastID, query: JSON.parse(subscription.query) }));
}

function receive(response: Response): void {
  const subscription = subscriptions.get(response.view);
  const sent = subscription?.sent;
  if (!subscription || sent?.id !== response.id) return;
  sent.answered = true;
  subscription.deliver(sent.query, response);
  if (subscription.query !== sent.query) send(response.view, subscription);
}

function ask(view: string, query: string, deliver: Subscription["deliver"]): void {
  const subscription = { ...subscriptions.get(view), query, deliver };
  subscriptions.set(view, subscription);
  if (subscription.sent?.answered !== false) send(view, subscription);
}

export function useIsConnected(): boolean {
  const [isOpen, setOpen] = useState(true);
  useEffect(() => {
    watchers.add(setOpen);
    return () => void watchers.delete(setOpen);
  }, []);
  return isOpen;
}

export interface Answer<T> {
  /** While waiting, this answers the query before. */
  data?: T;
  error?: string;
  state: "waiting" | "draft" | "ready";
}

/**
 * Keeps a view's answer up to date. With a period in milliseconds it asks again and again, but
 * leaves the server idle for longer than it was busy, and rests while the tab is hidden.
 */
export function useAnswer<V extends keyof Views>(view: V, query: Views[V][0] | undefined, period?: number): Answer<Views[V][1]> {
  const text = query && JSON.stringify(query);
  const [last, setLast] = useState<{ query: string; response: Response }>();
  useLayoutEffect(() => {
    if (text === undefined) return;
    let timer = 0;
    let frame = 0;
    const again = () => {
      const began = performance.now();
      ask(view, text, (asked, response) => {
        setLast((before) => (response.draft && before?.query === asked ? before : { query: asked, response }));
        if (period === undefined || response.draft || asked !== text) return;
        const later = () => {
          frame = requestAnimationFrame(again);
        };
        clearTimeout(timer);
        timer = window.setTimeout(later, Math.max(period, 2 * (performance.now() - began)));
      });
    };
    again();
    return () => {
      clearTimeout(timer);
      cancelAnimationFrame(frame);
    };
  }, [view, text, period]);
  useLayoutEffect(() => () => void subscriptions.delete(view), [view]);
  const state = last?.query !== text ? "waiting" : last?.response.draft ? "draft" : "ready";
  return { data: last?.response.answer as Views[V][1] | undefined, error: last?.response.error, state };
}
