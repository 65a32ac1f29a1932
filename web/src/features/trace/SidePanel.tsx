import type { ReactNode } from "react";
import { Findings } from "@/features/findings/Findings";
import { ProcessTree } from "@/features/processes/ProcessTree";
import { useShortcut } from "@/features/shell/shortcuts";
import { NodeTable } from "@/features/table/NodeTable";
import { Timeline } from "@/features/timeline/Timeline";
import { useUrlState } from "@/lib/useUrlState";
import { Tabs } from "@/ui/Tabs";
import { PANEL } from "./params";
import type { Workbench } from "./useWorkbench";

const NAMES = { findings: "Findings", timeline: "Timeline", processes: "Processes", table: "Table" };
const VIEWS = { findings: Findings, timeline: Timeline, processes: ProcessTree, table: NodeTable };

/** The views beside the graph. An incident's `account` is one of the findings. */
export function SidePanel({ workbench, account }: { workbench: Workbench; account?: ReactNode }) {
  const [{ panel }, set] = useUrlState(PANEL);
  useShortcut("panel", (digit) => set({ panel: (Object.keys(NAMES) as (typeof panel)[])[Number(digit) - 1] }));
  const View = VIEWS[panel];
  return (
    <section className="side-panel" data-panel={panel} aria-label="Views of the trace">
      <Tabs label="View" options={NAMES} value={panel} onChange={(panel) => set({ panel })} />
      <div role="tabpanel" aria-label={NAMES[panel]}>
        <View workbench={workbench} account={account} />
      </div>
    </section>
  );
}
