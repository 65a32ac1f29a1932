import { opOf } from "@/api/operations";
import type { EdgeView, NodeView } from "@/api/schema";
import { adjacency, distances, storyOrder, type Graph } from "@/features/trace/graph";
import { groupBy } from "@/lib/groupBy";

/** One line on the canvas: every flow between two nodes, drawn from cause to effect. */
export interface CanvasLink {
  /** The `linkId` of each pair of nodes along it, joined by dots. */
  id: string;
  source: string;
  target: string;
  label: string;
  twoWay: boolean;
  /** At least one of its flows is only the likeliest of several causes. */
  likely: boolean;
  /** All of its flows are inferred. */
  inferred: boolean;
  /** The ids of the nodes that are collapsed into this line. */
  via: string[];
}

/** What is drawn: the nodes that get a card, and the lines between them. */
export interface Figure {
  ids: string[];
  links: CanvasLink[];
}

export function linkId({ source, target }: Pick<EdgeView, "source" | "target">): string {
  return source < target ? `${source}_${target}` : `${target}_${source}`;
}

/** Operations that move data. A label prefers them to the `create` or `connect` beside them. */
const MOVES_DATA = ["write", "read", "send", "receive"];

function labelOf(edges: EdgeView[]): string {
  const ops = [...new Set(edges.map(opOf))];
  const main = ops.find((op) => MOVES_DATA.includes(op)) ?? ops[0];
  return `${main}${ops.length > 1 ? ` +${ops.length - 1}` : ""}`;
}

/** Returns one line for each pair of connected nodes. A two-way line points along the trace. */
function linksOf(graph: Graph, direction: string): CanvasLink[] {
  const backward = direction === "backward";
  const hops = distances(
    graph.starts,
    adjacency(graph.edges.map(({ source, target }) => (backward ? [target, source] : [source, target]))),
  );
  const followsTrace = ({ source, target }: EdgeView) => {
    const [near, far] = backward ? [target, source] : [source, target];
    return (hops.get(near) ?? Infinity) < (hops.get(far) ?? Infinity);
  };
  const between = graph.edges.filter((edge) => edge.source !== edge.target);
  return [...groupBy(between, linkId)].map(([id, edges]) => {
    const { source, target } = edges.find(followsTrace) ?? edges[0];
    const along = edges.filter((edge) => edge.source === source);
    const likely = edges.some((edge) => edge.likely);
    return {
      id,
      source,
      target,
      label: labelOf(along),
      twoWay: along.length < edges.length,
      likely,
      via: [],
      inferred: edges.every((edge) => edge.inferred),
    };
  });
}

/** Returns the label for a line that replaces this node, or undefined if the node needs its own card. */
function collapsedLabel(node: NodeView | undefined, into: CanvasLink, outOf: CanvasLink): string | undefined {
  if (into.label === "fork" && outOf.label === "exec") return "spawn";
  if (node?.kind === "pipe" && node.name === "pipe") return "pipe";
  return node?.protocol === "unix" ? "socket" : undefined;
}

function joined(first: CanvasLink, second: CanvasLink, changes: Partial<CanvasLink>): CanvasLink {
  const [id, via] = [`${first.id}.${second.id}`, [...first.via, ...second.via, ...(changes.via ?? [])]];
  return { ...first, likely: first.likely || second.likely, ...changes, id, via };
}

/**
 * Returns the cards and lines to draw. An unpinned pipe, or a fork that only executes a program, is collapsed into
 * a line if it has one line in and one out.
 */
export function figureOf(graph: Graph, direction: string, pinned: string[]): Figure {
  let links = linksOf(graph, direction);
  const ids = storyOrder(graph).filter((id) => {
    const touching = links.filter((link) => link.source === id || link.target === id);
    const [into, outOf] = [touching.find((link) => link.target === id), touching.find((link) => link.source === id)];
    if (touching.length !== 2 || !into || !outOf || graph.starts.includes(id) || pinned.includes(id)) return true;
    const label = collapsedLabel(graph.nodes.get(id), into, outOf);
    if (!label) return true;
    const through = joined(into, outOf, { target: outOf.target, label, via: [id] });
    const twin = links.find((link) => linkId(link) === linkId(through));
    const twoWay = twin?.twoWay || twin?.source !== through.source;
    links = [
      ...links.filter((link) => link !== into && link !== outOf && link !== twin),
      twin ? joined(twin, through, { twoWay }) : through,
    ];
    return false;
  });
  return { ids, links: links.map((link) => (link.likely ? { ...link, label: `likely ${link.label}` } : link)) };
}

/** Tells whether the line with this id includes the flow. */
export function carries(line: string | undefined, edge: EdgeView): boolean {
  return line?.split(".").includes(linkId(edge)) ?? false;
}

/** Returns the ids of the lines along a path, including those that combine a fork with its exec. */
export function stepsOf(path: EdgeView[]): Set<string> {
  const spawns = path.flatMap((edge, index) =>
    edge.op === "exec" ? [{ source: path[index - 1]?.source ?? edge.source, target: edge.target }] : [],
  );
  return new Set([...path, ...spawns].map(linkId));
}
