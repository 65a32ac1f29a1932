import type { NodeView } from "@/api/schema";
import type { Mark } from "@/features/trace/params";
import { label } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { CodeBadge } from "./CodeBadge";

/** Shows a node's warnings, such as that it was deleted or is only partly recorded. */
export function NodeBadges({ node }: { node: NodeView }) {
  return (
    <>
      <CodeBadge {...node} />
      {node.deleted && <Badge tone="warning">Deleted</Badge>}
      {node.blind_spot && (
        <Badge tone="warning" title="The other end is not monitored">
          Blind spot
        </Badge>
      )}
      {node.preexisting && <Badge title="It was there before recording began">Predates recording</Badge>}
      {node.placeholder && <Badge title="Its description has not arrived">Not described yet</Badge>}
      {node.truncated && <Badge title="A path or the arguments were too long to record whole">Cut short</Badge>}
    </>
  );
}

export function MarkBadge({ mark }: { mark: Mark | undefined }) {
  return mark && <Badge tone={mark === "malicious" ? "danger" : "good"}>{label(mark)}</Badge>;
}
