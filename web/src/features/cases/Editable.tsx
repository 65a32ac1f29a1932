import { Pencil } from "lucide-react";
import type { ReactNode } from "react";
import { statusOf } from "@/api/problem";
import { useSubmit } from "@/api/useChange";
import { useCan } from "@/features/session/session";
import { useDraft } from "@/lib/drafts";
import { Form } from "@/ui/form";
import { IconButton } from "@/ui/IconButton";
import { ErrorNotice } from "@/ui/states";
import { Prose } from "@/ui/Text";

interface Props {
  label: string;
  /** Names the text among the drafts. */
  id: string;
  value: string;
  /** What the editor starts from while `value` is empty. */
  suggestion?: string;
  version: number;
  /** Saves the text, and returns the new version. */
  save: (text: string, version: number) => Promise<number>;
  oneLine?: boolean;
  readOnly?: boolean;
  children: ReactNode;
}

interface Draft {
  text: string;
  /** The version on which it is based. */
  base: number;
}

/** Edits one text in place. After a conflict it keeps the draft, shows the other text, and allows a second save. */
export function Editable({ label, id, value, suggestion, version, save, oneLine, readOnly, children }: Props) {
  const [draft, setDraft, stored] = useDraft<Draft>(id);
  const { submit, error, isPending, reset } = useSubmit();
  const canEdit = useCan("analyst") && !readOnly;
  if (!draft || !canEdit) {
    const edit = () => setDraft({ text: value || (suggestion ?? ""), base: version });
    return (
      <div className="row top grow">
        <div className={oneLine ? "prose" : "grow"}>{children}</div>
        {canEdit && <IconButton icon={Pencil} className="small" label={`Edit ${label.toLowerCase()}`} onClick={edit} />}
      </div>
    );
  }

  // The case is refetched before a conflict is reported, so `value` and `version` are then the other analyst's.
  const clashed = statusOf(error) === 409;
  const send = async () => {
    const saved = await save(draft.text, clashed ? version : draft.base);
    const latest = stored.read();
    setDraft(latest && latest.text !== draft.text ? { ...latest, base: saved } : undefined);
  };
  const cancel = () => {
    reset();
    setDraft(undefined);
  };
  const Input = oneLine ? "input" : "textarea";
  return (
    <Form className="stack tight grow" onSubmit={() => submit(send)}>
      <Input
        aria-label={label}
        value={draft.text}
        required={oneLine}
        maxLength={oneLine ? 300 : undefined}
        autoFocus
        onChange={({ target }) => setDraft({ ...draft, text: target.value })}
      />
      {clashed ? (
        <div className="notice stack tight" data-tone="warning" role="alert">
          <strong>Someone else changed this while you wrote. Work their text into yours, then save again.</strong>
          <Prose>{value}</Prose>
        </div>
      ) : (
        <ErrorNotice error={error} />
      )}
      <div className="row end">
        <button type="button" className="button small" onClick={cancel}>
          Cancel
        </button>
        <button className="button small primary" disabled={isPending}>
          Save
        </button>
      </div>
    </Form>
  );
}
