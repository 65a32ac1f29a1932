import { useState } from "react";
import { Field } from "@/ui/form";
import { Select } from "@/ui/Select";

export const ADMIN_POWERS = "An admin can change everyone's access, delete data, and publish rules that hosts enforce.";

interface Props {
  label: string;
  name: string;
  options: readonly string[];
  initial: string;
}

/** A choice of role. The admin role has to be confirmed. */
export function RoleField({ label, name, options, initial }: Props) {
  const [role, setRole] = useState(initial);
  return (
    <>
      <Field label={label}>
        <Select name={name} options={options} value={role} onChange={setRole} />
      </Field>
      {role === "admin" && (
        <label className="notice row" data-tone="warning">
          <input type="checkbox" required /> {ADMIN_POWERS} Make this one an admin.
        </label>
      )}
    </>
  );
}
