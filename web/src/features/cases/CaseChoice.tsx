import { useState } from "react";
import { api } from "@/api/client";
import { useSession } from "@/features/session/session";
import { Field } from "@/ui/form";
import { Select } from "@/ui/Select";
import { ErrorNotice } from "@/ui/states";

/** Fetches the cases that can be added to, afresh for each dialog. */
export function useActiveCases() {
  const params = { query: { status: ["open" as const, "contained" as const], limit: 200 } };
  return api.useQuery("get", "/api/v1/cases", { params }, { gcTime: 0, refetchOnMount: false });
}

/** Form fields to choose a case or name a new one. `preferOwn` preselects the analyst's latest case, if it is known. */
export function CaseChoice({ preferOwn, hint }: { preferOwn?: boolean; hint?: string }) {
  const { name } = useSession();
  const { data, error } = useActiveCases();
  const cases = data?.cases.toSorted((a, b) => b.updated.localeCompare(a.updated)) ?? [];
  const [value, pick] = useState(String((preferOwn ? cases.find((one) => one.owner === name)?.id : undefined) ?? ""));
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
