import { useCallback, useMemo } from "react";
import { navigate, useHistoryState, useSearch } from "wouter/use-browser-location";
import { readParams, writeParams, type Schema, type Values } from "./params";

type Steps = { steps: number } | null;

/**
 * State that lives in the query string. The values keep their identity while other parameters change.
 * With `undoable`, each change is a step in the browser's history.
 */
export function useUrlState<S extends Schema>(schema: S, { undoable = false } = {}) {
  const own = writeParams(schema, readParams(schema, useSearch()));
  const values = useMemo(() => readParams(schema, own), [schema, own]);
  const update = useCallback(
    (changes: Partial<Values<S>>) => {
      const search = writeParams(schema, changes, location.search);
      const steps = ((history.state as Steps)?.steps ?? 0) + Number(undoable);
      navigate(location.pathname + (search && `?${search}`), { replace: !undoable, state: { steps } });
    },
    [schema, undoable],
  );
  return [values, update] as const;
}

/** Tells whether going back stays on this page and undoes a change. */
export function useCanUndo(): boolean {
  return Boolean(useHistoryState<Steps>()?.steps);
}
