import { queries } from "@/api/client";
import { adjacency, type Graph } from "@/features/trace/graph";
import type { Workbench } from "@/features/trace/useWorkbench";
import { pageQuery } from "./additions";

/** Returns how many of each node's neighbours the trace left out and the analyst has not yet added. */
export function countLeftOut(trace: Graph, withAdditions: Graph): Map<string, number> {
  const pairs = withAdditions.edges.flatMap(({ source, target }) => [
    [source, target] as const,
    [target, source] as const,
  ]);
  const added = adjacency(pairs.filter(([, far]) => !trace.nodes.has(far)));
  return new Map([...trace.nodes.values()].map(({ id, hidden }) => [id, (hidden ?? 0) - new Set(added(id)).size]));
}

/** Adds the next page of a node's left-out neighbours, and selects one so that the view moves to them. */
export async function addLeftOut(workbench: Workbench, of: string, cursor?: string): Promise<void> {
  const addition = { ask: "group", of, cursor } as const;
  const { nodes, next_cursor } = await queries.fetchQuery(pageQuery(addition, workbench.question));
  const absent = nodes.map((node) => node.id).filter((id) => !workbench.graph.nodes.has(id));
  if (absent.length) {
    workbench.add(addition, absent);
    workbench.select(absent[0]);
  } else if (next_cursor) await addLeftOut(workbench, of, next_cursor);
}
