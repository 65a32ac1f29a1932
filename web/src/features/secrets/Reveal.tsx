import { useMutation } from "@tanstack/react-query";
import { Eye, EyeOff } from "lucide-react";
import type { ReactNode } from "react";
import { useCan } from "@/features/session/session";
import { ErrorNotice } from "@/ui/states";

const MASK = "[masked]";

interface Props {
  masked: string;
  /** Asks the server for the exact text. */
  fetch: () => Promise<string>;
  children: (text: string) => ReactNode;
}

/** Shows a text in which the server may have masked a secret, and lets an analyst reveal it. Nothing is cached. */
export function Reveal({ masked, fetch, children }: Props) {
  const exact = useMutation({ mutationFn: fetch, gcTime: 0 });
  const canReveal = useCan("analyst") && masked.includes(MASK);
  return (
    <>
      {children(exact.data ?? masked)}
      {canReveal && (
        <button
          className="row link small"
          title="Revealing goes into the audit trail"
          onClick={() => (exact.data ? exact.reset() : exact.mutate())}
        >
          {exact.data ? <EyeOff /> : <Eye />} {exact.data ? "Mask again" : "Reveal the secret"}
        </button>
      )}
      <ErrorNotice error={exact.error} />
    </>
  );
}
