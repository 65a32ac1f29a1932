import { Handle, Position, type Node, type NodeProps } from "@xyflow/react";
import { memo } from "react";
import type { NodeView } from "@/api/schema";
import { CODE } from "@/features/nodes/CodeBadge";
import { summary } from "@/features/nodes/describe";
import { laneTone, NodeIcon, toneOf } from "@/features/nodes/NodeIcon";
import type { Mark } from "@/features/trace/params";
import { visible } from "@/lib/text";
import { Text } from "@/ui/Text";

export type CardNode = Node<{
  node: NodeView;
  /** The word that flags it as a start, if it is one. */
  start: string | undefined;
  /** Its rank among the entry points, from 1; 0 if it is not one. */
  entryRank: number;
  mark: Mark | undefined;
  folded: number | undefined;
  /** How many of its neighbours the view leaves out. */
  beyond: number;
  /** Its host's lane, if the graph spans hosts. */
  lane: number | undefined;
}>;

export const Card = memo(function Card({ data, selected }: NodeProps<CardNode>) {
  const { node, start, entryRank, mark, folded, beyond, lane } = data;
  // A group's name already holds its count, and needs both lines.
  const terse = node.kind === "group" && !node.period_seconds;
  return (
    <button
      className="graph-card"
      aria-pressed={Boolean(selected)}
      title={visible(`${node.name}: ${summary(node)}`)}
      data-testid="node"
      data-id={node.id}
      data-kind={node.kind}
      data-host={visible(node.host)}
      data-tone={toneOf(node)}
      data-mark={mark}
      data-terse={terse || undefined}
      data-start={Boolean(start) || undefined}
      data-blind={node.blind_spot || undefined}
    >
      <span className="glyph">
        <NodeIcon node={node} />
        <span className="screen-reader">{node.kind}</span>
      </span>
      <span className="lines">
        <span className="row">
          <Text className={node.deleted ? "clip name deleted" : "clip name"}>{node.name}</Text>
          {node.pid != null && <span className="pid">{node.pid}</span>}
        </span>
        {!terse && <Text className="clip summary">{summary(node)}</Text>}
      </span>
      <span className="flags">
        {start && <span data-tone="accent">{start}</span>}
        {entryRank > 0 && <span data-tone="warning">Entry {entryRank}</span>}
        {mark && <span data-tone={mark === "malicious" ? "danger" : "good"}>{mark}</span>}
        {node.code && node.code !== "known" && <span data-tone={CODE[node.code].tone}>{CODE[node.code].words}</span>}
        {folded !== undefined && <span data-tone="neutral">+{folded} folded</span>}
      </span>
      {beyond > 0 && (
        <span className="beyond" title="Add the neighbours that the view leaves out">
          +{beyond}
        </span>
      )}
      {lane !== undefined && (
        <span className="clip host" data-tone={laneTone(lane)}>
          <Text>{node.host}</Text>
        </span>
      )}
      {/* React Flow draws no line without these, though ours bring their own geometry. */}
      <Handle type="target" position={Position.Top} />
      <Handle type="source" position={Position.Bottom} />
    </button>
  );
});
