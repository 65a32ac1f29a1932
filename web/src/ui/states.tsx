/** Placeholders for content that is loading, empty or unavailable. */
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, CloudOff, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { explain } from "@/api/problem";
import { Text } from "./Text";

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading({ children = "Loading" }: { children?: string }) {
  return (
    <div className="empty" role="status">
      <LoaderCircle className="spin" />
      <p>{children}…</p>
    </div>
  );
}

export function ErrorNotice({ error }: { error: unknown }) {
  if (!error) return null;
  return (
    <div className="notice" data-tone="danger" role="alert">
      <CircleAlert />
      <Text>{explain(error)}</Text>
    </div>
  );
}

interface LoadedProps<T> {
  query: Pick<UseQueryResult<T, unknown>, "data" | "error">;
  children: (data: T) => ReactNode;
}

/** Renders a query's data. If a refresh fails, the old data stays in view under the error. */
export function Loaded<T>({ query: { data, error }, children }: LoadedProps<T>) {
  return (
    <>
      <ErrorNotice error={error} />
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}

/** Replaces a page that could not be loaded, and offers a retry. */
export function Unavailable({ error, retry }: { error: unknown; retry: () => unknown }) {
  return (
    <Empty icon={CloudOff} title="This could not be loaded">
      <p role="alert">
        <Text>{explain(error)}</Text>
      </p>
      <button className="button" onClick={() => retry()}>
        Try again
      </button>
    </Empty>
  );
}
