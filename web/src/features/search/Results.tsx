import { useInfiniteQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { Link } from "wouter";
import { http, PAGED } from "@/api/client";
import type { NodeView } from "@/api/schema";
import { NodeBadges } from "@/features/nodes/NodeBadges";
import { NodeName } from "@/features/nodes/NodeName";
import { traceLink } from "@/features/trace/params";
import { Empty, Loaded } from "@/ui/states";
import { LoadMore, Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { PrevalenceTable } from "./Prevalence";
import { isSelector } from "./selectors";

export function NodeRows({ label, nodes }: { label: string; nodes: NodeView[] }) {
  return (
    <Table label={label} stacks columns={["Match", "Host", "Last seen", "Trace"]}>
      {nodes.map((node) => (
        <tr key={node.id}>
          <td className="main">
            <div className="row">
              <NodeName node={node} />
              <NodeBadges node={node} />
              {node.pid != null && <span className="muted small nowrap">pid {node.pid}</span>}
            </div>
          </td>
          <td className="nowrap">
            <Text>{node.host}</Text>
          </td>
          <td className="muted">{node.last_seen && <Time value={node.last_seen} />}</td>
          <td>
            <div className="row">
              <Link className="button small" href={traceLink({ select: `id:${node.id}` })}>
                Backward
              </Link>
              <Link className="button small" href={traceLink({ select: `id:${node.id}`, direction: "forward" })}>
                Forward
              </Link>
            </div>
          </td>
        </tr>
      ))}
    </Table>
  );
}

function RanOutOfTime() {
  return (
    <p className="notice" data-tone="warning">
      The search ran out of time, so more may match. Type more of the name, or use a selector.
    </p>
  );
}

function TraceAll({ select }: { select: string }) {
  return (
    <div className="row end">
      <Link className="button small" href={traceLink({ select, starts: "every" })}>
        Backward from all
      </Link>
      <Link className="button small" href={traceLink({ select, starts: "every", direction: "forward" })}>
        Forward from all
      </Link>
    </div>
  );
}

const MOST = 200;

/** A selector matches exactly. Any other text matches a part of a path, command line or address. */
async function fetchPage(q: string, cursor: string | null | undefined, signal: AbortSignal) {
  const { data } = isSelector(q)
    ? await http.GET("/api/v1/nodes", { params: { query: { select: q, cursor } }, signal })
    : await http.GET("/api/v1/search", { params: { query: { q, limit: MOST } }, signal });
  return data!;
}

export function Results({ q }: { q: string }) {
  const query = useInfiniteQuery({
    ...PAGED,
    queryKey: ["search", q],
    queryFn: ({ pageParam, signal }) => fetchPage(q, pageParam, signal),
  });
  return (
    <Loaded query={query}>
      {({ pages }) => {
        const nodes = pages.flatMap((page) => page.nodes);
        const isPartial = pages.some((page) => page.partial);
        if (isPartial && !nodes.length) return <RanOutOfTime />;
        return nodes.length ? (
          <>
            {isSelector(q) && <PrevalenceTable select={q} />}
            {isSelector(q) && nodes.length > 1 && <TraceAll select={q} />}
            {isPartial && <RanOutOfTime />}
            <NodeRows label="Matches" nodes={nodes} />
            <LoadMore query={query} />
            {!isSelector(q) && nodes.length === MOST && (
              <p className="muted">
                These are the {MOST} that were active last. Type more of the name, or use a selector to list them all.
              </p>
            )}
          </>
        ) : (
          <Empty icon={SearchX} title="Nothing matches">
            <p>
              No host has recorded <Text className="mono">{q}</Text>. Try a part of the name, or check{" "}
              <Link href="/hosts">which hosts and times were recorded</Link>.
            </p>
          </Empty>
        );
      }}
    </Loaded>
  );
}
