import { FolderOpen } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Link, Redirect, useLocation } from "wouter";
import { api, http, SLOWLY_LIVE } from "@/api/client";
import type { IncidentView, TraceView } from "@/api/schema";
import { useQuickChange, useSubmit } from "@/api/useChange";
import { Severity } from "@/features/alerts/badges";
import { warmUp } from "@/features/canvas/engine";
import { SaveView } from "@/features/cases/SaveView";
import { OwnerSelect } from "@/features/session/OwnerSelect";
import { useCan } from "@/features/session/session";
import { BOTH_WAYS, UNASKED, useWorkbench, type Workbench } from "@/features/trace/useWorkbench";
import { WorkbenchView } from "@/features/trace/WorkbenchView";
import { visible } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Breadcrumb, WindowTitle } from "@/ui/Page";
import { Select } from "@/ui/Select";
import { ErrorNotice, Loading, Unavailable } from "@/ui/states";
import { Text } from "@/ui/Text";
import { toastError } from "@/ui/toast";
import { Account } from "./Account";
import { CloseIncident } from "./CloseIncident";
import "./incidents.css";
import { changeIncident } from "./requests";

/** Returns the incident's graph as a trace that starts from the nodes at which something was detected. */
function asTrace({ graph, detections, ...incident }: IncidentView): TraceView {
  const drawn = new Set(graph.nodes.map((node) => node.id));
  const starts = detections.map(({ node }) => node.id).filter((id) => drawn.has(id));
  const start = starts[0] ?? graph.nodes[0]?.id ?? "";
  return { ...incident, ...graph, omitted: graph.omitted ?? [], start, starts, direction: BOTH_WAYS, other_matches: 0 };
}

/** Goes to the incident's case. For an analyst the server opens one if there is none, or if it was deleted. */
function CaseButton({ incident }: { incident: IncidentView }) {
  const [, navigate] = useLocation();
  const { submit, isPending } = useSubmit();
  const canOpen = useCan("analyst");
  const open = async () => {
    const params = { path: { incident_id: incident.id } };
    navigate(`/cases/${(await http.POST("/api/v1/incidents/{incident_id}/case", { params })).data!.id}`);
  };
  const words = (
    <>
      <FolderOpen /> {incident.case ? `Case ${incident.case}` : "Open a case"}
    </>
  );
  if (!canOpen)
    return (
      incident.case && (
        <Link className="button primary" href={`/cases/${incident.case}`}>
          {words}
        </Link>
      )
    );
  return (
    <button className="button primary" disabled={isPending} onClick={() => submit(() => open().catch(toastError))}>
      {words}
    </button>
  );
}

function IncidentBar({ incident, workbench }: { incident: IncidentView; workbench: Workbench }) {
  const { id, title, severity, status, owner, reopened } = incident;
  const change = useQuickChange();
  const [closing, setClosing] = useState(false);
  return (
    <div className="workbench-bar incident-bar">
      <WindowTitle>{visible(title)}</WindowTitle>
      <Breadcrumb href="/incidents">Incidents</Breadcrumb>
      <Severity level={severity} />
      <h1 className="grow">
        <Text>{title}</Text>
      </h1>
      {reopened && <Badge tone="warning">Reopened</Badge>}
      <Select
        aria-label="Status"
        disabled={!useCan("analyst")}
        options={["new", "investigating", "closed"]}
        value={status}
        onChange={(status) => (status === "closed" ? setClosing(true) : change(() => changeIncident(id, { status })))}
      />
      <OwnerSelect owner={owner} onChange={(owner) => change(() => changeIncident(id, { owner }))} />
      <SaveView workbench={workbench} title={title} />
      <CaseButton incident={incident} />
      {closing && <CloseIncident id={id} onClose={() => setClosing(false)} />}
    </div>
  );
}

function Incident({ incident }: { incident: IncidentView }) {
  const trace = useMemo(() => asTrace(incident), [incident]);
  const question = useMemo(() => ({ ...UNASKED, select: `incident:${incident.id}` }), [incident.id]);
  const workbench = useWorkbench(trace, question);
  return (
    <>
      <IncidentBar incident={incident} workbench={workbench} />
      <WorkbenchView workbench={workbench} account={<Account incident={incident} workbench={workbench} />} />
    </>
  );
}

export function IncidentPage({ params: { id } }: { params: { id: string } }) {
  const { data, error, refetch } = api.useQuery(
    "get",
    "/api/v1/incidents/{incident_id}",
    { params: { path: { incident_id: id } } },
    SLOWLY_LIVE,
  );
  useEffect(warmUp, []);
  if (!data) return error ? <Unavailable error={error} retry={refetch} /> : <Loading />;
  // An incident that has merged into an older one answers as that one.
  if (data.id !== id) return <Redirect to={`/incidents/${data.id}`} replace />;
  return (
    <>
      <ErrorNotice error={error} />
      <Incident incident={data} />
    </>
  );
}
