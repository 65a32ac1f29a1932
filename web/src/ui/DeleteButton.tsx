import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { FormDialog } from "./FormDialog";
import { DialogButton } from "./DialogButton";

interface Props {
  action: string;
  send: () => Promise<unknown>;
  /** A sentence that says what will be lost. */
  children: ReactNode;
}

/** A delete button that asks for confirmation. */
export function DeleteButton({ action, send, children }: Props) {
  return (
    <DialogButton
      className="button quiet icon small"
      aria-label={action}
      title={action}
      opens={(close) => (
        <FormDialog title={`${action}?`} action={action} send={send} onClose={close}>
          <p>{children}</p>
        </FormDialog>
      )}
    >
      <Trash2 />
    </DialogButton>
  );
}
