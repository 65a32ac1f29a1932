/** Unsaved text, kept in the browser so that it outlives a link, a reload and the end of a session. */
import { createContext, use, useMemo, useState } from "react";

const PREFIX = "backtrail.draft.";

/** The name of the user whose drafts these are. */
export const DraftOwner = createContext("");

export interface DraftStore<T> {
  read(): T | undefined;
  /** Stores a value, or discards the draft if it is undefined. */
  write(value: T | undefined): void;
}

export function useDraftStore<T>(name: string): DraftStore<T> {
  const key = `${PREFIX}${use(DraftOwner)} ${name}`;
  return useMemo(
    () => ({
      read: () => (JSON.parse(localStorage.getItem(key) ?? "null") as T | null) ?? undefined,
      write: (value) =>
        value === undefined ? localStorage.removeItem(key) : localStorage.setItem(key, JSON.stringify(value)),
    }),
    [key],
  );
}

/** Like `useState`, for a draft. The name must not change while the component is mounted. */
export function useDraft<T>(name: string) {
  const store = useDraftStore<T>(name);
  const [draft, setDraft] = useState(() => store.read());
  const change = (value: T | undefined) => {
    setDraft(value);
    store.write(value);
  };
  return [draft, change, store] as const;
}

/** Removes a user's drafts, so that signing out leaves no text on a shared machine. */
export function discardDrafts(owner: string) {
  for (const key of Object.keys(localStorage)) if (key.startsWith(`${PREFIX}${owner} `)) localStorage.removeItem(key);
}
