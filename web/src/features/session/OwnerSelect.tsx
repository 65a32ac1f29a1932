import { api } from "@/api/client";
import { Select } from "@/ui/Select";
import { useCan, useSession } from "./session";

/** Returns the users who can own an alert or a case, the current user first. */
export function usePeople(...also: (string | null | undefined)[]): [string, string][] {
  const { name: me } = useSession();
  const names = api.useQuery("get", "/api/v1/people", {}, { staleTime: 60_000 }).data?.names ?? [];
  return [...new Set([me, ...names, ...also])].flatMap((name) =>
    name ? [[name, name === me ? `${name} (you)` : name] as [string, string]] : [],
  );
}

export function OwnerSelect({ owner, onChange }: { owner: string | null; onChange: (owner: string | null) => void }) {
  return (
    <Select
      aria-label="Owner"
      disabled={!useCan("analyst")}
      options={[["", "Nobody"], ...usePeople(owner)]}
      value={owner ?? ""}
      onChange={(name) => onChange(name || null)}
    />
  );
}
