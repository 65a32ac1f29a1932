import { http } from "@/api/client";
import type { CaseView, NoteView } from "@/api/schema";
import { useSubmit } from "@/api/useChange";
import { useCan, useMayChange } from "@/features/session/session";
import { useZone } from "@/lib/preferences";
import { parseTime, timeKey } from "@/lib/time";
import { Form, TimeInput } from "@/ui/form";
import { Section } from "@/ui/Page";
import { DeleteButton } from "@/ui/DeleteButton";
import { ErrorNotice } from "@/ui/states";
import { Prose, Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { useFormDraft } from "@/ui/useFormDraft";
import { Editable } from "./Editable";
import { draftId, showCase } from "./requests";

const NOTE = "/api/v1/cases/{case_id}/notes/{note_id}";

function Note({
  record,
  note: { id, at, host, author, created, text, version },
}: {
  record: CaseView;
  note: NoteView;
}) {
  const params = { path: { case_id: record.id, note_id: id } };
  const save = async (text: string, version: number) => {
    showCase(await http.PUT(NOTE, { params, body: { text, version, at, host } }));
    return version + 1;
  };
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
          id={draftId(record, `note ${id}`)}
          save={save}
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

function NewNote({ record, timed }: { record: CaseView; timed: boolean }) {
  const { submit, error, isPending } = useSubmit();
  const draft = useFormDraft(draftId(record, timed ? "new entry" : "new note"));
  const [zone] = useZone();
  const add = (field: (name: string) => string, form: HTMLFormElement) => {
    const body = { text: field("text"), at: parseTime(field("at"), zone), host: field("host").trim() || null };
    submit(async () => {
      showCase(await http.POST("/api/v1/cases/{case_id}/notes", { params: { path: { case_id: record.id } }, body }));
      draft.clearSent(form, field);
    });
  };
  return (
    <>
      <Form {...draft.props} className="row top new-note" onSubmit={add}>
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
        <button className="button" disabled={isPending}>
          Add {timed ? "entry" : "note"}
        </button>
      </Form>
      <ErrorNotice error={error} />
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
            <Note key={note.id} record={record} note={note} />
          ))}
        </ol>
      )}
      {useCan("analyst") ? (
        <NewNote record={record} timed={timed} />
      ) : (
        !notes.length && <p className="muted">None yet.</p>
      )}
    </Section>
  );
}
