import { ChevronRight } from "lucide-react";
import { useState, type ReactNode } from "react";

/** A collapsible section. Its content is mounted only while it is open, so it fetches nothing before. */
export function Disclosure({ summary, children }: { summary: ReactNode; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <div className="disclosure">
      <button className="row" aria-expanded={open} onClick={() => setOpen(!open)}>
        <ChevronRight /> {summary}
      </button>
      {open && <div className="stack tight">{children}</div>}
    </div>
  );
}
