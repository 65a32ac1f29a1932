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

export function SidePanel({ workbench }: { workbench: Workbench }) {
  const [{ panel }, set] = useUrlState(PANEL);
  useShortcut("panel", ({ code }) => set({ panel: (Object.keys(NAMES) as (typeof panel)[])[Number(code.at(-1)) - 1] }));
  const View = VIEWS[panel];
  return (
    <section className="side-panel" data-panel={panel} aria-label="Views of the trace">
      <Tabs label="View" options={NAMES} value={panel} onChange={(panel) => set({ panel })} />
      <div role="tabpanel" aria-label={NAMES[panel]}>
        <View workbench={workbench} />
      </div>
    </section>
  );
}
