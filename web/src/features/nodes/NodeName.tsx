import type { NodeView } from "@/api/schema";
import { Text } from "@/ui/Text";
import { summary } from "./describe";
import { NodeIcon } from "./NodeIcon";
import "./nodes.css";

/** Shows a node on one line, for lists and tables. */
export function NodeName({ node, brief }: { node: NodeView; brief?: boolean }) {
  return (
    <span className={brief ? "node-name" : "node-name grow"}>
      <NodeIcon node={node} />
      <Text className="clip name">{node.name}</Text>
      {!brief && <Text className="clip grow mono muted">{summary(node)}</Text>}
    </span>
  );
}
