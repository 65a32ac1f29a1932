import { useQuery } from "@tanstack/react-query";
import { Plus, TriangleAlert } from "lucide-react";
import type { NodeView } from "@/api/schema";
import { hasLogin } from "@/features/nodes/describe";
import { NodeName } from "@/features/nodes/NodeName";
import type { Workbench } from "@/features/trace/useWorkbench";
import { Disclosure } from "@/ui/Disclosure";
import { ErrorNotice } from "@/ui/states";
import { pageQuery } from "./additions";
import { Candidates } from "./Candidates";
import { caveatsOf, programsOf } from "./ancestry";

/** Shows a process's ancestors and the other commands of its login session. */
export function Lineage({ workbench, node }: { workbench: Workbench; node: NodeView }) {
  const ancestry = { ask: "ancestry", of: node.id } as const;
  const { data, error } = useQuery(pageQuery(ancestry, workbench.question));
  const line = data?.nodes ?? [];
  const shown = (one: NodeView) => workbench.graph.nodes.has(one.id);
  const addAll = () =>
    workbench.add(
      ancestry,
      line.map((one) => one.id),
    );
  return (
    <section className="block snug" aria-label="Ancestry">
      <h3 className="eyebrow">Ancestry</h3>
      <ErrorNotice error={error} />
      <ol className="bleed">
        {programsOf(line).map((one) => (
          <li key={one.id}>
            <button
              className="item small"
              aria-current={one.id === node.id}
              title={shown(one) ? "Select" : "Add the ancestry to the graph"}
              onClick={() => (shown(one) ? workbench.select(one.id) : addAll())}
            >
              <NodeName node={one} />
              <span className="muted">{one.pid}</span>
              {!shown(one) && <Plus className="link" />}
            </button>
          </li>
        ))}
      </ol>
      {caveatsOf(line).map((caveat) => (
        <p key={caveat} className="notice small" data-tone="warning">
          <TriangleAlert /> {caveat}
        </p>
      ))}
      {hasLogin(node) && (
        <Disclosure summary={`Commands of login session ${node.session}`}>
          <Candidates workbench={workbench} page={{ ask: "commands", of: node.id }} />
        </Disclosure>
      )}
    </section>
  );
}
