import { operationOf } from "@/api/operations";
import type { NodeView } from "@/api/schema";
import { kindOf } from "@/features/nodes/describe";
import { storyOrder, type Graph } from "@/features/trace/graph";
import { groupBy } from "@/lib/groupBy";

export interface Branch {
  node: NodeView;
  depth: number;
  /** It replaced its parent's program, and kept the pid. */
  execed: boolean;
}

/** Returns the graph's processes, each under the one that forked or executed it, oldest first. */
export function processTree(graph: Graph): Branch[] {
  const processes = storyOrder(graph)
    .flatMap((id) => graph.nodes.get(id) ?? [])
    .filter((node) => kindOf(node) === "process");
  const ids = new Set(processes.map((node) => node.id));
  const births = new Map(
    graph.edges
      .filter((edge) => operationOf(edge).category === "lineage" && ids.has(edge.source) && edge.source !== edge.target)
      .map((edge) => [edge.target, edge]),
  );
  const children = groupBy(processes, (node) => births.get(node.id)?.source);
  const rows = new Map<string, Branch>();
  // Groups can form a cycle, whose members have no root; they follow the roots.
  const stack = [...(children.get(undefined) ?? []), ...processes].map((node) => ({ node, depth: 0 })).reverse();
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, depth } = top;
    if (rows.has(node.id)) continue;
    rows.set(node.id, { node, depth, execed: births.get(node.id)?.op === "exec" });
    for (const child of children.get(node.id)?.toReversed() ?? []) stack.push({ node: child, depth: depth + 1 });
  }
  return [...rows.values()];
}
