import { Download, FolderPlus } from "lucide-react";
import { http } from "@/api/client";
import type { SnapshotInput } from "@/api/schema";
import { useCan } from "@/features/session/session";
import { traceParams } from "@/features/trace/question";
import type { Workbench } from "@/features/trace/useWorkbench";
import { download } from "@/lib/download";
import { Dialog } from "@/ui/Dialog";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { Select } from "@/ui/Select";
import { Loading } from "@/ui/states";
import { toast } from "@/ui/toast";
import { CaseChoice, useActiveCases } from "./CaseChoice";
import { FORMATS, type Format } from "./ExportDialog";
import { useOpenCase } from "./requests";

/** Returns the current view in the form that the server freezes and exports. */
function snapshotOf({ question, whole, graph, marks }: Workbench): SnapshotInput {
  const { path, query } = traceParams(question);
  return {
    query: { ...path, ...query, select: question.select ?? "" },
    added: [...graph.nodes.keys()],
    hidden: [...whole.nodes.keys()].filter((id) => !graph.nodes.has(id)),
    marks: Object.fromEntries([...marks].filter(([id]) => graph.nodes.has(id))),
    link: location.pathname + location.search,
  };
}

interface Props {
  snapshot: SnapshotInput;
  onClose: () => void;
}

function Freeze({ snapshot, onClose }: Props) {
  const openCase = useOpenCase();
  const title = "Add this view to a case";
  // The form waits for the cases, or its choice would change under the analyst's hands.
  if (!useActiveCases().isFetched)
    return (
      <Dialog title={title} onClose={onClose}>
        <Loading />
      </Dialog>
    );
  const send = async (field: (name: string) => string) => {
    const evidence = { ...snapshot, title: field("title") };
    let case_id = Number(field("case"));
    if (case_id) await http.POST("/api/v1/cases/{case_id}/evidence", { params: { path: { case_id } }, body: evidence });
    else case_id = await openCase({ title: field("caseTitle").trim(), evidence });
    toast(`Frozen into case ${case_id}`, "good", `/cases/${case_id}`);
  };
  return (
    <FormDialog title={title} action="Freeze" send={send} onClose={onClose}>
      <p className="muted">
        The case keeps a copy of these nodes and flows, with your marks, the question and the gaps.
      </p>
      <CaseChoice preferOwn />
      <Field label="Title of the evidence">
        <input name="title" defaultValue={snapshot.title ?? ""} maxLength={300} required />
      </Field>
    </FormDialog>
  );
}

function Export({ snapshot, onClose }: Props) {
  const send = async (field: (name: string) => string) =>
    download(
      await http.POST("/api/v1/export", {
        params: { query: { format: field("format") as Format } },
        body: snapshot,
        parseAs: "blob",
      }),
    );
  return (
    <FormDialog title="Export this view" action="Download" send={send} onClose={onClose}>
      <Field label="Format" hint="Secrets in command lines are masked.">
        <Select
          name="format"
          options={FORMATS}
          defaultValue={snapshot.query.select.startsWith("incident:") ? "html" : "svg"}
        />
      </Field>
    </FormDialog>
  );
}

/** Buttons that export the current view or freeze it into a case. */
export function SaveView({ workbench, title }: { workbench: Workbench; title: string }) {
  const snapshot = () => ({ ...snapshotOf(workbench), title: title.slice(0, 300) });
  return (
    <>
      <DialogButton
        className="button quiet icon"
        aria-label="Export this view"
        title="Export this view"
        opens={(close) => <Export snapshot={snapshot()} onClose={close} />}
      >
        <Download />
      </DialogButton>
      {useCan("analyst") && (
        <DialogButton
          className={workbench.isIncident ? "button" : "button primary"}
          opens={(close) => <Freeze snapshot={snapshot()} onClose={close} />}
        >
          <FolderPlus /> Add to case
        </DialogButton>
      )}
    </>
  );
}
