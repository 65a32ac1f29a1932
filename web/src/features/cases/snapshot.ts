import type { SnapshotInput } from "@/api/schema";
import type { Workbench } from "@/features/trace/useWorkbench";

/** Returns the current view in the form that the server freezes and exports. */
export function snapshotOf({ question, whole, graph, marks }: Workbench): SnapshotInput {
  return {
    query: { ...question, select: question.select ?? "" },
    added: [...graph.nodes.keys()],
    hidden: [...whole.nodes.keys()].filter((id) => !graph.nodes.has(id)),
    marks: Object.fromEntries(marks),
    link: location.pathname + location.search,
  };
}
