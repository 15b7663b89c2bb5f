import type { Answer } from "./connection";
import type { Figures, Finding, Status } from "./protocol";
import type { State } from "./state";

/** What every page is given. */
export interface Context {
  state: State;
  status: Status;
  figures: Figures;
  findings: Answer<Finding[]>;
}

const refreshPeriod = 100;
const lateness = 2e9;

/** How often to ask again about a range that ends at `to`, if it can still change. */
export function refresh(status: Status | undefined, to: number | undefined, period = refreshPeriod): number | undefined {
  return !status?.finished && (!to || to > (status?.end ?? 0) - lateness) ? period : undefined;
}
