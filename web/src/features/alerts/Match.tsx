import { Check, StepBack, StepForward } from "lucide-react";
import { Link } from "wouter";
import { http } from "@/api/client";
import type { AlertView, MatchView, NodeView } from "@/api/schema";
import { useQuickChange } from "@/api/useChange";
import { NodeBadges } from "@/features/nodes/NodeBadges";
import { NodeFacts } from "@/features/nodes/NodeFacts";
import { NodeName } from "@/features/nodes/NodeName";
import { overviewLink } from "@/features/overview/params";
import { useCan } from "@/features/session/session";
import { traceLink } from "@/features/trace/params";
import { Badge } from "@/ui/Badge";
import { Section } from "@/ui/Page";
import { Text } from "@/ui/Text";
import { StateBadge } from "./badges";

/** Tells whether it is known which node the alert is about. */
export function isSettled({ node, quality, chosen_by }: MatchView): boolean {
  return Boolean(node) && (quality !== "ambiguous" || Boolean(chosen_by));
}

function Candidate({ alert: { id, match }, node }: { alert: AlertView; node: NodeView }) {
  const change = useQuickChange();
  const canChoose = useCan("analyst") && match.quality === "ambiguous";
  const select = `id:${node.id}`;
  const { at, since } = match.times?.[node.id] ?? {};
  const choose = () =>
    http.PUT("/api/v1/alerts/{alert_id}/match", { params: { path: { alert_id: id } }, body: { node: node.id } });
  return (
    <li className="stack candidate">
      <div className="row wrap">
        <NodeName node={node} brief />
        <NodeBadges node={node} />
        <span className="grow" />
        {match.candidates?.length !== 1 && (
          <>
            <Link className="button small" href={traceLink({ select, at })}>
              <StepBack /> Backward
            </Link>
            <Link className="button small" href={traceLink({ select, at: since, direction: "forward" })}>
              <StepForward /> Forward
            </Link>
          </>
        )}
        {match.chosen_by && match.node === node.id ? (
          <Badge tone="good">
            <Check /> <Text>{`Chosen by ${match.chosen_by}`}</Text>
          </Badge>
        ) : (
          canChoose && (
            <button className="button small primary" onClick={() => change(choose)}>
              It is this one
            </button>
          )
        )}
      </div>
      <NodeFacts node={node} />
    </li>
  );
}

const NEARBY_MS = 5 * 60_000;

function WhatToTry({ alert: { host, time } }: { alert: AlertView }) {
  const [since, until] = [-NEARBY_MS, NEARBY_MS].map((shift) => new Date(Date.parse(time) + shift).toISOString());
  return (
    <>
      <h3>What to try</h3>
      <ul className="reasons">
        <li>
          See <Link href={overviewLink({ since, until })}>what all hosts did in the minutes around it</Link>, or search
          for a name or address from the sensor&apos;s record.
        </li>
        <li>
          Check on <Link href="/hosts">Hosts</Link> that this time was recorded. If it was not, drop that time&apos;s
          logs here, and the alert is looked up again.
        </li>
        {host && (
          <li>
            If <Text className="strong">{host}</Text> is recorded under another name, map it with{" "}
            <code>BACKTRAIL_HOST_ALIASES</code>.
          </li>
        )}
        <li>Compare the sensor&apos;s clock and time zone with the host&apos;s.</li>
      </ul>
    </>
  );
}

export function Match({ alert }: { alert: AlertView }) {
  const { match } = alert;
  return (
    <Section title="Match" className="card padded" actions={<StateBadge state={match.quality} />}>
      <ul className="muted reasons">
        {match.reasons.map((reason) => (
          <li key={reason}>
            <Text>{reason}</Text>
          </li>
        ))}
      </ul>
      {!match.node && <WhatToTry alert={alert} />}
      {match.node && !isSettled(match) && (
        <p className="notice" data-tone="warning">
          Trace the candidates and choose one. Its entry points and impact then appear here.
        </p>
      )}
      <ul className="stack" aria-label="Candidates">
        {match.candidates?.map((node) => (
          <Candidate key={node.id} alert={alert} node={node} />
        ))}
      </ul>
    </Section>
  );
}
