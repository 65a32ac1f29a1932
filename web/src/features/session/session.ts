import { createContext, use } from "react";
import { http, queries, SESSION_KEY } from "@/api/client";
import { statusOf } from "@/api/problem";
import type { SessionView } from "@/api/schema";
import { toast } from "@/ui/toast";

export const ROLES = ["viewer", "analyst", "admin"] as const;

export const Session = createContext<SessionView | null>(null);

export function useSession(): SessionView {
  return use(Session)!;
}

/** Tells whether the user has at least this role. The server makes the real check. */
export function useCan(role: (typeof ROLES)[number]): boolean {
  const held = useSession().role;
  return ROLES.some((other, rank) => other === held && rank >= ROLES.indexOf(role));
}

/** Returns a test of whether the user may change what an author wrote: only that author and admins may. */
export function useMayChange(): (author: string) => boolean {
  const { name, role } = useSession();
  return (author) => role === "admin" || (role === "analyst" && author === name);
}

/** Returns the URL fragment's token or sign-on error, and removes it so that it cannot be shared. */
function takeFragment(): URLSearchParams {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (fragment.size) history.replaceState(null, "", location.pathname + location.search);
  return fragment;
}

/** Returns the current session, or null if nobody is signed in. */
async function fetchSession(): Promise<SessionView | null> {
  const fragment = takeFragment();
  const token = fragment.get("token");
  if (fragment.has("error")) toast(`Single sign-on failed: ${fragment.get("error")}`, "danger");
  try {
    return (await (token ? http.POST("/api/v1/session", { body: { token } }) : http.GET("/api/v1/session"))).data!;
  } catch (error) {
    if (statusOf(error) !== 401) throw error;
    if (token) toast("The token in this link is not valid", "danger");
    return null;
  }
}

export const SESSION_QUERY = { queryKey: SESSION_KEY, queryFn: fetchSession, refetchOnMount: false };

/** Sets the session and clears the cache, so that the next user sees none of the last one's data. */
export function switchTo(session: SessionView | null) {
  queries.setQueryData(SESSION_KEY, session);
  queries.removeQueries({ predicate: (query) => query.queryKey[0] !== SESSION_KEY[0] });
}
