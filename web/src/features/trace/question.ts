/** Sends, changes and describes the question that a trace answers. */
import { http } from "@/api/client";
import type { TraceView } from "@/api/schema";
import { writeParams } from "@/lib/params";
import { shellQuote } from "@/lib/text";
import { useUrlState } from "@/lib/useUrlState";
import { EDITS, QUESTION, type Question } from "./params";

export function traceParams({ direction, select = "", ...rest }: Question) {
  return { path: { direction }, query: { select, ...rest } };
}

export async function fetchTrace(question: Question, signal: AbortSignal): Promise<TraceView> {
  return (await http.GET("/api/v1/trace/{direction}", { params: traceParams(question), signal })).data!;
}

export function curlCommand({ direction, ...rest }: Question): string {
  const url = `${location.origin}/api/v1/trace/${direction}?${writeParams(QUESTION, rest)}`;
  return `curl -H "Authorization: Bearer $BACKTRAIL_TOKEN" ${shellQuote(url)}`;
}

/** Returns a question's title in two parts: the direction in words, and the start's name. */
export function titleOf(question: Question, trace: TraceView | undefined): [string, string] {
  const start = trace?.nodes.find((node) => node.id === trace.start);
  return [
    question.direction === "backward" ? "What led to" : "What came of",
    start?.path ?? start?.name ?? question.select ?? "",
  ];
}

const BOTH = { ...QUESTION, ...EDITS };

/** Returns a function that changes the question. It keeps marks and hidden nodes, and drops additions and folds. */
export function useAsk() {
  const [, set] = useUrlState(BOTH, { undoable: true });
  return (changes: Partial<Question>) => set({ ...changes, entries: undefined, add: [], path: [], fold: [] });
}
