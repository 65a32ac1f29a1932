import type { ReactNode } from "react";
import { Canvas } from "@/features/canvas/Canvas";
import { Details } from "@/features/details/Details";
import { Coverage } from "./Coverage";
import { EditBar } from "./EditBar";
import { SidePanel } from "./SidePanel";
import { useWorkbenchKeys } from "./useWorkbenchKeys";
import type { Workbench } from "./useWorkbench";

export function WorkbenchView({ workbench, account }: { workbench: Workbench; account?: ReactNode }) {
  useWorkbenchKeys(workbench);
  return (
    <>
      <div className="workbench">
        <SidePanel workbench={workbench} account={account} />
        <div className="stage">
          <Canvas workbench={workbench} />
          <EditBar workbench={workbench} />
        </div>
        <Details workbench={workbench} />
      </div>
      <Coverage workbench={workbench} />
    </>
  );
}
