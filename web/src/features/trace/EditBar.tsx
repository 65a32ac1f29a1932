import { CircleAlert, Eye, LoaderCircle, Undo2 } from "lucide-react";
import { explain } from "@/api/problem";
import { useShortcut } from "@/features/shell/shortcuts";
import { useCanUndo } from "@/lib/useUrlState";
import { Text } from "@/ui/Text";
import type { Workbench } from "./useWorkbench";

/** Shows Undo, the count of hidden nodes, and any addition that failed. */
export function EditBar({ workbench }: { workbench: Workbench }) {
  const canUndo = useCanUndo();
  const { whole, graph, failures, edits } = workbench;
  const away = whole.nodes.size - graph.nodes.size;
  const working = (written: string[]) => written.filter((text) => !failures.some((failure) => failure.text === text));
  useShortcut("undo", () => canUndo && history.back());
  return (
    <div className="edit-bar row wrap">
      {canUndo && (
        <button className="button small" title="Undo (U)" onClick={() => history.back()}>
          <Undo2 /> Undo
        </button>
      )}
      {away > 0 && (
        <button className="button small" onClick={() => workbench.edit({ hide: [], fold: [] })}>
          <Eye /> Show {away} hidden
        </button>
      )}
      {workbench.pending && <LoaderCircle className="spin muted" />}
      {failures[0] && (
        <div className="notice" data-tone="danger" role="alert">
          <CircleAlert /> <Text>{explain(failures[0].error)}</Text>
          <button
            className="link nowrap"
            onClick={() => workbench.edit({ add: working(edits.add), path: working(edits.path) })}
          >
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
