import { FolderPlus } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api } from "@/api/client";
import type { AlertSummary, Triage } from "@/api/schema";
import { useQuickChange } from "@/api/useChange";
import { AddAlerts } from "@/features/cases/AddAlerts";
import { useCan, useSession } from "@/features/session/session";
import { useShortcut } from "@/features/shell/shortcuts";
import { label, plural, visible } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { DialogButton } from "@/ui/DialogButton";
import { Dialog } from "@/ui/Dialog";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { Severity, StateBadge } from "./badges";
import { CloseDialog } from "./CloseDialog";
import { queryOf, type Filters } from "./filters";
import { triage, triageAll } from "./requests";

function Cells({ alert }: { alert: AlertSummary }) {
  return (
    <>
      <td>
        <Severity level={alert.severity} />
      </td>
      <td className="main">
        <div className="row">
          <Link className="title clip" href={`/alerts/${alert.id}`} data-alert={alert.id}>
            <Text>{alert.rule}</Text>
          </Link>
          {alert.count > 1 && <Badge title="Alerts in this storm">×{alert.count.toLocaleString("en-US")}</Badge>}
          {alert.case && (
            <Link className="small nowrap" href={`/cases/${alert.case}`}>
              Case {alert.case}
            </Link>
          )}
        </div>
        <div className="clip muted small">
          <Text>{[label(alert.sensor), alert.message].filter(Boolean).join(" · ")}</Text>
        </div>
      </td>
      <td className="clip host-name">
        <Text>{alert.host}</Text>
      </td>
      <td>
        <StateBadge state={alert.match.quality} />
      </td>
      <td>
        <StateBadge state={alert.status} />
        {alert.close_reason && <div className="muted small nowrap">{label(alert.close_reason)}</div>}
      </td>
      <td className="nowrap">{alert.owner ? <Text>{alert.owner}</Text> : <span className="muted">Nobody</span>}</td>
      <td className="muted">
        <Time value={alert.last_time} />
      </td>
    </>
  );
}

function BulkActions({ alerts, done }: { alerts: AlertSummary[]; done: () => void }) {
  const { name } = useSession();
  const change = useQuickChange();
  const ids = alerts.map((alert) => alert.id);
  const send = (body: Triage) => triage(ids, body).then(done);
  return (
    <>
      <strong>{ids.length} selected</strong>
      <button className="button small" onClick={() => change(() => send({ owner: name, status: "investigating" }))}>
        Take
      </button>
      <DialogButton
        className="button small"
        opens={(close) => <CloseDialog what={plural(ids.length, "alert")} send={send} onClose={close} />}
      >
        Close
      </DialogButton>
      <DialogButton className="button small" opens={(close) => <AddAlerts alerts={alerts} onClose={close} />}>
        <FolderPlus /> Add to case
      </DialogButton>
    </>
  );
}

interface Props {
  alerts: AlertSummary[];
  total: number;
  /** Whether the search stopped counting, so that there may be more. */
  isTotalPartial: boolean;
  /** The filters that gave these alerts; absent while the answer to new ones is awaited. */
  filters?: Filters;
}

/** Counts and closes all that the filters left when the dialog opened. Alerts that come in meanwhile stay open. */
function CloseAll({ filters, onClose }: { filters: Filters; onClose: () => void }) {
  const query = api.useQuery(
    "get",
    "/api/v1/alerts",
    { params: { query: { ...queryOf(filters), limit: 1 } } },
    { gcTime: 0, staleTime: "static" },
  );
  if (!query.data)
    return (
      <Dialog title="Close all that match" onClose={onClose}>
        <Loaded query={query}>{() => null}</Loaded>
      </Dialog>
    );
  const { alerts, total } = query.data;
  const send = async (change: Triage) => alerts[0] && triageAll(filters, alerts[0].id, change);
  return <CloseDialog what={plural(total, "alert")} send={send} onClose={onClose} />;
}

export function Queue({ alerts, total, isTotalPartial, filters }: Props) {
  const [ticks, setTicks] = useState<string[]>([]);
  const canTriage = useCan("analyst");
  const ids = alerts.map((alert) => alert.id);
  const ticked = ticks.filter((id) => ids.includes(id));
  const tick = (id: string) => setTicks(ticked.includes(id) ? ticked.filter((other) => other !== id) : [...ticked, id]);

  // The keyboard cursor is the focused link, so Enter opens it and a new alert does not move it.
  const focused = () => (document.activeElement as HTMLElement | null)?.dataset.alert;
  const step = (by: number) => () =>
    document.querySelectorAll<HTMLElement>("[data-alert]")[ids.indexOf(focused() ?? "") + by]?.focus();
  useShortcut("next", step(1));
  useShortcut("previous", step(-1));
  useShortcut("tick", () => canTriage && tick(focused() ?? ""));

  const all = ticked.length === ids.length;
  return (
    <div className="stack tight">
      <div className="row wrap bulk">
        {canTriage && (
          <input
            type="checkbox"
            className="tick-all"
            aria-label="Select all"
            checked={all}
            onChange={() => setTicks(all ? [] : ids)}
          />
        )}
        {ticked.length ? (
          <BulkActions alerts={alerts.filter((alert) => ticked.includes(alert.id))} done={() => setTicks([])} />
        ) : (
          <span className="muted">
            {isTotalPartial && "At least "}
            {plural(Math.max(total, alerts.length), "alert")}, updating live
          </span>
        )}
        <span className="grow" />
        {canTriage && filters && !["closed", "all"].includes(filters.status) && (
          <DialogButton
            className="button small quiet"
            opens={(close) => <CloseAll filters={filters} onClose={close} />}
          >
            Close all that match
          </DialogButton>
        )}
      </div>
      <Table
        label="Alerts"
        stacks
        columns={[...(canTriage ? ["(Select)"] : []), "Severity", "Alert", "Host", "Match", "Status", "Owner", "Time"]}
      >
        {alerts.map((alert) => (
          <tr key={alert.id} aria-current={ticked.includes(alert.id)}>
            {canTriage && (
              <td>
                <input
                  type="checkbox"
                  aria-label={visible(`Select ${alert.rule}`)}
                  checked={ticked.includes(alert.id)}
                  onChange={() => tick(alert.id)}
                />
              </td>
            )}
            <Cells alert={alert} />
          </tr>
        ))}
      </Table>
    </div>
  );
}
