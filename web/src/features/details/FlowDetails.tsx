import { Link } from "wouter";
import type { EdgeView } from "@/api/schema";
import { NodeName } from "@/features/nodes/NodeName";
import { Sentence } from "@/features/nodes/Sentence";
import { edgeKey, ends, isDated } from "@/features/trace/graph";
import type { Workbench } from "@/features/trace/useWorkbench";
import { plural } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Disclosure } from "@/ui/Disclosure";
import { Facts } from "@/ui/Facts";
import { Prose } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { SourceLines } from "./SourceLines";

const MAX_FLOWS = 50;

function Flow({ workbench, edge }: { workbench: Workbench; edge: EdgeView }) {
  const { first, last } = edge;
  const nodes = ends(workbench.graph, edge);
  const [source, target] = nodes;
  return (
    <div className="block">
      <h3 className="row">
        <Sentence edge={edge} ends={nodes} />
      </h3>
      {edge.likely && (
        <p className="small">
          <Badge tone="warning">Likely</Badge> The best of several possible causes.
        </p>
      )}
      {edge.inferred && (
        <p className="small">
          <Badge tone="warning">Inferred</Badge> {edge.from_command ? "Read from a command line" : "Deduced"}, not seen.
        </p>
      )}
      {edge.interval && (
        <p className="small">
          <Badge>Routine</Badge> It went on throughout this span, so a path through it may be out of order.
        </p>
      )}
      {edge.attempted && (
        <p className="small">
          <Badge tone="warning">Attempted</Badge> Nothing confirms that it succeeded.
        </p>
      )}
      {!isDated(workbench.graph, edge) && (
        <p className="muted small">The times are the whole group&apos;s, and may be those of another process.</p>
      )}
      <Facts
        facts={{
          First: <Time value={first} digits={9} />,
          Last: last === null ? "It has not ended" : last !== first && <Time value={last} digits={9} />,
          Count: edge.count > 1 && `at least ${edge.count.toLocaleString("en-US")}`,
          Thread: edge.thread,
          [edge.op === "transfer" || edge.inferred ? "Basis" : "Detail"]: edge.detail,
          Source: edge.origin,
        }}
      />
      <div className="row wrap">
        {source.kind !== "group" && (
          <Link className="button small" href={workbench.linkTo(source.id, "backward", last ?? undefined)}>
            Backward from here
          </Link>
        )}
        {target.kind !== "group" && (
          <Link className="button small" href={workbench.linkTo(target.id, "forward", first)}>
            Forward from here
          </Link>
        )}
      </div>
      {edge.origin && (
        <Disclosure summary="The original lines">
          <SourceLines origin={edge.origin} frozen={workbench.frozen?.sources} />
        </Disclosure>
      )}
      <Disclosure summary="The event as JSON">
        <pre>
          <Prose>{JSON.stringify({ ...edge, source, target }, null, 2)}</Prose>
        </pre>
      </Disclosure>
    </div>
  );
}

/** Shows every flow between two nodes. */
export function FlowDetails({ workbench, flows }: { workbench: Workbench; flows: EdgeView[] }) {
  const nodes = new Set(flows.flatMap((edge) => ends(workbench.graph, edge)));
  return (
    <>
      <div className="block">
        <h2>{plural(flows.length, "flow")}</h2>
        <div className="bleed">
          {[...nodes].map((node) => (
            <button key={node.id} className="item" onClick={() => workbench.select(node.id)}>
              <NodeName node={node} />
            </button>
          ))}
        </div>
      </div>
      {flows.slice(0, MAX_FLOWS).map((edge) => (
        <Flow key={edgeKey(edge)} workbench={workbench} edge={edge} />
      ))}
      {flows.length > MAX_FLOWS && (
        <p className="block muted">The timeline has {plural(flows.length - MAX_FLOWS, "more flow")}.</p>
      )}
    </>
  );
}
