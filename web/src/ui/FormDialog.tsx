import type { ReactNode } from "react";
import { useChange } from "@/api/useChange";
import { Dialog } from "./Dialog";
import { Form } from "./form";
import { ErrorNotice } from "./states";

interface Props {
  title: string;
  action: string;
  send: (field: (name: string) => string) => Promise<unknown>;
  onClose: () => void;
  wide?: boolean;
  children: ReactNode;
}

/** A dialog that sends one change. If the server refuses, it stays open with what was typed. */
export function FormDialog({ title, action, send, onClose, wide, children }: Props) {
  const change = useChange();
  return (
    <Dialog title={title} wide={wide} onClose={onClose}>
      <Form onSubmit={(field) => change.mutate(() => send(field), { onSuccess: onClose })}>
        {children}
        <ErrorNotice error={change.error} />
        <div className="row end">
          <button type="button" className="button" onClick={onClose}>
            Cancel
          </button>
          <button className="button primary" disabled={change.isPending}>
            {action}
          </button>
        </div>
      </Form>
    </Dialog>
  );
}
