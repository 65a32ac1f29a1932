import { EyeOff, FoldVertical, FunnelX, Route, ShieldAlert, ShieldCheck, StepBack, StepForward } from "lucide-react";
import { Link } from "wouter";
import type { NodeView } from "@/api/schema";
import { showPath } from "@/features/findings/PathFinder";
import { useAsk } from "@/features/trace/question";
import type { Workbench } from "@/features/trace/useWorkbench";
import { IconButton } from "@/ui/IconButton";

/** Returns a shell pattern that matches this node's command line, peer or path. */
function patternFor(node: NodeView): string {
  return (node.argv?.join(" ") ?? node.remote?.ip ?? node.path ?? node.name).replace(/[*?[]/g, "[$&]");
}

export function Actions({ workbench, node }: { workbench: Workbench; node: NodeView }) {
  const ask = useAsk();
  const { id } = node;
  const mark = workbench.marks.get(id);
  const [isStart, isReal] = [id === workbench.graph.start, node.kind !== "group"];
  return (
    <>
      {isReal && (
        <div className="row">
          <Link className="button grow" title="What led to it (B)" href={workbench.linkTo(id, "backward")}>
            <StepBack /> Trace backward
          </Link>
          <Link className="button grow" title="What came of it (F)" href={workbench.linkTo(id, "forward")}>
            <StepForward /> Trace forward
          </Link>
        </div>
      )}
      <div className="row actions">
        <button
          className="button small"
          data-tone="danger"
          aria-pressed={mark === "malicious"}
          onClick={() => workbench.toggleMark(id, "malicious")}
        >
          <ShieldAlert /> Malicious
        </button>
        <button
          className="button small"
          data-tone="good"
          aria-pressed={mark === "benign"}
          onClick={() => workbench.toggleMark(id, "benign")}
        >
          <ShieldCheck /> Benign
        </button>
        <span className="grow" />
        {isReal && !isStart && !workbench.frozen && !workbench.isIncident && (
          <>
            <IconButton
              icon={Route}
              label="Show its path to the start"
              className="small"
              onClick={() => showPath(workbench, `id:${id}`)}
            />
            <IconButton
              icon={FunnelX}
              label="Leave out all that are like it"
              className="small"
              onClick={() =>
                ask({ exclude: [...workbench.question.exclude, patternFor(node)], hide: [...workbench.edits.hide, id] })
              }
            />
          </>
        )}
        <IconButton
          icon={FoldVertical}
          label="Fold what lies behind it"
          shortcut="Z"
          className="small"
          aria-pressed={workbench.graph.folded.has(id)}
          onClick={() => workbench.toggleFold(id)}
        />
        {!isStart && (
          <IconButton icon={EyeOff} label="Hide" shortcut="H" className="small" onClick={() => workbench.hide(id)} />
        )}
      </div>
    </>
  );
}
