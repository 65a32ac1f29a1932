import { useQuery } from "@tanstack/react-query";
import { Check, Plus } from "lucide-react";
import { useState } from "react";
import { NodeName } from "@/features/nodes/NodeName";
import type { Workbench } from "@/features/trace/useWorkbench";
import { ErrorNotice } from "@/ui/states";
import { Time } from "@/ui/Time";
import { pageQuery, type Addition } from "./additions";

/** Lists one page of nodes that can be added to the graph, with a button for the next page. */
export function Candidates({ workbench, page }: { workbench: Workbench; page: Addition }) {
  const { data, error } = useQuery(pageQuery(page, workbench.question));
  const [more, setMore] = useState(false);
  if (!data)
    return error ? (
      <ErrorNotice error={error} />
    ) : (
      <p className="muted small" role="status">
        Loading…
      </p>
    );
  const nodes = data.nodes.filter((node) => page.ask !== "hop" || node.id !== page.of);
  const absent = nodes.filter((node) => !workbench.graph.nodes.has(node.id));
  const timeOf = (id: string) => data.edges.find((edge) => edge.source === id || edge.target === id)?.first;
  return (
    <>
      <ul className="bleed">
        {nodes.map((node) => {
          const [shown, time] = [!absent.includes(node), timeOf(node.id)];
          return (
            <li key={node.id}>
              <button
                className="item small"
                title={shown ? "Select" : "Add to the graph"}
                onClick={() =>
                  shown ? workbench.select(node.id) : workbench.add({ ...page, only: node.id }, [node.id])
                }
              >
                <NodeName node={node} />
                {time && (
                  <span className="muted">
                    <Time value={time} clockOnly />
                  </span>
                )}
                {shown ? <Check className="muted" /> : <Plus className="link" />}
              </button>
            </li>
          );
        })}
      </ul>
      <div className="row">
        {absent.length > 1 && (
          <button
            className="button small"
            onClick={() =>
              workbench.add(
                page,
                absent.map((node) => node.id),
              )
            }
          >
            <Plus /> Add these {absent.length}
          </button>
        )}
        {data.next_cursor && !more && (
          <button className="button small quiet" onClick={() => setMore(true)}>
            List more
          </button>
        )}
      </div>
      {more && data.next_cursor && <Candidates workbench={workbench} page={{ ...page, cursor: data.next_cursor }} />}
    </>
  );
}
