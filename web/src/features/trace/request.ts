/** Sends, changes and describes the question that a trace answers. */
import { http } from "@/api/client";
import type { TraceView } from "@/api/schema";
import { writeParams } from "@/lib/params";
import { shellQuote } from "@/lib/text";
import { QUESTION, type Question } from "./params";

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
