import { group } from "d3-array";
import { type SankeyLink, type SankeyNode, sankey, sankeyLinkHorizontal, sankeyRight } from "d3-sankey";
import { useMemo } from "preact/hooks";
import { type Answer, useAnswer } from "../connection";
import { type Context, refresh } from "../context";
import { BoxPlot, changeText, differenceLines, rowColour } from "../ensemble/difference";
import { marked, metricFormats, percent } from "../format";
import { Empty, Panel, type Size, Sized } from "../parts/common";
import { pressable, tip } from "../parts/tooltip";
import { About, type Boxed, type Diagram, type Flow, type FlowNode } from "../protocol";
import { change, flipped, type State, select, toggled } from "../state";
import { hue } from "../theme";
import { MetricChoice } from "./matrix";

const refreshPeriod = 500;

export function PathsPanel({ state, status }: Context) {
  const query = { selection: state.selection, measure: state.metric, modules: state.modules };
  const answer = useAnswer("paths", query, refresh(status, state.selection.to, refreshPeriod));
  return <SankeyPanel {...{ state, answer }} nothing="No call in this selection adds to this measure." />;
}

export function SankeyPanel({ state, answer, nothing }: { state: State; answer: Answer<Diagram>; nothing: string }) {
  const { data, error, state: progress } = answer;
  const tools = (
    <>
      {state.modules?.map((name) => (
        <button type="button" key={name} class="chip" title="Close" onClick={() => change({ modules: flipped(state.modules, name) })}>
          <span>{name}</span>✕
        </button>
      ))}
      <MetricChoice state={state} />
    </>
  );
  const marks = data?.links.some((link) => link.mark === About) ? " · ~ from sampled stacks or calls" : "";
  const note = `Click a module to open it, and a traced function to select it${marks}`;
  return (
    <Panel name="sankey" title="Call paths" note={note} tools={tools}>
      <div class="fill" data-state={progress}>
        {data?.links.length ? (
          <Sized>{(size) => <Sankey {...size} state={state} diagram={data} />}</Sized>
        ) : (
          <Empty>{error ?? (data && nothing)}</Empty>
        )}
      </div>
    </Panel>
  );
}

type Node = SankeyNode<{ own: FlowNode; row?: Boxed }, object>;
type Link = SankeyLink<{ own: FlowNode; row?: Boxed }, { own: Flow; row?: Boxed }>;

const nodeWidth = 12;
const narrowestColumn = 135;
const characterWidth = 6.2;
const lineHeight = 14;
const boxSize = { width: 96, height: 14 };

/** Lays the diagram out in the room given, or in more where labels would meet. */
function layOut({ nodes, links, node_rows, link_rows }: Diagram, room: Size) {
  const labelHeight = 2 * lineHeight + (node_rows ? boxSize.height + 2 : 0);
  const place = ({ width, height }: Size) =>
    sankey<{ own: FlowNode; row?: Boxed }, { own: Flow; row?: Boxed }>()
      .nodeAlign(sankeyRight)
      .nodeWidth(nodeWidth)
      .nodePadding(labelHeight + 2)
      .extent([
        [1, labelHeight / 2],
        [width - narrowestColumn, height - labelHeight / 2],
      ])({
      nodes: nodes.map((own, index) => ({ own, row: node_rows?.[index] })),
      links: links.map((own, index) => ({ own, row: link_rows?.[index], source: own.from, target: own.to, value: own.value })),
    });
  const graph = place(room);
  const columns = [...group(graph.nodes, (node) => node.x0).values()];
  const fullest = Math.max(...columns.map((column) => column.length));
  const size = {
    width: Math.max(room.width, columns.length * narrowestColumn),
    height: Math.max(room.height, fullest * (labelHeight + 2) + 80),
  };
  const pitch = (size.width - narrowestColumn) / (columns.length - 1);
  return { ...size, labelHeight, pitch, ...(size.width > room.width || size.height > room.height ? place(size) : graph) };
}

function nameOf({ kind, name, module }: FlowNode): string {
  return { module, function: name, call: name, other_functions: "other functions", other_calls: "other calls", unknown: "(unknown)" }[kind];
}

/** Keeps the end of a name, where C++ has the function. */
function fitted(name: string, width: number): string {
  const most = Math.floor(width / characterWidth);
  if (name.length <= most) return name;
  const scopes = name.split("::");
  return scopes.length > 1 ? fitted(scopes.slice(1).join("::"), width) : `${name.slice(0, most - 1)}…`;
}

const scrollbar = 12;

function Sankey({ state, diagram, width, height }: Size & { state: State; diagram: Diagram }) {
  const graph = useMemo(() => layOut(diagram, { width: width - scrollbar, height: height - scrollbar }), [diagram, width, height]);
  const modules = [...new Set(diagram.nodes.map((node) => node.module).filter(Boolean))].sort();
  const colour = ({ own, row }: Node) =>
    row ? rowColour(row) : `var(--${own.module ? hue(modules.indexOf(own.module)) : own.kind === "call" ? "muted" : "unselected"})`;
  const total = graph.nodes.reduce((sum, node) => sum + (node.depth === 0 ? node.own.value : 0), 0);
  const text = ({ value, mark }: Flow) => marked(value, mark, metricFormats[state.metric]);
  const lines = (flow: Flow, row?: Boxed) => (row ? differenceLines(row) : [`${text(flow)}, ${percent(flow.value / total)} of all`]);
  const action = ({ kind, name, module, opens }: FlowNode): [string, (click: MouseEvent) => void] | undefined => {
    if (kind === "call") return ["Click to select it", (click) => select({ ops: toggled(state.selection.ops, [name], click) })];
    const isOpen = state.modules?.includes(module);
    if (!isOpen && !opens) return undefined;
    return [`Click to ${isOpen ? "close" : "open"} ${module}`, () => change({ modules: flipped(state.modules, module) })];
  };
  const drawLink = (link: Link) => {
    const [from, to] = [link.source as Node, link.target as Node];
    return (
      <path
        key={link.index}
        class="stream"
        d={sankeyLinkHorizontal()(link) ?? ""}
        style={{ stroke: link.row ? rowColour(link.row) : colour(from), strokeWidth: Math.max(link.width ?? 0, 1) }}
        {...tip(() => [`${nameOf(from.own)} → ${nameOf(to.own)}`, ...lines(link.own, link.row)])}
      />
    );
  };
  const drawNode = (node: Node) => {
    const { own, row, x0 = 0, y0 = 0, y1 = 0 } = node;
    const [hint, act] = action(own) ?? [];
    const top = (y0 + y1 - graph.labelHeight) / 2;
    const room = (node.height === 0 ? narrowestColumn : graph.pitch - nodeWidth) - 10;
    const isSelected = own.kind === "call" && state.selection.ops?.includes(own.name);
    const where = own.kind !== "module" && own.module ? ` in ${own.module}` : "";
    return (
      <g
        key={node.index}
        class="node"
        data-node={nameOf(own)}
        data-kind={own.kind}
        data-value={own.value}
        data-verdict={row?.verdict}
        {...(act && pressable(act))}
        {...tip(() => [nameOf(own) + where, ...lines(own, row), ...(hint ? [hint] : [])])}
      >
        <rect x={x0} y={y0} width={nodeWidth} height={Math.max(y1 - y0, 2)} rx={2} style={{ fill: colour(node) }} />
        <g transform={`translate(${x0 + nodeWidth + 5} ${top})`}>
          <text y={lineHeight / 2} class={isSelected ? "accent bold" : "strong"}>
            {own.kind === "module" && act ? `▸ ${fitted(nameOf(own), room - 12)}` : fitted(nameOf(own), room)}
          </text>
          <text y={1.5 * lineHeight}>{row ? changeText(row, true) : text(own)}</text>
          {row && <BoxPlot row={row} y={2 * lineHeight + 1} {...boxSize} />}
        </g>
      </g>
    );
  };
  return (
    <div class="scroll" style={{ height: `${height}px` }}>
      <svg width={graph.width} height={graph.height} role="img" aria-label="The flow from main to the traced functions">
        {graph.links.map(drawLink)}
        {graph.nodes.map(drawNode)}
      </svg>
    </div>
  );
}
