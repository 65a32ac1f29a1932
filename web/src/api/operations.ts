/** The table of operations. `operations.json` is generated from `backtrail_graph.model.operations`. */
import table from "./operations.json";
import type { EdgeView } from "./schema";

type Operation = typeof table.fork;

const OPERATIONS: Record<string, Operation | undefined> = table;

/** The edge's `op`, or `spawn` where a story draws a fork and the exec that followed it as one flow. */
export function opOf({ op, then_exec }: EdgeView): string {
  return then_exec ? "spawn" : op;
}

/** The table's row for an edge. An `op` from a newer writer is described by its own name. */
export function operationOf(edge: EdgeView): Operation {
  return OPERATIONS[opOf(edge)] ?? { actor: "source", category: "data", active: edge.op, passive: `${edge.op} by` };
}
