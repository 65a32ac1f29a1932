import { createContext, use, useState, type ReactNode } from "react";
import { DropZone } from "./DropZone";
import { ImportDialog } from "./ImportDialog";
import type { NamedFile } from "./tar";

const StartImport = createContext<(files: NamedFile[]) => void>(() => undefined);

export function useStartImport() {
  return use(StartImport);
}

/** Holds the import dialog above the pages, which change under it as the import fills them. */
export function Importer({ children }: { children: ReactNode }) {
  const [files, setFiles] = useState<NamedFile[]>([]);
  return (
    <StartImport value={setFiles}>
      {children}
      {files.length ? <ImportDialog files={files} onClose={() => setFiles([])} /> : <DropZone take={setFiles} />}
    </StartImport>
  );
}
