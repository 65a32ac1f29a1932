import { EyeOff, ShieldCheck } from "lucide-react";

import type { OmittedView } from "@/api/schema";
import { groupBy } from "@/lib/groupBy";
import { label, plural } from "@/lib/text";
import { Badge, type Tone } from "@/ui/Badge";
import { Dialog } from "@/ui/Dialog";
import { DialogButton } from "@/ui/DialogButton";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { hostsOf } from "./graph";
import { SealBadge, Seals } from "./Seals";
import type { Workbench } from "./useWorkbench";

/** Returns a gap's colour: neutral if a wider query would fill it, and stronger if it was never recorded. */
function toneOf(reason: string): Tone {
  if (["budget", "filter"].includes(reason)) return "neutral";
  return ["lost_events", "missing_batches"].includes(reason) ? "danger" : "warning";
}

const NAMES: Record<string, string> = { budget: "Cut for size", rules: "Hidden by rules", cpu_budget: "CPU budget" };

function nameOf(reason: string): string {
  return NAMES[reason] ?? label(reason);
}

export function Omissions({ omitted }: { omitted: OmittedView[] }) {
  return (
    <Table
      label="Gaps"
      columns={["Cause", "Count", "Meaning", "Host", "From", "Until"]}
      empty="There are no known gaps."
    >
      {omitted.map(({ reason, count, message, host, first, last }, index) => (
        <tr key={index}>
          <td>
            <Badge tone={toneOf(reason)}>{nameOf(reason)}</Badge>
          </td>
          <td>{count > 0 && count.toLocaleString("en-US")}</td>
          <td>
            <Text>{message}</Text>
          </td>
          <td>
            <Text>{host}</Text>
          </td>
          <td>{first && <Time value={first} />}</td>
          <td>{last && <Time value={last} />}</td>
        </tr>
      ))}
    </Table>
  );
}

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
      {[...groupBy(omitted, (gap) => gap.reason)].map(([reason, gaps]) => {
        const count = gaps.reduce((sum, gap) => sum + gap.count, 0);
        return (
          <Badge key={reason} tone={toneOf(reason)}>
            {nameOf(reason)}
            {count > 0 && ` · ${count.toLocaleString("en-US")}`}
          </Badge>
        );
      })}
    </>
  );
}

export function Coverage({ workbench: { trace, graph } }: { workbench: Workbench }) {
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
      <span className="muted nowrap">
        {plural(graph.nodes.size, "node")} · {plural(graph.edges.length, "flow")} ·{" "}
        {plural(hostsOf(graph).length, "host")}
      </span>
    </section>
  );
}
