import { EyeOff, ShieldCheck } from "lucide-react";
import type { OmittedView } from "@/api/schema";
import { RestoreButton } from "@/features/history/Restore";
import { plural } from "@/lib/text";
import { Dialog } from "@/ui/Dialog";
import { DialogButton } from "@/ui/DialogButton";
import { hostsOf } from "./graph";
import { GapBadges, Omissions } from "./Omissions";
import { SealBadge, Seals } from "./Seals";
import type { Workbench } from "./useWorkbench";

function Gaps({ omitted }: { omitted: OmittedView[] }) {
  if (!omitted.length)
    return (
      <>
        <ShieldCheck className="toned" data-tone="good" /> No known gaps in the record behind this trace
      </>
    );
  return (
    <>
      <EyeOff className="toned" data-tone="warning" />
      <strong>Not in this trace</strong>
      <GapBadges omitted={omitted} />
    </>
  );
}

export function Coverage({ workbench: { trace, graph, question } }: { workbench: Workbench }) {
  const seals = trace.evidence ?? [];
  const dialog = (close: () => void) => (
    <Dialog title="What this trace could not see" wide onClose={close}>
      <Omissions omitted={trace.omitted} />
      <h2>Whether its record is intact</h2>
      <Seals seals={seals} />
    </Dialog>
  );
  return (
    <section className="coverage" aria-label="Coverage">
      <DialogButton className="row wrap grow" opens={dialog}>
        <Gaps omitted={trace.omitted} />
        <span className="link grow">Details</span>
        <SealBadge seals={seals} />
      </DialogButton>
      {trace.restorable && <RestoreButton question={question}>Go on in the archive</RestoreButton>}
      <span className="muted nowrap">
        {plural(graph.nodes.size, "node")} · {plural(graph.edges.length, "flow")} ·{" "}
        {plural(hostsOf(graph).length, "host")}
      </span>
    </section>
  );
}
