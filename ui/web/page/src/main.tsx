import { Fragment, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useAnswer, useIsConnected } from "./connection";
import { refresh } from "./context";
import { ensemblePages } from "./ensemble/pages";
import { Keys } from "./keys";
import { pages, type Tab } from "./pages";
import { Empty } from "./parts/common";
import type { Status } from "./protocol";
import { SelectionBar } from "./selection";
import { change, type State, usePageState } from "./state";
import { switchTheme } from "./theme";
import { Minimap } from "./timeline/minimap";
import { isFollowing, toggleFollowing } from "./timeline/window";
import "./frame.css";
import "./views.css";
import "./diagrams.css";

function App() {
  const [isFinished, setFinished] = useState(false);
  const { data: status, error } = useAnswer("status", {}, isFinished ? undefined : 200);
  useEffect(() => {
    setFinished(status?.finished ?? false);
    if (status) document.title = `${status.title} · dmbpf`;
  }, [status?.finished, status?.title]);
  if (!status)
    return (
      <Empty>
        {error ?? "Connecting to dmbpf…"} {error && <ListLink />}
      </Empty>
    );
  return status.ensemble ? <Ensemble status={status} /> : <Job status={status} />;
}

function Liveness({ state, status }: { state: State; status: Status }) {
  const isConnected = useIsConnected();
  if (!isConnected) return <span class="badge warning liveness">Disconnected; trying again</span>;
  if (status.ensemble) return null;
  if (status.finished) return <span class="badge liveness">Finished</span>;
  const following = isFollowing(state, status);
  return (
    <button
      type="button"
      class={`badge liveness ${following ? "live" : ""}`}
      title="Pause or follow (P)"
      onClick={() => toggleFollowing(state, status)}
    >
      {following ? "Live · pause" : "Paused · follow"}
    </button>
  );
}

function StaleNodes({ names }: { names: string[] }) {
  const shown = 3;
  if (names.length === 0) return null;
  const more = names.length > shown ? ` and ${names.length - shown} more` : "";
  return (
    <span class="badge warning" title={names.join(", ")}>
      {`Stale: ${names.slice(0, shown).join(", ")}${more}`}
    </span>
  );
}

/** A node's job has the node's list at the same address, less its name. */
function ListLink() {
  const parameters = new URLSearchParams(location.search);
  if (!parameters.has("job")) return null;
  parameters.delete("job");
  return (
    <a class="quiet" href={`?${parameters}`}>
      All jobs
    </a>
  );
}

function Header({ state, status, tabs, current }: { state: State; status: Status; tabs: Tab[]; current: Tab }) {
  return (
    <>
      <header class="top">
        <b class="brand">dmbpf</b>
        <ListLink />
        <h1 title={status.title}>
          {status.title} {status.host && <small>on {status.host}</small>}
        </h1>
        <nav>
          {tabs.map(({ name, title }, index) => (
            <button
              type="button"
              key={name}
              title={`Key ${index + 1}`}
              aria-current={name === current.name}
              onClick={() => change({ page: name })}
            >
              {title}
            </button>
          ))}
        </nav>
        <div class="spacer" />
        <StaleNodes names={status.stale ?? []} />
        <Liveness state={state} status={status} />
        <button type="button" class="quiet" aria-label="Light or dark" title="Light or dark (T)" onClick={switchTheme}>
          ◐
        </button>
        <button type="button" class="quiet" aria-label="Help" title="Help (?)" popovertarget="help">
          ?
        </button>
      </header>
      <Keys {...{ state, status, tabs }} />
    </>
  );
}

function Ensemble({ status }: { status: Status }) {
  const state = usePageState();
  const page = ensemblePages.find(({ name }) => name === state.page) ?? ensemblePages[0];
  return (
    <>
      <Header {...{ state, status }} tabs={ensemblePages} current={page} />
      <main class="ensemble" data-state="ready">
        <Fragment key={page.name}>{page.draw({ state })}</Fragment>
      </main>
    </>
  );
}

function Job({ status }: { status: Status }) {
  const state = usePageState();
  const figures = useAnswer("figures", state.selection, refresh(status, state.selection.to));
  const findings = useAnswer("findings", {}, refresh(status, 0, 2000));
  const page = pages.find(({ name }) => name === state.page) ?? pages[0];
  return (
    <>
      <Header {...{ state, status }} tabs={pages} current={page} />
      <Minimap state={state} status={status} />
      <SelectionBar selection={state.selection} status={status} figures={figures} />
      <main data-state={figures.state}>
        {figures.data ? (
          <Fragment key={page.name}>{page.draw({ state, status, findings, figures: figures.data })}</Fragment>
        ) : (
          <Empty>{figures.error ?? "Counting…"}</Empty>
        )}
      </main>
    </>
  );
}

render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "app" })));
