import { ScanEye } from "lucide-react";
import { api, http } from "@/api/client";
import type { NodeView } from "@/api/schema";
import { useCan } from "@/features/session/session";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { Select } from "@/ui/Select";
import { toast } from "@/ui/toast";

const SPANS = [
  ["300", "5 minutes"],
  ["3600", "1 hour"],
  ["28800", "8 hours"],
] as const;

/** A button that escalates recording. It appears only for a live host that has rules and accepts commands. */
export function Escalate({ node }: { node: NodeView }) {
  const host = api.useQuery("get", "/api/v1/hosts").data?.hosts.find(({ id }) => id === node.host_id);
  if (!useCan("analyst") || !host?.live || !host.groups || !host.rules) return null;
  const send = async (field: (name: string) => string) => {
    const body = { select: `id:${node.id}`, seconds: Number(field("seconds")) };
    const { processes } = (await http.POST("/api/v1/escalations", { body })).data!;
    toast(`Asked ${host.name} to record ${processes.map(({ name, pid }) => `${name} (${pid})`).join(", ")} in full`);
  };
  const dialog = (close: () => void) => (
    <FormDialog title="Record in full" action="Record" send={send} onClose={close}>
      <p>The process and all below it are recorded in full, whatever the host&apos;s level and rules would hide.</p>
      <Field label="For">
        <Select name="seconds" options={SPANS} />
      </Field>
    </FormDialog>
  );
  return (
    <DialogButton opens={dialog}>
      <ScanEye /> Record in full
    </DialogButton>
  );
}
