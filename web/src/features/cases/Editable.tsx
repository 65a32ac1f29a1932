import { Pencil } from "lucide-react";
import { useState, type ReactNode } from "react";
import { statusOf } from "@/api/problem";
import { useChange } from "@/api/useChange";
import { useCan } from "@/features/session/session";
import { Form } from "@/ui/form";
import { IconButton } from "@/ui/IconButton";
import { ErrorNotice } from "@/ui/states";
import { Prose } from "@/ui/Text";

interface Props {
  label: string;
  value: string;
  version: number;
  save: (text: string, version: number) => Promise<unknown>;
  oneLine?: boolean;
  readOnly?: boolean;
  children: ReactNode;
}

/** Edits one text. After a conflict it keeps the draft, shows the other analyst's text, and allows a second save. */
function Editor({ label, value, version, save, oneLine, close }: Omit<Props, "children"> & { close: () => void }) {
  const [base, setBase] = useState(version);
  const change = useChange();
  const clashed = statusOf(change.error) === 409;
  // The case is refetched before a conflict is reported, so `value` and `version` are then the other analyst's.
  const [theirs, setTheirs] = useState<string>();
  if (clashed && theirs === undefined) {
    setTheirs(value);
    setBase(version);
  }
  const [draft] = useState(value);
  const Input = oneLine ? "input" : "textarea";
  const submit = (field: (name: string) => string) => {
    change.mutate(() => save(field("text"), base), { onSuccess: close, onError: () => setTheirs(undefined) });
  };
  return (
    <Form className="stack tight grow" onSubmit={submit}>
      <Input name="text" aria-label={label} defaultValue={draft} required={oneLine} autoFocus />
      {clashed ? (
        <div className="notice stack tight" data-tone="warning" role="alert">
          <strong>Someone else changed this while you wrote. Work their text into yours, then save again.</strong>
          <Prose>{theirs ?? ""}</Prose>
        </div>
      ) : (
        <ErrorNotice error={change.error} />
      )}
      <div className="row end">
        <button type="button" className="button small" onClick={close}>
          Cancel
        </button>
        <button className="button small primary" disabled={change.isPending}>
          Save
        </button>
      </div>
    </Form>
  );
}

export function Editable({ children, ...props }: Props) {
  const [editing, setEditing] = useState(false);
  const canEdit = useCan("analyst") && !props.readOnly;
  if (editing) return <Editor {...props} close={() => setEditing(false)} />;
  return (
    <div className="row top grow">
      <div className={props.oneLine ? "prose" : "grow"}>{children}</div>
      {canEdit && (
        <IconButton
          icon={Pencil}
          className="small"
          label={`Edit ${props.label.toLowerCase()}`}
          onClick={() => setEditing(true)}
        />
      )}
    </div>
  );
}
