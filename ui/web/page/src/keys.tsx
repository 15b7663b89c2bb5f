import { useLayoutEffect } from "preact/hooks";
import type { Tab } from "./pages";
import type { Status } from "./protocol";
import { change, latenesses, type State } from "./state";
import { switchTheme } from "./theme";
import { panBy, toggleFollowing, zoomBy, zoomOut, zoomToSelection } from "./timeline/window";

type Action = (state: State, status: Status, key: string) => void;
type Binding = [keys: string[], meaning: string, action: Action];

const timeBindings: Binding[] = [
  [["W", "S"], "Zoom in or out", (state, status, key) => zoomBy(state, status, key === "W" ? 0.6 : 1 / 0.6)],
  [["A", "D"], "Move earlier or later", (state, status, key) => panBy(state, status, key === "A" ? -0.2 : 0.2)],
  [["F"], "Zoom to the selection", zoomToSelection],
  [["0"], "Show the whole trace", zoomOut],
  [
    ["L"],
    "Time, lateness or differential lateness",
    ({ steps }) => change({ steps: latenesses[steps ? latenesses.indexOf(steps) + 1 : 0] }),
  ],
  [["P"], "Pause, or follow the job", toggleFollowing],
];

function bindingsOf(tabs: Tab[], status: Status): Binding[] {
  return [
    [tabs.map((_, index) => `${index + 1}`), "Choose a view", (_state, _status, key) => change({ page: tabs[Number(key) - 1]?.name })],
    ...(status.ensemble ? [] : timeBindings),
    [["Escape"], "Clear the selection", () => change({ selection: {}, call: undefined })],
    [["T"], "Light or dark", switchTheme],
    [["?"], "This help", () => document.getElementById("help")?.togglePopover()],
  ];
}

export function Keys({ state, status, tabs }: { state: State; status: Status; tabs: Tab[] }) {
  const bindings = bindingsOf(tabs, status);
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent) => {
      const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
      const closesHelp = key === "Escape" && document.querySelector(":popover-open");
      if (event.ctrlKey || event.metaKey || event.altKey || closesHelp) return;
      bindings.find(([keys]) => keys.includes(key))?.[2](state, status, key);
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [state, status]);
  return (
    <div id="help" popover="auto">
      <h2>Keys</h2>
      <dl>
        {bindings.map(([keys, meaning]) => [
          <dt key="keys">
            {keys.map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
          </dt>,
          <dd key="meaning">{meaning}</dd>,
        ])}
      </dl>
      <h2>Mouse</h2>
      {status.ensemble ? (
        <p>Click a cell of the matrix or a traced function to list its rows, and a module to open it.</p>
      ) : (
        <p>
          Drag over a time axis to select a range. Click a rank, pair, function, region or GPU to select it, with Shift to add it. Scroll
          with Ctrl to zoom, and drag with Shift to move.
        </p>
      )}
      <h2>Figures</h2>
      <p>~ marks an estimate, ≥ a lower bound, and ? a figure that is unknown. Point at one for all its digits and its bounds.</p>
    </div>
  );
}
