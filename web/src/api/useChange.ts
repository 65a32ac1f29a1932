import { useMutation } from "@tanstack/react-query";
import { toast } from "@/ui/toast";
import { queries } from "./client";
import { explain } from "./problem";

/** Returns a mutation that sends a change and then refetches the queries on screen, even after an error. */
export function useChange() {
  return useMutation({
    mutationFn: (send: () => Promise<unknown>) => send(),
    onSettled: () => queries.invalidateQueries({ queryKey: ["get"] }),
  });
}

/** Like `useChange`, for controls without a form: an error is shown as a toast. */
export function useQuickChange() {
  const { mutate } = useChange();
  return (send: () => Promise<unknown>) => mutate(send, { onError: (error) => toast(explain(error), "danger") });
}
