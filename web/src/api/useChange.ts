import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { toastError } from "@/ui/toast";
import { queries } from "./client";

/** Returns a mutation that sends a change and then refetches the queries on screen, even after an error. */
export function useChange() {
  return useMutation({
    mutationFn: (send: () => Promise<unknown>) => send(),
    onSettled: () => queries.invalidateQueries({ queryKey: ["get"] }),
  });
}

/** Like `useChange`, for a form: a second submit is ignored while the first is under way. */
export function useSubmit() {
  const { mutate, error, isPending, reset } = useChange();
  // `isPending` follows a render later, which is too late for a double click.
  const busy = useRef(false);
  const submit = (send: () => Promise<unknown>, onSuccess?: () => void) => {
    if (busy.current) return;
    busy.current = true;
    mutate(send, { onSuccess, onSettled: () => (busy.current = false) });
  };
  return { submit, error, isPending, reset };
}

/** Like `useChange`, for controls without a form: an error is shown as a toast. */
export function useQuickChange() {
  const { mutate } = useChange();
  return (send: () => Promise<unknown>) => mutate(send, { onError: toastError });
}
