import { ServerOff } from "lucide-react";
import { ImportButton } from "@/features/imports/ImportButton";
import { Empty } from "@/ui/states";

export function NoHosts() {
  return (
    <Empty icon={ServerOff} title="Nothing has been recorded yet">
      <p>
        Drop logs, a folder or an archive on this window, load them with <code>backtrail import FILE</code>, or follow
        collectors with <code>backtrail ingest --kafka BROKERS</code>. To look around first, run{" "}
        <code>backtrail demo</code>.
      </p>
      <ImportButton />
    </Empty>
  );
}
