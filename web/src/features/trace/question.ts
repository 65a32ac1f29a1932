/** Sends, changes and describes the question that a trace answers. */
import { createQuerySerializer } from "openapi-fetch";
import { http } from "@/api/client";
import type { TraceView } from "@/api/schema";
import { readAddition } from "@/features/additions/additions";
import { writeParams } from "@/lib/params";
import { shellQuote } from "@/lib/text";
import { useUrlState } from "@/lib/useUrlState";
import { EDITS, QUESTION, type Edits, type Question } from "./params";

export function traceParams({ direction, select = "", starts, ...rest }: Question) {
  const every = starts === "usual" ? undefined : starts === "every";
  return { path: { direction }, query: { select: [select], every, ...rest } };
}

export async function fetchTrace(question: Question, signal: AbortSignal): Promise<TraceView> {
  return (await http.GET("/api/v1/trace/{direction}", { params: traceParams(question), signal })).data!;
}

export function curlCommand(question: Question): string {
  const { path, query } = traceParams(question);
  const url = `${location.origin}/api/v1/trace/${path.direction}?${createQuerySerializer()(query)}`;
  return `curl -H "Authorization: Bearer $BACKTRAIL_TOKEN" ${shellQuote(url)}`;
}

/** Returns a question's title in two parts: the direction in words, and the start's name. */
export function titleOf(question: Question, trace: TraceView | undefined): [string, string] {
  const start = trace?.nodes.find((node) => node.id === trace.start);
  const hasOneStart = (trace?.starts?.length ?? 0) <= 1;
  return [
    question.direction === "backward" ? "What led to" : "What came of",
    (hasOneStart ? (start?.path ?? start?.name) : undefined) ?? question.select ?? "",
  ];
}

const BOTH = { ...QUESTION, ...EDITS };

/**
 * Returns a function that changes the question, and keeps the analyst's edits. Only a change of direction drops the
 * additions and folds, which were made for the other graph.
 */
export function useAsk() {
  const [now, set] = useUrlState(BOTH, { undoable: true });
  return (changes: Partial<Question & Edits>) => {
    const next = { ...now, ...changes };
    if (writeParams(BOTH, next) === writeParams(BOTH, now)) return;
    if (next.direction !== now.direction) return set({ ...changes, entries: undefined, add: [], path: [], fold: [] });
    // The exact result has no groups, and already holds their members.
    const add = next.all ? next.add.filter((text) => readAddition(text).ask !== "group") : next.add;
    set({ ...changes, add });
  };
}
