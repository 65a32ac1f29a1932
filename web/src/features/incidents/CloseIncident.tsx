import { useState } from "react";
import type { IncidentChange } from "@/api/schema";
import { Field, type FieldReader } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { Select } from "@/ui/Select";
import { changeIncident } from "./requests";

export function CloseIncident({ id, onClose }: { id: string; onClose: () => void }) {
  const [verdict, setVerdict] = useState<NonNullable<IncidentChange["verdict"]> | "">("");
  const send = (field: FieldReader) =>
    changeIncident(id, {
      status: "closed",
      verdict: verdict || undefined,
      reason: field("reason").trim(),
      suppress: Boolean(field("suppress")),
    });
  return (
    <FormDialog title="Close the incident" action="Close the incident" send={send} onClose={onClose}>
      <Field label="Reason" hint="A new detection reopens it.">
        <input name="reason" maxLength={300} required />
      </Field>
      <Field label="Verdict">
        <Select options={[["", "Undecided"], "malicious", "benign"]} value={verdict} onChange={setVerdict} />
      </Field>
      {verdict === "benign" && (
        <label className="row">
          <input type="checkbox" name="suppress" /> Suppress its like on these hosts. The Incidents page lists each
          suppression, and can lift it.
        </label>
      )}
    </FormDialog>
  );
}
