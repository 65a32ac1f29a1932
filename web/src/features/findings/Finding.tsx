import type { ReactNode } from "react";
import { NodeName } from "@/features/nodes/NodeName";
import { MarkBadge } from "@/features/nodes/NodeBadges";
import type { Workbench } from "@/features/trace/useWorkbench";
import { Text } from "@/ui/Text";

export function Group({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="findings" aria-label={title}>
      <div className="row">
        <h2 className="eyebrow grow">{title}</h2>
        {action}
      </div>
      {children}
    </section>
  );
}

interface Props {
  workbench: Workbench;
  id: string;
  name?: string;
  reason?: string;
  rank?: number;
  /** Brings the node into the graph, if it is not there. */
  bring?: () => void;
}

export function Finding({ workbench, id, name, reason, rank, bring }: Props) {
  const node = workbench.graph.nodes.get(id);
  const open = () => {
    if (!node) (workbench.whole.nodes.has(id) ? () => workbench.edit({ hide: [], fold: [] }) : bring)?.();
    if (node ?? !rank) workbench.select(id);
  };
  const reachable = workbench.whole.nodes.has(id) || !workbench.frozen;
  return (
    <button
      className="item finding"
      aria-current={node !== undefined && node === workbench.selected}
      disabled={!reachable}
      onClick={open}
    >
      {rank && (
        <span className="rank" data-absent={!node || undefined}>
          {rank}
        </span>
      )}
      <span className="grow">
        <span className="row">
          {node ? (
            <NodeName node={{ ...node, name: name ?? node.name }} brief />
          ) : (
            <Text className="clip grow">{name}</Text>
          )}
          <MarkBadge mark={workbench.marks.get(id)} />
          {!node && reachable && <span className="link small">Add</span>}
        </span>
        {reason && <Text className="muted small">{reason}</Text>}
      </span>
    </button>
  );
}
