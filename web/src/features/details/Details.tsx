import { X } from "lucide-react";
import { useRef } from "react";
import { useShortcut } from "@/features/shell/shortcuts";
import type { Workbench } from "@/features/trace/useWorkbench";
import { IconButton } from "@/ui/IconButton";
import "./details.css";
import { FlowDetails } from "./FlowDetails";
import { NodeDetails } from "./NodeDetails";

export function Details({ workbench }: { workbench: Workbench }) {
  const { selected, selectedFlows, focus } = workbench;
  const panel = useRef<HTMLElement>(null);
  useShortcut("details", () => panel.current?.focus());
  if (!selected && !selectedFlows.length) return null;
  return (
    <section ref={panel} key={focus.node ?? focus.link} className="details" aria-label="Details" tabIndex={-1}>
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
        <FlowDetails workbench={workbench} flows={selectedFlows} />
      )}
    </section>
  );
}
