import { ArrowDown, ArrowUp } from "lucide-react";
import { useMemo } from "react";
import type { NodeView } from "@/api/schema";
import { kindOf, summary } from "@/features/nodes/describe";
import { NodeName } from "@/features/nodes/NodeName";
import { firstFlows } from "@/features/trace/graph";
import { MarkBadge } from "@/features/nodes/NodeBadges";
import type { Workbench } from "@/features/trace/useWorkbench";
import { choice, flag, text } from "@/lib/params";
import { plural, visible } from "@/lib/text";
import { timeKey } from "@/lib/time";
import { useUrlState } from "@/lib/useUrlState";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { VirtualList } from "@/ui/VirtualList";
import "./table.css";

const TABLE = {
  filter: text,
  kind: choice("any", "process", "file", "socket"),
  sort: choice("time", "name", "host"),
  reverse: flag,
};
const COLUMNS = [
  ["name", "Node"],
  ["host", "Host"],
  ["time", "First flow"],
] as const;

function matches(node: NodeView, filter: string): boolean {
  const texts = [node.name, summary(node), node.host, node.user, node.pid, ...(node.paths ?? [])];
  return visible(texts.join(" ")).toLowerCase().includes(filter.toLowerCase());
}

export function NodeTable({ workbench }: { workbench: Workbench }) {
  const [{ filter = "", kind, sort, reverse }, set] = useUrlState(TABLE);
  const rows = useMemo(() => {
    const times = firstFlows(workbench.graph);
    return [...workbench.graph.nodes.values()]
      .filter((node) => (kind === "any" || kindOf(node) === kind) && matches(node, filter))
      .map((node) => {
        const time = times.get(node.id);
        return { node, time, key: sort === "time" ? (time ? timeKey(time) : "") : node[sort] };
      })
      .sort((a, b) => a.key.localeCompare(b.key) * (reverse ? -1 : 1));
  }, [workbench.graph, filter, kind, sort, reverse]);
  return (
    <>
      <div className="row table-tools">
        <input
          className="grow"
          type="search"
          aria-label="Filter the table"
          placeholder="Filter"
          value={filter}
          onChange={({ target }) => set({ filter: target.value })}
        />
        <select aria-label="Kind" value={kind} onChange={({ target }) => set({ kind: target.value as typeof kind })}>
          <option value="any">Every kind</option>
          <option value="process">Processes</option>
          <option value="file">Files</option>
          <option value="socket">Sockets</option>
        </select>
        <span className="muted small nowrap">{plural(rows.length, "row")}</span>
      </div>
      <div className="node-row heading">
        {COLUMNS.map(([column, name]) => (
          <button
            key={column}
            className="row"
            title={`Sort by ${column}`}
            aria-pressed={column === sort}
            onClick={() => set({ sort: column, reverse: column === sort && !reverse })}
          >
            {name}
            {column === sort && (reverse ? <ArrowDown /> : <ArrowUp />)}
          </button>
        ))}
      </div>
      <VirtualList label="Nodes" items={rows} isCurrent={({ node }) => workbench.isInFocus(node.id)}>
        {({ node, time }) => (
          <button
            className="item node-row"
            aria-current={workbench.isInFocus(node.id)}
            onClick={() => workbench.select(node.id)}
          >
            <span className="row">
              <NodeName node={node} />
              <MarkBadge mark={workbench.marks.get(node.id)} />
            </span>
            <Text className="clip muted">{node.host}</Text>
            <span className="mono muted">{time && <Time value={time} clockOnly />}</span>
          </button>
        )}
      </VirtualList>
    </>
  );
}
