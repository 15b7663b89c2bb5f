import { useLayoutEffect } from "preact/hooks";
import { pages } from "./pages";
import type { Status } from "./protocol";
import { change, type State } from "./state";
import { switchTheme } from "./theme";
import { panBy, toggleFollowing, zoomBy, zoomOut, zoomToSelection } from "./timeline/window";

type Action = (state: State, status: Status, key: string) => void;

const bindings: [keys: string[], meaning: string, action: Action][] = [
  [pages.map((_, index) => `${index + 1}`), "Choose a view", (_state, _status, key) => change({ page: pages[Number(key) - 1]?.name })],
  [["W", "S"], "Zoom in or out", (state, status, key) => zoomBy(state, status, key === "W" ? 0.6 : 1 / 0.6)],
  [["A", "D"], "Move earlier or later", (state, status, key) => panBy(state, status, key === "A" ? -0.2 : 0.2)],
  [["F"], "Zoom to the selection", zoomToSelection],
  [["0"], "Show the whole trace", zoomOut],
  [["P"], "Pause, or follow the job", toggleFollowing],
  [["Escape"], "Clear the selection", () => change({ selection: {}, call: undefined })],
  [["T"], "Light or dark", switchTheme],
  [["?"], "This help", () => document.getElementById("help")?.togglePopover()],
];

export function Keys({ state, status }: { state: State; status: Status }) {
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
      <p>
        Drag over a time axis to select a range. Click a rank, pair, function, region or GPU to select it, with Shift to add it. Scroll with
        Ctrl to zoom, and drag with Shift to move.
      </p>
      <h2>Figures</h2>
      <p>~ marks an estimate, ≥ a lower bound, and ? a figure that is unknown. Point at one for all its digits and its bounds.</p>
    </div>
  );
}
