import { Download } from "lucide-react";
import { useLocation } from "wouter";
import { http } from "@/api/client";
import type { CaseView } from "@/api/schema";
import { useMayChange } from "@/features/session/session";
import { plural, visible } from "@/lib/text";
import { DeleteButton } from "@/ui/DeleteButton";
import { DialogButton } from "@/ui/DialogButton";
import { Breadcrumb, WindowTitle } from "@/ui/Page";
import { Loaded } from "@/ui/states";
import { Text } from "@/ui/Text";
import { changeCase, draftId, useCase } from "./requests";
import { CaseAlerts } from "./CaseAlerts";
import "./cases.css";
import { Editable } from "./Editable";
import { EvidenceList } from "./EvidenceList";
import { ExportDialog } from "./ExportDialog";
import { Notes } from "./Notes";
import { CaseStatus } from "./CaseStatus";
import { WriteUp } from "./WriteUp";

function DeleteCase({ record: { id, created_by, notes, evidence } }: { record: CaseView }) {
  const [, navigate] = useLocation();
  const mayChange = useMayChange();
  if (![created_by, ...[...notes, ...evidence].map((part) => part.author)].every(mayChange)) return null;
  const send = async () => {
    await http.DELETE("/api/v1/cases/{case_id}", { params: { path: { case_id: id } } });
    navigate("/cases");
  };
  return (
    <DeleteButton action="Delete the case" send={send}>
      Its write-up, {plural(notes.length, "note")} and {plural(evidence.length, "piece")} of evidence will be gone for
      good. Its alerts stay in the queue.
    </DeleteButton>
  );
}

export function CasePage({ params }: { params: { id: string } }) {
  const query = useCase(Number(params.id));
  return (
    <div className="page">
      <Breadcrumb href="/cases">Cases</Breadcrumb>
      <Loaded query={query}>
        {(record) => (
          <>
            <div className="row top">
              <WindowTitle>{visible(record.title)}</WindowTitle>
              <Editable
                label="Title"
                id={draftId(record, "title")}
                oneLine
                value={record.title}
                version={record.version}
                save={(title, version) => changeCase(record.id, { version, title })}
              >
                <h1>
                  <span className="muted">Case {record.id}</span> <Text>{record.title}</Text>
                </h1>
              </Editable>
              <DeleteCase record={record} />
              <DialogButton
                className="button primary"
                opens={(close) => <ExportDialog record={record} onClose={close} />}
              >
                <Download /> Export
              </DialogButton>
            </div>
            <div className="columns">
              <div className="stack">
                <WriteUp record={record} />
                <EvidenceList record={record} />
                <Notes record={record} timed />
                <Notes record={record} timed={false} />
              </div>
              <div className="stack">
                <CaseStatus record={record} />
                <CaseAlerts record={record} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </div>
  );
}
