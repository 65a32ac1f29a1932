import { X } from "lucide-react";
import { carries } from "@/features/canvas/links";
import type { Workbench } from "@/features/trace/useWorkbench";
import { IconButton } from "@/ui/IconButton";
import "./details.css";
import { FlowDetails } from "./FlowDetails";
import { NodeDetails } from "./NodeDetails";

export function Details({ workbench }: { workbench: Workbench }) {
  const { selected, focus, graph } = workbench;
  const flows = graph.edges.filter((edge) => carries(focus.link, edge));
  if (!selected && !flows.length) return null;
  return (
    <section key={focus.node ?? focus.link} className="details" aria-label="Details">
      <IconButton
        icon={X}
        label="Close the details"
        shortcut="Esc"
        className="close"
        onClick={() => workbench.select(undefined)}
      />
      {selected ? (
        <NodeDetails workbench={workbench} node={selected} />
      ) : (
        <FlowDetails workbench={workbench} flows={flows} />
      )}
    </section>
  );
}
