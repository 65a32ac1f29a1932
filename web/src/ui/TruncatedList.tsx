import { useState, type ReactNode } from "react";

const MAX_ROWS = 6;
const PAGE = 100;

/** Shows the first few rows, with a button for the next page of them. */
export function TruncatedList({ children }: { children: ReactNode[] }) {
  const [shown, setShown] = useState(MAX_ROWS - 1);
  const rest = children.length - shown;
  if (rest <= 1) return children;
  return (
    <>
      {children.slice(0, shown)}
      <button className="item link" onClick={() => setShown(shown + PAGE)}>
        {rest > PAGE ? `Show ${PAGE} more of ${children.length}` : `Show all ${children.length}`}
      </button>
    </>
  );
}
