/** The workbench's graph: a trace with the analyst's additions, and without the hidden and folded nodes. */
import type { EdgeView, NodeView } from "@/api/schema";
import { groupBy } from "@/lib/groupBy";
import { timeKey } from "@/lib/time";

export interface Part {
  nodes: NodeView[];
  edges: EdgeView[];
}

export interface Graph {
  start: string;
  /** The start, and any others from which the trace also runs. */
  starts: string[];
  nodes: Map<string, NodeView>;
  /** In time order. */
  edges: EdgeView[];
}

export function edgeKey({ source, target, op, first, thread }: EdgeView): string {
  return [source, target, op, first, thread ?? ""].join("_");
}

/** Merges parts into one graph. Where two describe the same node or edge, the earlier part wins. */
export function merge(start: string, parts: Part[], others: string[] = []): Graph {
  const nodes = new Map<string, NodeView>();
  const edges = new Map<string, EdgeView>();
  for (const part of parts) {
    for (const node of part.nodes) if (!nodes.has(node.id)) nodes.set(node.id, node);
    for (const edge of part.edges) if (!edges.has(edgeKey(edge))) edges.set(edgeKey(edge), edge);
  }
  const timed = [...edges.values()]
    .filter((edge) => nodes.has(edge.source) && nodes.has(edge.target))
    .map((edge) => ({ edge, key: timeKey(edge.first) }))
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
  const starts = [...new Set([start, ...others])].filter((id) => nodes.has(id));
  return { start, starts, nodes, edges: timed.map(({ edge }) => edge) };
}

/** Returns the number of hops from the nearest start to each node that `next` reaches. */
export function distances(starts: string[], next: (id: string) => Iterable<string>): Map<string, number> {
  const found = new Map(starts.map((id) => [id, 0]));
  for (const [id, hops] of found) for (const other of next(id)) if (!found.has(other)) found.set(other, hops + 1);
  return found;
}

export function adjacency(pairs: (readonly [string, string])[]): (id: string) => string[] {
  const lists = groupBy(pairs, ([from]) => from);
  return (id) => lists.get(id)?.map(([, to]) => to) ?? [];
}

export interface Pruned extends Graph {
  /** How many nodes lie behind each folded node. */
  folded: Map<string, number>;
}

/** Removes hidden nodes, and every node that is tied to the start only through a hidden or a folded one. */
export function prune(graph: Graph, hide: string[], fold: string[]): Pruned {
  const around = adjacency(
    graph.edges.flatMap(({ source, target }) => [[source, target] as const, [target, source] as const]),
  );
  const reach = (hidden: string[], folded: string[]) =>
    distances(
      graph.starts.filter((id) => id === graph.start || !hidden.includes(id)),
      (id) => (folded.includes(id) ? [] : around(id).filter((other) => !hidden.includes(other))),
    );
  const before = reach([], []);
  const after = reach(hide, fold);
  const keep = (id: string) => after.has(id) || !(before.has(id) || hide.includes(id));
  const behind = (id: string) =>
    reach(
      hide,
      fold.filter((other) => other !== id),
    ).size - after.size;
  return {
    start: graph.start,
    starts: graph.starts.filter(keep),
    nodes: new Map([...graph.nodes].filter(([id]) => keep(id))),
    edges: graph.edges.filter((edge) => keep(edge.source) && keep(edge.target)),
    folded: new Map(fold.filter(keep).map((id) => [id, behind(id)])),
  };
}

/** Tells whether an edge's time is its own. One to a group of files or sockets combines several processes' flows. */
export function isDated(graph: Graph, edge: EdgeView): boolean {
  return ends(graph, edge).every((node) => node.kind !== "group" || node.member_kind === "process");
}

/** Returns the time of each node's first flow, earliest first. An undated edge counts only for its group. */
export function firstFlows(graph: Graph): Map<string, string> {
  const times = new Map<string, string>();
  for (const edge of graph.edges) {
    const dated = ends(graph, edge).filter((node) => node.kind === "group" || isDated(graph, edge));
    for (const { id } of dated) if (!times.has(id)) times.set(id, edge.first);
  }
  return times;
}

/** Returns the node ids in the order of their first flows. */
export function storyOrder(graph: Graph): string[] {
  return [...new Set([...firstFlows(graph).keys(), ...graph.nodes.keys()])];
}

export function ends(graph: Graph, edge: EdgeView): [NodeView, NodeView] {
  return [graph.nodes.get(edge.source), graph.nodes.get(edge.target)] as [NodeView, NodeView];
}

/** Returns the host names in the order in which the story reaches them. */
export function hostsOf(graph: Graph): string[] {
  return [...new Set(storyOrder(graph).flatMap((id) => graph.nodes.get(id)?.host ?? []))];
}
