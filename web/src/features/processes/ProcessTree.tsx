import { SquareTerminal } from "lucide-react";
import { useMemo } from "react";
import { NodeName } from "@/features/nodes/NodeName";
import { MarkBadge } from "@/features/nodes/NodeBadges";
import type { Workbench } from "@/features/trace/useWorkbench";
import { Badge } from "@/ui/Badge";
import { Empty } from "@/ui/states";
import { Text } from "@/ui/Text";
import { VirtualList } from "@/ui/VirtualList";
import "./processes.css";
import { processTree } from "./tree";

const DEEPEST_INDENT = 16;

export function ProcessTree({ workbench }: { workbench: Workbench }) {
  const rows = useMemo(() => processTree(workbench.graph), [workbench.graph]);
  if (!rows.length) return <Empty icon={SquareTerminal} title="No process in this view" />;
  return (
    <VirtualList label="Process tree" items={rows} isCurrent={({ node }) => workbench.isInFocus(node.id)}>
      {({ node, depth, execed }) => (
        <button
          className="item branch"
          aria-current={workbench.isInFocus(node.id)}
          onClick={() => workbench.select(node.id)}
        >
          {depth > 0 && (
            <span
              className="elbow"
              data-execed={execed || undefined}
              style={{ marginLeft: Math.min(depth, DEEPEST_INDENT) * 12 - 5 }}
            />
          )}
          <NodeName node={node} />
          <MarkBadge mark={workbench.marks.get(node.id)} />
          {depth === 0 && (
            <Badge>
              <Text>{node.host}</Text>
            </Badge>
          )}
          <span className="muted small">{node.pid}</span>
        </button>
      )}
    </VirtualList>
  );
}
