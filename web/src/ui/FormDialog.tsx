import { useState, type ReactNode } from "react";
import { fieldErrors } from "@/api/problem";
import { useSubmit } from "@/api/useChange";
import { Dialog } from "./Dialog";
import { Form, type FieldReader } from "./form";
import { ErrorNotice } from "./states";
import { useFormDraft } from "./useFormDraft";

interface Props {
  title: string;
  action: string;
  send: (field: FieldReader) => Promise<unknown>;
  onClose: () => void;
  wide?: boolean;
  /** More buttons, to the left of Cancel. */
  extra?: ReactNode;
  children: ReactNode;
}

/**
 * A dialog that sends one change. If the server refuses, it stays open with what was typed. Only Cancel discards the
 * text: after Esc or a reload it is there again.
 */
export function FormDialog({ title, action, send, onClose, wide, extra, children }: Props) {
  const { submit, error, isPending } = useSubmit();
  const draft = useFormDraft(`${location.pathname} ${title}`);
  const [names, setNames] = useState<string[]>([]);
  const faults = fieldErrors(error);
  const isBesideFields = faults.length > 0 && faults.every(({ field }) => names.includes(field));
  const onSubmit = (field: FieldReader, form: HTMLFormElement) => {
    setNames([...new FormData(form).keys()]);
    submit(() => send(field).then(draft.discard), onClose);
  };
  const cancel = () => {
    draft.discard();
    onClose();
  };
  return (
    <Dialog title={title} wide={wide} onClose={onClose}>
      <Form
        {...draft.props}
        error={error}
        aria-busy={isPending}
        onSubmit={onSubmit}
        // The dialog is about to close, and would take along whatever was typed now.
        onBeforeInput={(event) => isPending && event.preventDefault()}
      >
        {children}
        {!isBesideFields && <ErrorNotice error={error} />}
        <div className="row end">
          {extra}
          <button type="button" className="button" onClick={cancel}>
            Cancel
          </button>
          <button className="button primary" disabled={isPending}>
            {action}
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
