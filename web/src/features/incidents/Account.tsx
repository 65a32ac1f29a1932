import { Link, useLocation } from "wouter";
import type { DetectionView, IncidentView } from "@/api/schema";
import { Severity } from "@/features/alerts/badges";
import { Group } from "@/features/findings/Finding";
import { traceLink } from "@/features/trace/params";
import type { Workbench } from "@/features/trace/useWorkbench";
import { label, plural } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Disclosure } from "@/ui/Disclosure";
import { Quoting, Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { TruncatedList } from "@/ui/TruncatedList";

function Detection({ detection, show }: { detection: DetectionView; show: (id: string) => void }) {
  const { title, severity, reason, techniques, author, count, routine, suppressed, node, rule } = detection;
  const { guess, from_command, attempted } = detection;
  return (
    <button className="item finding" title={rule} onClick={() => show(node.id)}>
      <span className="stack tight grow">
        <span className="row top">
          <Text className="strong grow">{title}</Text>
          {count > 1 && <Badge>×{count.toLocaleString("en-US")}</Badge>}
          {from_command && <Badge>{attempted ? "Attempted" : "Inferred"}</Badge>}
          {routine && <Badge>Usual here</Badge>}
          {suppressed && <Badge>Suppressed</Badge>}
          <Severity level={severity} />
        </span>
        <Text className="muted small">
          {[reason, ...techniques, author && `rule by ${author}`].filter(Boolean).join(" · ")}
        </Text>
        {guess && <Text className="muted small">{`Linked by a guess: ${guess}`}</Text>}
      </span>
    </button>
  );
}

/** Tells the incident in sentences, each of which selects the node that it rests on, and lists its detections. */
export function Account({ incident, workbench }: { incident: IncidentView; workbench: Workbench }) {
  const [, navigate] = useLocation();
  const { account, detections, closing_reason, verdict, id } = incident;
  const isDrawn = (node: string) => workbench.graph.nodes.has(node);
  const show = (node: string) =>
    isDrawn(node) ? workbench.select(node) : navigate(workbench.linkTo(node, "backward"));
  return (
    <>
      {closing_reason && (
        <Group title={verdict ? `Closed as ${verdict}` : "Closed"}>
          <p className="prose">
            <Text>{closing_reason}</Text>
          </p>
        </Group>
      )}
      <Group title="What happened">
        <ol className="account-of">
          {account.map(({ text, at, nodes }, index) => (
            <li key={index}>
              <button
                className="item finding"
                aria-current={nodes.some(workbench.isInFocus)}
                onClick={() => show(nodes.find(isDrawn) ?? nodes[0] ?? workbench.graph.start)}
              >
                <span className="mono muted">
                  <Time value={at} clockOnly />
                </span>
                <span className="grow">
                  <Quoting>{text}</Quoting>
                </span>
              </button>
            </li>
          ))}
        </ol>
        <div className="detections">
          <Disclosure
            summary={`${plural(detections.length, "detection")}: ${incident.tactics.map(label).join(", ").replaceAll("-", " ")}`}
          >
            <TruncatedList>
              {detections.map((detection, index) => (
                <Detection key={index} detection={detection} show={show} />
              ))}
            </TruncatedList>
          </Disclosure>
        </div>
        <p className="small muted">
          Dig further into <Link href={traceLink({ select: `incident:${id}` })}>its causes</Link> or{" "}
          <Link href={traceLink({ select: `incident:${id}`, direction: "forward" })}>its effects</Link>.
        </p>
      </Group>
    </>
  );
}
