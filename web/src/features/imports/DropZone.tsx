import { FileUp } from "lucide-react";
import { useEffect, useState } from "react";
import { explain } from "@/api/problem";
import { useCan } from "@/features/session/session";
import { toast } from "@/ui/toast";
import { droppedFiles } from "./dropped";
import "./imports.css";
import type { NamedFile } from "./tar";

/** Takes files and folders that are dropped anywhere in the window. */
export function DropZone({ take }: { take: (files: NamedFile[]) => void }) {
  const [over, setOver] = useState(false);
  const allowed = useCan("analyst");
  useEffect(() => {
    const enter = (event: DragEvent) => setOver(Boolean(event.dataTransfer?.types.includes("Files")));
    addEventListener("dragenter", enter);
    return () => removeEventListener("dragenter", enter);
  }, []);
  if (!over) return null;
  return (
    <div
      className="drop-zone empty"
      data-testid="drop-zone"
      onDragOver={(event) => event.preventDefault()}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        event.preventDefault();
        setOver(false);
        if (!allowed) return;
        droppedFiles(event.dataTransfer).then(
          (files) => (files.length ? take(files) : toast("What was dropped holds no file", "danger")),
          (error) => toast(`What was dropped cannot be read: ${explain(error)}`, "danger"),
        );
      }}
    >
      <FileUp />
      <h2>
        {allowed ? "Drop logs, recordings, folders or archives to import them" : "Importing takes the analyst role"}
      </h2>
    </div>
  );
}
