import { useQuery } from "@tanstack/react-query";
import { useEffect, type ReactNode } from "react";
import { DraftOwner } from "@/lib/drafts";
import { Loading, Unavailable } from "@/ui/states";
import { Session, SESSION_QUERY } from "./session";
import { SignIn } from "./SignIn";

/** Shows the sign-in form in place of its children, so the address that was asked for survives signing in. */
export function SignedIn({ children }: { children: ReactNode }) {
  const { data, error, refetch } = useQuery(SESSION_QUERY);
  useEffect(() => {
    // A sign-in link pasted into an open tab changes only the fragment, and loads no page.
    const recheck = () => void refetch();
    addEventListener("hashchange", recheck);
    return () => removeEventListener("hashchange", recheck);
  }, [refetch]);
  if (data)
    return (
      <Session key={data.name} value={data}>
        <DraftOwner value={data.name}>{children}</DraftOwner>
      </Session>
    );
  return (
    <main>{data === null ? <SignIn /> : error ? <Unavailable error={error} retry={refetch} /> : <Loading />}</main>
  );
}
