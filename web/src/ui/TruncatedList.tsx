import { useState, type ReactNode } from "react";

const MAX_ROWS = 6;

/** Shows the first few rows, with a button for the rest. */
export function TruncatedList({ children }: { children: ReactNode[] }) {
  const [all, setAll] = useState(false);
  if (all || children.length <= MAX_ROWS) return children;
  return (
    <>
      {children.slice(0, MAX_ROWS - 1)}
      <button className="item link" onClick={() => setAll(true)}>
        Show all {children.length}
      </button>
    </>
  );
}
