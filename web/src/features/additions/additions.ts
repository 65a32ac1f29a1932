/** Additions are nodes that an analyst adds to a trace. Each is one request, serialised into the URL. */
import { queryOptions } from "@tanstack/react-query";
import { http } from "@/api/client";
import type { Kind, Subgraph } from "@/api/schema";
import type { Direction, Question } from "@/features/trace/params";
import { traceParams } from "@/features/trace/question";

export type Source =
  | { ask: "hop"; of: string; way: Direction; op?: string; kind?: string; at?: string }
  | { ask: "group" | "ancestry" | "commands"; of: string }
  | { ask: "path"; from: string; to: string; at?: string };

/** One page of a source, or `only` one node of that page. */
export type Addition = Source & { cursor?: string; only?: string };

const PAGE = 12;

export function writeAddition(addition: Addition): string {
  const fields = Object.entries(addition).filter(([, value]) => value !== undefined);
  return fields
    .map((field) => field.map(encodeURIComponent).join("~"))
    .join(" ")
    .replaceAll("%3A", ":");
}

export function readAddition(text: string): Addition {
  return Object.fromEntries(
    new URLSearchParams(
      text
        .split(" ")
        .map((field) => field.replace("~", "="))
        .join("&"),
    ),
  ) as Addition;
}

/** Lists a group's members, or a node's hidden neighbours. An incident's come from either of its two traces. */
async function openGroup(group: string, question: Question, page: { cursor?: string }, signal: AbortSignal) {
  const { path, query } = traceParams(question);
  const ask = (direction: Direction) =>
    http.GET("/api/v1/trace/{direction}/groups/{group}", {
      params: { path: { direction, group }, query: { ...query, ...page } },
      signal,
    });
  const own = ask(path.direction);
  if (!question.select?.startsWith("incident:")) return own;
  const found = await own.catch(() => undefined);
  return found?.data?.nodes.length ? found : ask(path.direction === "forward" ? "backward" : "forward");
}

function request(addition: Addition, question: Question, signal: AbortSignal) {
  const page = { cursor: addition.cursor, limit: PAGE };
  switch (addition.ask) {
    case "hop": {
      const { of, way, op, kind, at } = addition;
      const query = { select: `id:${of}`, op, kind: kind as Kind, at, ...page };
      return http.GET("/api/v1/hop/{direction}", { params: { path: { direction: way }, query }, signal });
    }
    case "group":
      return openGroup(addition.of, question, page, signal);
    case "ancestry":
    case "commands":
      return http.GET(`/api/v1/${addition.ask}`, { params: { query: { select: `id:${addition.of}` } }, signal });
    case "path":
      return http.GET("/api/v1/path", {
        params: { query: { from: addition.from, to: addition.to, at: addition.at } },
        signal,
      });
    default:
      throw new Error("The link asks for an addition of an unknown kind.");
  }
}

/** Returns the query for an addition's whole page, which the details panel and the graph share. */
export function pageQuery(addition: Addition, question: Question) {
  return queryOptions({
    queryKey: ["addition", { ...addition, only: undefined }, addition.ask === "group" && question],
    queryFn: async ({ signal }): Promise<Subgraph> => (await request(addition, question, signal)).data!,
    staleTime: 60_000,
  });
}

/** Returns the part of a page that an addition selects. `merge` later drops edges to absent nodes. */
export function partOf({ only }: Addition, page: Subgraph): Subgraph {
  return only ? { ...page, nodes: page.nodes.filter((node) => node.id === only) } : page;
}
