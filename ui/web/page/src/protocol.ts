// What the server sends and takes; the Go types of the same names say what each field means.
// Times are nanoseconds since the start of the history.

export const Exactly = 0;
export const AtLeast = 1;
export const About = 2;
export type Certainty = typeof Exactly | typeof AtLeast | typeof About;

export type Metric = "bytes" | "count" | "seconds";

export interface Amount extends Record<Metric, number> {
  errors?: number;
  marks?: Record<Metric, Certainty>;
  bounds?: { count_low: number; count_high: number | null; bytes_low?: number; bytes_high?: number };
}

export interface Range {
  from: number;
  to: number;
}

export interface Selection extends Partial<Range> {
  world?: number;
  ranks?: number[];
  pair?: { from: number; to: number };
  ops?: string[];
  regions?: string[];
  devices?: number[];
}

export interface Status {
  title: string;
  host: string;
  recordings?: string[];
  categories: string[];
  start: number;
  end: number;
  finished: boolean;
  stale?: string[];
  ensemble?: boolean;
}

export interface Finding {
  kind: string;
  world?: number;
  rank: number | null;
  op?: string;
  from_seconds: number;
  to_seconds: number;
  ranks: number[] | null;
  evidence: string[] | null;
  advice: string;
  seconds: number;
  estimated?: boolean;
  text: string;
}

export interface Group {
  label: string;
  world?: number;
  ranks?: number[];
}

export interface Movement extends Amount {
  api: string;
  role: string;
  category: number;
  bytes_per_second: number;
  count_per_second: number;
}

export interface Rank extends Group, Amount {
  pid: number;
  program: string;
  share: number;
  split: number[];
}

export interface Row extends Amount {
  name: string;
  api?: string;
  file?: string;
  offset?: number;
  caller?: string;
}

export interface End extends Group {
  node?: string;
  socket?: string;
  gpu?: string;
  device?: number;
}

export interface Cell extends Amount {
  from: number;
  to: number;
}

export interface Matrix {
  ends: End[];
  cells: Cell[];
}

export interface Port {
  link: string;
  sending: boolean;
  bytes: number;
  bytes_per_second: number;
  mark: Certainty;
}

export interface Part {
  id: string;
  kind: string;
  name?: string;
  cpus?: number[];
  ranks: Group;
  ports: Port[];
}

export interface Link {
  from: string;
  to: string;
  kind: string;
}

export interface Bin {
  min_bytes: number;
  max_duration: number;
  count: number;
}

export interface Distribution {
  sizes: Omit<Bin, "max_duration">[];
  durations: Bin[];
  cells: Bin[];
  size_mark: Certainty;
  mark: Certainty;
}

export interface Figures extends Range {
  widened: boolean;
  rough: boolean;
  seconds: number;
  exact: boolean;
  lost_events: number;
  total: Amount;
  unpaired: Amount;
  movement: Movement[];
  sockets: Movement[];
  ranks: Rank[];
  ops: Row[];
  sites: Row[];
  regions: Row[];
  losses: { cause: string; count: number }[];
  gaps: { op: string; cause: string; processes: number; seconds: number }[];
  pairs: Matrix;
  devices: Matrix;
  chord: Matrix;
  node: { parts: Part[]; links: Link[] };
  sizes: Distribution;
}

export interface Viewport extends Range {
  selection: Selection;
  columns: number;
  lanes: number;
  open?: number[];
  sketch?: boolean;
}

export interface Lane extends Group {
  pid?: number;
  inner?: boolean;
  device?: number;
  selected: boolean;
  regions?: ({ name: string } & Range)[];
}

export interface Span {
  lane: number;
  pid: number;
  start: number;
  end: number;
  op: string;
  category: number;
  selected: boolean;
  nested?: boolean;
}

export interface Chart {
  title: string;
  unit: string;
  mark: Certainty;
  max: number;
  series: { name: string; category?: number; values: number[] }[];
}

export interface Timeline extends Range {
  columns: number;
  lanes: Lane[];
  picture: string;
  grain: number;
  spans: Span[] | null;
  running?: Span[];
  arrows: { from_lane: number; to_lane: number; start: number; end: number }[];
  charts: Chart[];
  stops: number[];
}

export interface Pick {
  pid: number;
  end: number;
}

export interface CallEvent extends Group, Pick {
  thread: number;
  op: string;
  within: string;
  region: string;
  start: number;
  result: number;
  notes: string[];
  file: string;
  offset: number;
  caller: string;
  transfers: { op: string; role: string; bytes: number; peer: number; tag: number; device: number }[];
  samples: { title: string; of: string; unit: string; value: number }[];
}

export interface StepView extends Viewport {
  differential: boolean;
  unfolded?: number[];
}

export interface Refusal extends Range {
  cause: "gaps" | "losses" | "not_kept" | "too_many";
  limit: number;
}

export interface StepCell extends Pick {
  lane: number;
  column: number;
  who: string;
  op: string;
  work: number;
  call: number;
  selected: boolean;
}

export interface Steps {
  refusal?: Refusal;
  operations: number;
  steps: number;
  loose: number;
  mark: Certainty;
  lanes: (Group & { selected: boolean; cluster?: number })[];
  columns: ({ step: number } & Range)[];
  cells: StepCell[];
  latest: StepCell[];
  most: number;
  messages: [number, number, number, number][];
}

export interface Flow {
  value: number;
  mark: Certainty;
}

export interface FlowNode extends Flow {
  kind: "module" | "function" | "other_functions" | "call" | "other_calls" | "unknown";
  name: string;
  module: string;
  opens?: boolean;
}

export interface Diagram {
  nodes: FlowNode[];
  links: (Flow & { from: number; to: number })[];
  /** A comparison has these, in the order of the nodes and of the links. */
  node_rows?: Boxed[];
  link_rows?: Boxed[];
}

export interface DiagramOptions {
  measure: Metric;
  modules?: string[];
}

export type Verdict = "changed" | "unconfirmed" | "same";

export interface Side {
  values: number[];
  mean: number;
  deviation: number | null;
  exact: boolean;
}

export type Box = [least: number, lower: number, median: number, upper: number, most: number];

export interface Boxed {
  scope: string;
  name: string;
  path?: string[];
  measure: Metric;
  baseline: Side;
  candidate: Side;
  change: number | null;
  verdict: Verdict;
  weight: number;
  boxes: [Box, Box];
}

export interface Member extends Amount {
  name: string;
  candidate: boolean;
  processes: number;
  length: number;
}

export interface Overview {
  runs: Member[];
  verdicts: Record<Verdict, number>;
  distances: Record<Metric, number[][]>;
}

export interface RowQuery {
  scope?: string;
  measure?: Metric;
  ops?: string[];
  senders?: number[];
  receivers?: number[];
}

/** Each view's query and answer. */
export interface Views {
  status: [object, Status];
  findings: [object, Finding[]];
  figures: [Selection, Figures];
  timeline: [Viewport, Timeline];
  minimap: [Viewport, Timeline];
  event: [Pick, CallEvent];
  steps: [StepView, Steps];
  paths: [DiagramOptions & { selection: Selection }, Diagram];
  ensemble: [object, Overview];
  rows: [RowQuery, { rows: Boxed[]; total: number }];
  differences: [{ measure: Metric }, { ends: Group[]; cells: (Boxed & { from: number; to: number })[] }];
  flows: [DiagramOptions, Diagram];
}
