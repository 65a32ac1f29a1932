import type { ReactNode } from "react";

interface Props {
  label: string;
  /** A name in brackets is for screen readers only. */
  columns: string[];
  empty?: string;
  /** On a narrow screen, each row becomes a block. */
  stacks?: boolean;
  children: ReactNode[];
}

export function Table({ label, columns, empty = "Nothing to show.", stacks, children }: Props) {
  if (!children.length) return <p className="card padded muted">{empty}</p>;
  return (
    <div className="card" tabIndex={0}>
      <table aria-label={label} className={stacks ? "stacks" : undefined}>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name}>
                {name.startsWith("(") ? <span className="screen-reader">{name.slice(1, -1)}</span> : name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

interface Pages {
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

export function LoadMore({ query }: { query: Pages }) {
  if (!query.hasNextPage) return null;
  return (
    <button className="button" disabled={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
      Show more
    </button>
  );
}
