import { useState, type ReactNode } from "react";

const FEW = 6;

/** Shows the first few rows, with a button for the rest. */
export function Few({ children }: { children: ReactNode[] }) {
  const [all, setAll] = useState(false);
  if (all || children.length <= FEW) return children;
  return (
    <>
      {children.slice(0, FEW - 1)}
      <button className="item link" onClick={() => setAll(true)}>
        Show all {children.length}
      </button>
    </>
  );
}
