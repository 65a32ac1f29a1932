import { useUrlState } from "@/lib/useUrlState";
import { EDITS, QUESTION, type Question } from "./params";

const BOTH = { ...QUESTION, ...EDITS };

/** Returns a function that changes the question. It keeps marks and hidden nodes, and drops additions and folds. */
export function useAsk() {
  const [, set] = useUrlState(BOTH, { undoable: true });
  return (changes: Partial<Question>) => set({ ...changes, entries: undefined, add: [], path: [], fold: [] });
}
