import type { EdgeView, NodeView } from "@/api/schema";
import { sentence } from "./describe";
import { NodeName } from "./NodeName";

/** Shows a flow on one line, such as "curl wrote run.sh". */
export function Sentence({ edge, ends: [source, target] }: { edge: EdgeView; ends: [NodeView, NodeView] }) {
  const { actor, verb, object } = sentence(edge, source, target);
  return (
    <span className="sentence">
      <NodeName node={actor} brief /> <span className="muted nowrap">{verb}</span>{" "}
      {object !== actor && <NodeName node={object} brief />}
      {edge.attempted && <span className="muted small nowrap"> (attempted)</span>}
      {edge.count > 1 && <span className="muted small"> ×{edge.count.toLocaleString("en-US")}</span>}
    </span>
  );
}
