import type { TraceView } from "@/api/schema";
import type { Question } from "./params";

/** Returns a question's title in two parts: the direction in words, and the start's name. */
export function titleOf(question: Question, trace: TraceView | undefined): [string, string] {
  const start = trace?.nodes.find((node) => node.id === trace.start);
  return [
    question.direction === "backward" ? "What led to" : "What came of",
    start?.path ?? start?.name ?? question.select ?? "",
  ];
}
