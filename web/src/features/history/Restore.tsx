/** Lets a trace go on past the end of retention, by restoring hours from the archive. */
import { useState } from "react";
import { api, http, queries } from "@/api/client";
import type { RestoreStatus } from "@/api/schema";
import { useQuickChange, useSubmit } from "@/api/useChange";
import { useCan } from "@/features/session/session";
import type { Question } from "@/features/trace/params";
import { traceParams } from "@/features/trace/question";
import { plural } from "@/lib/text";
import { Dialog } from "@/ui/Dialog";
import { DialogButton } from "@/ui/DialogButton";
import { ErrorNotice, Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Prose, Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

const RESTORE = "/api/v1/restores/{restore_id}";
const POLL_MS = 500;

const PHASES = {
  indexing: "Reading the archive's index",
  tracing: "Tracing",
  searching: "Finding the hours that the trace needs",
  loading: "Loading them",
};

function outcomeOf({ state, hours = [], hours_left, hours_passed_over, error }: RestoreStatus): string {
  if (state === "failed") return `The restore failed: ${error}`;
  const loaded = hours.length ? `Restored ${plural(hours.length, "hour")}.` : "Nothing was restored.";
  if (state === "cancelled") return `${loaded} The restore was cancelled.`;
  return [
    loaded,
    hours_left
      ? `The trace needs at least ${plural(hours_left, "more hour")}; go on again to load those.`
      : "The archive holds nothing more that this trace needs.",
    hours_passed_over &&
      `Nodes that are always busy have flows in ${plural(hours_passed_over, "other hour")}, which the exact trace would load.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function RestoreProgress({ id, onClose }: { id: string; onClose: () => void }) {
  const params = { path: { restore_id: id } };
  const change = useQuickChange();
  const query = api.useQuery(
    "get",
    RESTORE,
    { params },
    { refetchInterval: ({ state }) => (state.data?.state ?? "running") === "running" && POLL_MS },
  );
  return (
    <Loaded query={query}>
      {(status) => (
        <>
          {status.state === "running" ? (
            <div className="row">
              <label className="grow">
                {PHASES[status.phase ?? "indexing"]}…
                <progress value={status.fraction ?? undefined} />
              </label>
              <button className="button" onClick={() => change(() => http.DELETE(RESTORE, { params }))}>
                Stop
              </button>
            </div>
          ) : (
            <p role="status">
              <Text>{outcomeOf(status)}</Text>
            </p>
          )}
          {status.warnings?.map((warning) => (
            <Prose key={warning}>{warning}</Prose>
          ))}
          {status.hours && status.hours.length > 0 && (
            <Table label="Restored hours" columns={["Host", "Hour from"]}>
              {status.hours.map(({ host, host_id, hour }) => (
                <tr key={host_id + hour}>
                  <td>
                    <Text>{host}</Text>
                  </td>
                  <td>
                    <Time value={hour} />
                  </td>
                </tr>
              ))}
            </Table>
          )}
          {status.state !== "running" && (
            <button className="button primary" onClick={onClose}>
              Show the trace
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}

function RestoreDialog({ question, onClose }: { question: Question; onClose: () => void }) {
  const [id, setId] = useState<string>();
  const { submit, error, isPending } = useSubmit();
  const mayRestore = useCan("analyst");
  const start = async () =>
    setId((await http.POST("/api/v1/trace/{direction}/restore", { params: traceParams(question) })).data!.id);
  const close = () => {
    if (id) void queries.invalidateQueries();
    onClose();
  };
  return (
    <Dialog title="Restore from the archive" onClose={close}>
      {id ? (
        <RestoreProgress id={id} onClose={close} />
      ) : (
        <>
          <p>
            Older events have left the graph. A restore loads the hosts and hours that this trace needs, for everyone,
            and retention removes them again later. {!mayRestore && "It takes an analyst."}
          </p>
          <ErrorNotice error={error} />
          <button className="button primary" disabled={isPending || !mayRestore} onClick={() => submit(start)}>
            Restore
          </button>
        </>
      )}
    </Dialog>
  );
}

export function RestoreButton({ question, children }: { question: Question; children: string }) {
  return (
    <DialogButton className="button nowrap" opens={(close) => <RestoreDialog question={question} onClose={close} />}>
      {children}
    </DialogButton>
  );
}

/** Offers the archive for a selector that matches nothing in the graph. */
export function LookInArchive({ question }: { question: Question }) {
  const { data } = api.useQuery("get", "/api/v1/archive");
  return data?.available && <RestoreButton question={question}>Look in the archive</RestoreButton>;
}
