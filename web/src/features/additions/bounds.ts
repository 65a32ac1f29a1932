import type { Graph } from "@/features/trace/graph";
import type { Direction } from "@/features/trace/params";
import { timeKey } from "@/lib/time";

/**
 * Returns the time limit for listing a node's neighbours. Its causes precede its last outflow in the view, and its
 * effects follow its first inflow.
 */
export function boundOf(graph: Graph, id: string, way: Direction): string | undefined {
  const edges = graph.edges.filter((edge) => edge.source !== edge.target);
  if (way === "forward") return edges.find((edge) => edge.target === id)?.first;
  const ends = edges.filter((edge) => edge.source === id).map((edge) => edge.last);
  if (ends.includes(null)) return undefined;
  return ends.sort((a, b) => timeKey(a!).localeCompare(timeKey(b!))).at(-1) ?? undefined;
}
