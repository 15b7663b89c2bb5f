import { useState } from "preact/hooks";
import { useAnswer } from "../connection";
import { metricFormats } from "../format";
import type { Page } from "../pages";
import { Empty, Panel, Ramp } from "../parts/common";
import { Grid, type Look } from "../parts/grid";
import type { Boxed, Group } from "../protocol";
import { type State, select } from "../state";
import { shift } from "../theme";
import { MetricChoice } from "../views/matrix";
import { SankeyPanel } from "../views/sankey";
import { differenceLines, differenceOf, differenceText, signed } from "./difference";
import { EnsembleOverview } from "./overview";
import { RowsPanel } from "./rows";

interface Props {
  state: State;
}

/** The tabs of a comparison. */
export const ensemblePages: [Page<Props>, ...Page<Props>[]] = [
  { name: "ensemble", title: "Ensemble", draw: (props) => <EnsembleOverview {...props} /> },
  { name: "communication", title: "Communication", draw: (props) => <Communication {...props} /> },
  { name: "paths", title: "Call paths", draw: (props) => <Paths {...props} /> },
];

function Filter({ text, clear }: { text: string; clear: () => void }) {
  return (
    <button type="button" class="chip" title="List all" onClick={clear}>
      <span>{text}</span>✕
    </button>
  );
}

/** Keeps the least difference apart from none. */
const lifted = (level: number) => 0.25 * Math.sign(level) + 0.75 * level;

function Communication({ state }: Props) {
  const { data, error, state: progress } = useAnswer("differences", { measure: state.metric });
  const [route, setRoute] = useState<{ from?: Group; to?: Group }>();
  const most = data?.cells.reduce((greatest, cell) => Math.max(greatest, Math.abs(differenceOf(cell))), 0) ?? 0;
  const look = (cell: Boxed): Look => {
    const level = cell.verdict === "same" ? 0 : lifted(differenceOf(cell) / most);
    const doubt = cell.verdict === "unconfirmed" ? "?" : "";
    const ink = Math.abs(level) > 0.65 ? "on-hot" : "strong";
    return { value: differenceOf(cell), fill: shift(level), ink, text: `${differenceText(cell)} ${doubt}`.trim(), sign: doubt };
  };
  const format = metricFormats[state.metric];
  const note = "Candidate less baseline. Grey is the same, and ? is not confirmed";
  return (
    <div class="row taller">
      <Panel name="differences" title="Rank to rank" note={note} tools={<MetricChoice state={state} />}>
        <div class="fill" data-state={progress}>
          {data?.cells.length ? (
            <>
              <Grid
                {...data}
                titles={{ from: "Sender (rank)", to: "Receiver (rank)" }}
                look={look}
                lines={differenceLines}
                onCell={({ from, to }) => setRoute({ from: data.ends[from], to: data.ends[to] })}
                content={[data]}
              />
              <Ramp from={signed(-most, format)} to={signed(most, format)} colour={(level) => shift(lifted(2 * level - 1))} />
            </>
          ) : (
            <Empty>{error ?? (data && "No run has point-to-point messages.")}</Empty>
          )}
        </div>
      </Panel>
      <RowsPanel
        title="Pairs"
        query={{
          scope: "pair",
          measure: state.metric === "seconds" ? undefined : state.metric,
          senders: route?.from?.ranks,
          receivers: route?.to?.ranks,
        }}
        tools={route && <Filter text={`${route.from?.label} → ${route.to?.label}`} clear={() => setRoute(undefined)} />}
      />
    </div>
  );
}

function Paths({ state }: Props) {
  const answer = useAnswer("flows", { measure: state.metric, modules: state.modules });
  const { ops } = state.selection;
  return (
    <>
      <div class="row taller">
        <SankeyPanel {...{ state, answer }} nothing="Some run has no call paths, or no call adds to this measure." />
      </div>
      <div class="row">
        <RowsPanel
          title="Paths"
          query={{ scope: "path", measure: state.metric, ops }}
          tools={ops && <Filter text={ops.join(", ")} clear={() => select({ ops: undefined })} />}
        />
      </div>
    </>
  );
}
