import type { Triage } from "@/api/schema";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { Select } from "@/ui/Select";

const CLOSE_REASONS = [
  ["false_positive", "False positive"],
  ["benign", "Benign: real, and expected"],
  ["duplicate", "Duplicate"],
  ["resolved", "Resolved: real, and dealt with"],
] as const;

interface Props {
  /** What is closed, such as "3 alerts". */
  what: string;
  send: (change: Triage) => Promise<unknown>;
  onClose: () => void;
}

export function CloseDialog({ what, send, onClose }: Props) {
  return (
    <FormDialog
      title={`Close ${what}`}
      action={`Close ${what}`}
      send={(field) => send({ status: "closed", close_reason: field("close_reason") as Triage["close_reason"] })}
      onClose={onClose}
    >
      <Field label="Reason">
        <Select name="close_reason" options={[["", "Choose…"], ...CLOSE_REASONS]} required />
      </Field>
    </FormDialog>
  );
}
