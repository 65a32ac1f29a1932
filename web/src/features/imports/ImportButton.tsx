import { FileUp, FolderUp } from "lucide-react";
import { useRef, type ChangeEvent } from "react";
import { useCan } from "@/features/session/session";
import { named } from "./dropped";
import { useStartImport } from "./Importer";

export function ImportButton() {
  const files = useRef<HTMLInputElement>(null);
  const folder = useRef<HTMLInputElement>(null);
  const start = useStartImport();
  if (!useCan("analyst")) return null;
  const take = ({ target }: ChangeEvent<HTMLInputElement>) => {
    start([...(target.files ?? [])].map(named));
    target.value = "";
  };
  return (
    <div className="row">
      <button className="button" onClick={() => folder.current?.click()}>
        <FolderUp /> Import a folder
      </button>
      <button className="button primary" onClick={() => files.current?.click()}>
        <FileUp /> Import files
      </button>
      <input ref={files} type="file" multiple hidden onChange={take} />
      <input ref={folder} type="file" hidden onChange={take} {...{ webkitdirectory: "" }} />
    </div>
  );
}
