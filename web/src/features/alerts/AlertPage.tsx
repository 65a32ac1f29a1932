import { Copy, FolderOpen, FolderPlus, StepBack, StepForward } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, LIVE } from "@/api/client";
import type { AlertView } from "@/api/schema";
import { useQuickChange } from "@/api/useChange";
import { AddAlerts } from "@/features/cases/AddAlerts";
import { Escalate } from "@/features/hosts/Escalate";
import { HostCard } from "@/features/hosts/HostCard";
import { Reveal } from "@/features/secrets/Reveal";
import { OwnerSelect } from "@/features/session/OwnerSelect";
import { useCan } from "@/features/session/session";
import { traceLink } from "@/features/trace/params";
import { label, plural, visible } from "@/lib/text";
import { copy } from "@/ui/copy";
import { Facts } from "@/ui/Facts";
import { IconButton } from "@/ui/IconButton";
import { DialogButton } from "@/ui/DialogButton";
import { Breadcrumb, Section, WindowTitle } from "@/ui/Page";
import { Select } from "@/ui/Select";
import { Loaded } from "@/ui/states";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { Severity } from "./badges";
import { CloseDialog } from "./CloseDialog";
import { Explanation } from "./Explanation";
import { isSettled, Match } from "./Match";
import { exactRecord, triage } from "./requests";

function Heading({ alert }: { alert: AlertView }) {
  const select = `alert:${alert.id}`;
  const canTriage = useCan("analyst");
  return (
    <div className="row top heading">
      <WindowTitle>{visible(alert.rule)}</WindowTitle>
      <div className="grow prose">
        <h1>
          <Text>{alert.rule}</Text>
        </h1>
        <p className="muted">
          <Text>{alert.message}</Text>
        </p>
      </div>
      {alert.case ? (
        <Link className="button" href={`/cases/${alert.case}`}>
          <FolderOpen /> Case {alert.case}
        </Link>
      ) : (
        canTriage && (
          <DialogButton opens={(close) => <AddAlerts alerts={[alert]} onClose={close} />}>
            <FolderPlus /> Add to case
          </DialogButton>
        )
      )}
      {isSettled(alert.match) && alert.match.candidates?.[0] && <Escalate node={alert.match.candidates[0]} />}
      {isSettled(alert.match) && (
        <>
          <Link className="button" href={traceLink({ select, direction: "forward" })}>
            <StepForward /> Trace forward
          </Link>
          <Link className="button primary" href={traceLink({ select })}>
            <StepBack /> Trace backward
          </Link>
        </>
      )}
    </div>
  );
}

function Triage({ alert }: { alert: AlertView }) {
  const change = useQuickChange();
  const [closing, setClosing] = useState(false);
  const storm = `/alerts?status=all&storm=${alert.storm}`;
  return (
    <Section title="Triage" className="card padded">
      <Facts
        className="controls"
        facts={{
          Status: (
            <Select
              aria-label="Status"
              disabled={!useCan("analyst")}
              options={["new", "investigating", "closed"]}
              value={alert.status}
              onChange={(status) =>
                status === "closed" ? setClosing(true) : change(() => triage([alert.id], { status }))
              }
            />
          ),
          Reason: alert.close_reason && label(alert.close_reason),
          Owner: <OwnerSelect owner={alert.owner} onChange={(owner) => change(() => triage([alert.id], { owner }))} />,
          Severity: <Severity level={alert.severity} />,
          Sensor: label(alert.sensor),
          Time: <Time value={alert.time} digits={3} />,
          Received: <Time value={alert.received} digits={3} />,
          Storm:
            alert.count > 1 ? (
              <Link href={storm}>{plural(alert.count, "alert")}</Link>
            ) : (
              alert.storm !== alert.id && <Link href={storm}>One of many</Link>
            ),
          "ATT&CK": alert.techniques.join(", "),
        }}
      />
      {closing && (
        <CloseDialog
          what={plural(alert.count, "alert")}
          send={(body) => triage([alert.id], body)}
          onClose={() => setClosing(false)}
        />
      )}
    </Section>
  );
}

export function AlertPage({ params: { id } }: { params: { id: string } }) {
  const query = api.useQuery("get", "/api/v1/alerts/{alert_id}", { params: { path: { alert_id: id } } }, LIVE);
  return (
    <div className="page">
      <Breadcrumb href="/alerts">Alerts</Breadcrumb>
      <Loaded query={query}>
        {(alert) => (
          <>
            <Heading alert={alert} />
            <div className="columns">
              <div className="stack">
                <Match alert={alert} />
                {isSettled(alert.match) && <Explanation alert={alert} />}
              </div>
              <div className="stack">
                <Triage alert={alert} />
                {alert.host && <HostCard name={alert.host} id={alert.match.candidates?.[0]?.host_id} />}
                <Section
                  title="As the sensor sent it"
                  className="card padded"
                  actions={
                    <IconButton
                      icon={Copy}
                      className="small"
                      label="Copy the record"
                      onClick={() => copy(visible(alert.raw), "the record")}
                    />
                  }
                >
                  <Reveal masked={alert.raw} fetch={() => exactRecord(id)}>
                    {(raw) => (
                      <pre className="raw" tabIndex={0}>
                        <Text>{raw}</Text>
                      </pre>
                    )}
                  </Reveal>
                </Section>
              </div>
            </div>
          </>
        )}
      </Loaded>
    </div>
  );
}
