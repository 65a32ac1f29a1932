import { useState } from "react";
import { api } from "@/api/client";
import { useSession } from "@/features/session/session";
import { Field } from "@/ui/form";
import { Select } from "@/ui/Select";
import { ErrorNotice } from "@/ui/states";

/** Form fields to choose a case or name a new one. `preferOwn` preselects the analyst's latest case. */
export function CaseChoice({ preferOwn, hint }: { preferOwn?: boolean; hint?: string }) {
  const { name } = useSession();
  const { data, error } = api.useQuery("get", "/api/v1/cases", {
    params: { query: { status: ["open", "contained"], limit: 200 } },
  });
  const cases = data?.cases.toSorted((a, b) => b.updated.localeCompare(a.updated)) ?? [];
  const [picked, pick] = useState<string>();
  const value = picked ?? String((preferOwn ? cases.find((one) => one.owner === name)?.id : undefined) ?? "");
  return (
    <>
      <ErrorNotice error={error} />
      <Field label="Case">
        <Select
          name="case"
          options={[["", "A new case"], ...cases.map(({ id, title }) => [String(id), `${id}: ${title}`] as const)]}
          value={value}
          onChange={pick}
        />
      </Field>
      {!value && (
        <Field label="Title of the new case" hint={hint}>
          <input name="caseTitle" maxLength={300} required={!hint} />
        </Field>
      )}
    </>
  );
}
