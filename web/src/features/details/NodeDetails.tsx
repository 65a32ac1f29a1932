import type { NodeView } from "@/api/schema";
import { Candidates } from "@/features/additions/Candidates";
import { Lineage } from "@/features/additions/Lineage";
import { Neighbours } from "@/features/additions/Neighbours";
import { linkId } from "@/features/canvas/links";
import { OtherCases } from "@/features/cases/RelatedCases";
import { Escalate } from "@/features/hosts/Escalate";
import { NodeBadges } from "@/features/nodes/NodeBadges";
import { NodeFacts } from "@/features/nodes/NodeFacts";
import { NodeIcon, toneOf } from "@/features/nodes/NodeIcon";
import { Sentence } from "@/features/nodes/Sentence";
import { AcrossTheFleet } from "@/features/search/Prevalence";
import { ends, isDated } from "@/features/trace/graph";
import type { Workbench } from "@/features/trace/useWorkbench";
import { label, plural } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Disclosure } from "@/ui/Disclosure";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { Actions } from "./Actions";
import { LoadedCode } from "./LoadedCode";

interface Props {
  workbench: Workbench;
  node: NodeView;
}

const MAX_FLOWS = 12;

function Flows({ workbench, node }: Props) {
  const flows = workbench.graph.edges.filter((edge) => edge.source === node.id || edge.target === node.id);
  if (!flows.length) return null;
  return (
    <div className="block snug">
      <h3 className="eyebrow">Flows in this view</h3>
      <div className="bleed">
        {flows.slice(0, MAX_FLOWS).map((edge, index) => (
          <button key={index} className="item small" onClick={() => workbench.selectLink(linkId(edge))}>
            <Sentence edge={edge} ends={ends(workbench.graph, edge)} />
            <span className="muted">{isDated(workbench.graph, edge) && <Time value={edge.first} clockOnly />}</span>
          </button>
        ))}
      </div>
      {flows.length > MAX_FLOWS && (
        <p className="muted small">The timeline has {plural(flows.length - MAX_FLOWS, "more flow")}.</p>
      )}
    </div>
  );
}

/** Shows a node's members, ancestry and neighbours from the live graph. */
function Surroundings({ workbench, node }: Props) {
  if (node.kind === "group")
    return (
      <section className="block snug" aria-label="Members">
        <h3 className="eyebrow">Members</h3>
        <Candidates workbench={workbench} page={{ ask: "group", of: node.id }} />
      </section>
    );
  return (
    <>
      {node.kind === "process" && <Lineage workbench={workbench} node={node} />}
      <Flows workbench={workbench} node={node} />
      <Neighbours workbench={workbench} of={node.id} way="backward" />
      <Neighbours workbench={workbench} of={node.id} way="forward" />
      <AcrossTheFleet node={node} />
      {node.kind === "process" && (
        <div className="block">
          <Disclosure summary="Code that it loaded">
            <LoadedCode workbench={workbench} id={node.id} />
          </Disclosure>
        </div>
      )}
    </>
  );
}

export function NodeDetails({ workbench, node }: Props) {
  return (
    <>
      <div className="block">
        <h2 className="row">
          <NodeIcon node={node} />
          <Text>{node.name}</Text>
        </h2>
        <div className="row wrap">
          <Badge tone={toneOf(node)}>{label(node.kind)}</Badge>
          <NodeBadges node={node} />
        </div>
        {node.why && (
          <p className="small">
            <span className="muted">Why it is here:</span> <Text>{node.why}</Text>
          </p>
        )}
        <Actions workbench={workbench} node={node} />
        {node.kind === "process" && !workbench.frozen && <Escalate node={node} />}
      </div>
      <div className="block">
        <NodeFacts node={node} />
      </div>
      <OtherCases node={node} />
      {workbench.frozen ? (
        <Flows workbench={workbench} node={node} />
      ) : (
        <Surroundings workbench={workbench} node={node} />
      )}
    </>
  );
}
