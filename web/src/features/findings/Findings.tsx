import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { countOf } from "@/features/nodes/describe";
import { hostsOf, isDated } from "@/features/trace/graph";
import { QUESTION } from "@/features/trace/params";
import type { Workbench } from "@/features/trace/useWorkbench";
import { groupBy } from "@/lib/groupBy";
import { formatDuration } from "@/lib/time";
import { useUrlState } from "@/lib/useUrlState";
import { Facts } from "@/ui/Facts";
import { Time } from "@/ui/Time";
import { Finding, Group } from "./Finding";
import "./findings.css";
import { ImpactList } from "./ImpactList";
import { PathFinder } from "./PathFinder";

const FIRST_ENTRIES = 3;

function EntryPoints({ workbench }: { workbench: Workbench }) {
  const [, ask] = useUrlState(QUESTION, { undoable: true });
  const { entries, question, frozen, isIncident } = workbench;
  const listed = entries.slice(0, Math.max(FIRST_ENTRIES, question.entries ?? 0));
  if (!listed.length) return null;
  return (
    <Group title="Entry points">
      {listed.map(({ node, name, reason }, index) => (
        <Finding
          key={node}
          workbench={workbench}
          id={node}
          name={name}
          rank={index + 1}
          reason={reason}
          bring={() => ask({ entries: index + 1 })}
        />
      ))}
      {!frozen && !isIncident && entries.length > listed.length && (
        <button className="button small quiet next-entry" onClick={() => ask({ entries: listed.length + 1 })}>
          <Plus /> Add the next of {entries.length - listed.length} more
        </button>
      )}
    </Group>
  );
}

function Overview({ workbench: { graph, trace } }: { workbench: Workbench }) {
  const nodes = [...graph.nodes.values()];
  const dated = graph.edges.filter((edge) => isDated(graph, edge));
  const [first, last] = [dated[0]?.first, dated.at(-1)?.first];
  const counts = [...groupBy(nodes, (node) => node.kind)].map(([kind, alike]) => countOf(kind, alike.length));
  return (
    <Group title="In this view">
      {!trace.edges.length && (
        <p className="muted">
          No recorded flow leads {trace.direction === "backward" ? "into" : "out of"} this node within the limits that
          were set. Try the other direction, or another time.
        </p>
      )}
      <Facts
        facts={{
          Began: first && <Time value={first} />,
          Lasted: first && last && formatDuration(Date.parse(last) - Date.parse(first)),
          Hosts: hostsOf(graph).join(", "),
          Accounts: [...new Set(nodes.flatMap((node) => node.user ?? []))].join(", "),
          Holds: counts.join(", "),
        }}
      />
    </Group>
  );
}

export function Findings({ workbench, account }: { workbench: Workbench; account?: ReactNode }) {
  const marked = [...workbench.marks.keys()].filter((id) => workbench.graph.nodes.has(id));
  return (
    <>
      <EntryPoints workbench={workbench} />
      {account}
      <ImpactList workbench={workbench} />
      {marked.length > 0 && (
        <Group title="Marked">
          {marked.map((id) => (
            <Finding key={id} workbench={workbench} id={id} />
          ))}
        </Group>
      )}
      <Overview workbench={workbench} />
      {!workbench.frozen && !workbench.isIncident && <PathFinder workbench={workbench} />}
    </>
  );
}
