import { useEffect } from "react";
import { Link } from "wouter";
import { api, http, queries } from "@/api/client";
import type { ImportStatus, ImportView } from "@/api/schema";
import { useQuickChange } from "@/api/useChange";
import { IncidentTable } from "@/features/incidents/IncidentTable";
import { useCan } from "@/features/session/session";
import { label, plural } from "@/lib/text";
import { Facts } from "@/ui/Facts";
import { ErrorNotice, Loaded } from "@/ui/states";
import { Prose } from "@/ui/Text";
import { Time } from "@/ui/Time";

const IMPORT = "/api/v1/imports/{dataset}";
const POLL_MS = 500;

export function Progress({
  phase,
  fraction,
  cancel,
}: {
  phase: string;
  fraction?: number | null;
  cancel?: () => void;
}) {
  return (
    <div className="row">
      <label className="grow">
        {label(phase)}…
        <progress value={fraction ?? undefined} />
      </label>
      {cancel && (
        <button className="button" onClick={cancel}>
          Cancel the import
        </button>
      )}
    </div>
  );
}

function list(items: string[]) {
  return items.length > 0 && <Prose>{items.join("\n")}</Prose>;
}

function Summary({ report }: { report: ImportView }) {
  const { formats, hosts, files, earlier_files, lines, events, flows, alerts, lost, rejected, first, last } = report;
  const read = [plural(files, "file"), lines && plural(lines, "line"), plural(events, "event"), plural(flows, "flow")];
  return (
    <Facts
      facts={{
        Read: read.filter(Boolean).join(", "),
        "Read again": earlier_files > 0 && `${plural(earlier_files, "file")} of earlier imports`,
        Alerts: alerts > 0 && `${plural(alerts, "alert")}, now in the queue`,
        Formats: formats.join(", "),
        Hosts: hosts.join(", "),
        From: first && <Time value={first} />,
        Until: last && <Time value={last} />,
        Lost: lost > 0 && `${plural(lost, "event")}, before they were logged`,
        Refused: rejected > 0 && rejected.toLocaleString("en-US"),
        Skipped:
          report.skipped.length > 0 &&
          report.skipped.map(({ count, reason, examples }) => (
            <div key={reason}>
              <Prose>{`${count.toLocaleString("en-US")} × ${reason}`}</Prose>
              <span className="mono muted">{list(examples)}</span>
            </div>
          )),
        "Cannot show": list(report.blind),
        Warnings: list(report.warnings),
      }}
    />
  );
}

/** Shows the gravest open incidents of the hosts and the span that an import covers. */
function Found({ report: { first, last, hosts } }: { report: ImportView }) {
  const query = { since: first, until: last, host: hosts.length === 1 ? hosts[0] : undefined, limit: 3 };
  const { data } = api.useQuery("get", "/api/v1/incidents", { params: { query } });
  const incidents = data?.incidents.filter((incident) => incident.hosts.some((host) => hosts.includes(host)));
  return incidents && <IncidentTable incidents={incidents} empty="It holds no open incident." />;
}

const ENDINGS: Partial<Record<ImportStatus["state"], string>> = {
  cancelled: "The import was cancelled, and nothing of it remains.",
  incomplete: "This import was cut off, so traces may lack its events. Import the files again.",
};

/** Follows an import while it runs, and then shows its report. A click on any link in it calls `onLeave`. */
export function ImportReport({ dataset, onLeave }: { dataset: string; onLeave: () => void }) {
  const params = { path: { dataset } };
  const change = useQuickChange();
  const canCancel = useCan("analyst");
  const query = api.useQuery(
    "get",
    IMPORT,
    { params },
    { gcTime: 0, refetchInterval: ({ state }) => state.data?.state === "running" && POLL_MS },
  );
  const hasEnded = query.data !== undefined && query.data.state !== "running";
  useEffect(() => {
    if (hasEnded) void queries.invalidateQueries({ predicate: ({ queryKey }) => queryKey[1] !== IMPORT });
  }, [hasEnded]);
  return (
    <Loaded query={query}>
      {({ state, phase, fraction, report, error }) =>
        state === "running" ? (
          <>
            <Progress
              phase={phase ?? "waiting"}
              fraction={fraction}
              cancel={canCancel ? () => change(() => http.DELETE(IMPORT, { params })) : undefined}
            />
            <p className="muted small">It goes on if you close this. Its report is under Imports on the Hosts page.</p>
          </>
        ) : (
          <div className="stack" onClick={({ target }) => (target as Element).closest("a") && onLeave()}>
            <ErrorNotice error={error ?? ENDINGS[state]} />
            {report && <Summary report={report} />}
            {report && <Found report={report} />}
            <div className="row end">
              <Link className="button" href="/">
                Go to the overview
              </Link>
              <button className="button primary" autoFocus onClick={onLeave}>
                Done
              </button>
            </div>
          </div>
        )
      }
    </Loaded>
  );
}
