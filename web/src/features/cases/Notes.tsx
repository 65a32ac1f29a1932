import { http } from "@/api/client";
import type { CaseView, NoteView } from "@/api/schema";
import { useChange } from "@/api/useChange";
import { useCan, useMayChange } from "@/features/session/session";
import { useZone } from "@/lib/preferences";
import { parseTime, timeKey } from "@/lib/time";
import { Form, TimeInput } from "@/ui/form";
import { Section } from "@/ui/Page";
import { DeleteButton } from "@/ui/DeleteButton";
import { ErrorNotice } from "@/ui/states";
import { Prose, Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { Editable } from "./Editable";

const NOTE = "/api/v1/cases/{case_id}/notes/{note_id}";

function Note({ caseId, note: { id, at, host, author, created, text, version } }: { caseId: number; note: NoteView }) {
  const params = { path: { case_id: caseId, note_id: id } };
  const own = useMayChange()(author);
  return (
    <li>
      <div className="row small">
        {at && (
          <strong>
            <Time value={at} /> <Text>{host}</Text>
          </strong>
        )}
        <Text className={at ? "muted" : "strong"}>{at ? `added by ${author}` : author}</Text>
        {!at && (
          <span className="muted">
            <Time value={created} />
          </span>
        )}
      </div>
      <div className="row top">
        <Editable
          label="Note"
          readOnly={!own}
          value={text}
          version={version}
          save={(text, version) => http.PUT(NOTE, { params, body: { text, version, at, host } })}
        >
          <Prose>{text}</Prose>
        </Editable>
        {own && (
          <DeleteButton action="Delete the note" send={() => http.DELETE(NOTE, { params })}>
            Its text will be gone for good.
          </DeleteButton>
        )}
      </div>
    </li>
  );
}

function NewNote({ caseId, timed }: { caseId: number; timed: boolean }) {
  const change = useChange();
  const [zone] = useZone();
  const add = (field: (name: string) => string, form: HTMLFormElement) => {
    const body = { text: field("text"), at: parseTime(field("at"), zone), host: field("host").trim() || null };
    change.mutate(() =>
      http
        .POST("/api/v1/cases/{case_id}/notes", { params: { path: { case_id: caseId } }, body })
        .then(() => form.reset()),
    );
  };
  return (
    <>
      <Form className="row top new-note" onSubmit={add}>
        {timed ? (
          <>
            <TimeInput name="at" aria-label="When" required />
            <input name="host" aria-label="Where" placeholder="Host" />
            <input
              name="text"
              className="grow"
              aria-label="What happened"
              placeholder="What happened, such as a VPN login"
              required
            />
          </>
        ) : (
          <textarea name="text" className="grow" aria-label="New note" placeholder="Write a note" required />
        )}
        <button className="button" disabled={change.isPending}>
          Add {timed ? "entry" : "note"}
        </button>
      </Form>
      <ErrorNotice error={change.error} />
    </>
  );
}

/** Lists a case's notes. With `timed`, it lists those that are manual timeline entries. */
export function Notes({ record, timed }: { record: CaseView; timed: boolean }) {
  const key = (note: NoteView) => timeKey(note.at ?? note.created);
  const notes = record.notes.filter((note) => Boolean(note.at) === timed).sort((a, b) => key(a).localeCompare(key(b)));
  return (
    <Section title={timed ? "Timeline entries" : "Notes"} className="card padded">
      {notes.length > 0 && (
        <ol className="entries">
          {notes.map((note) => (
            <Note key={note.id} caseId={record.id} note={note} />
          ))}
        </ol>
      )}
      {useCan("analyst") ? (
        <NewNote caseId={record.id} timed={timed} />
      ) : (
        !notes.length && <p className="muted">None yet.</p>
      )}
    </Section>
  );
}
