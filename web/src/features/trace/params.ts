/** The URL parameters of the workbench. */
import { choice, count, flag, list, text, writeParams, type Values } from "@/lib/params";

/** The parameters of the trace query. */
export const QUESTION = {
  select: text,
  direction: choice("backward", "forward"),
  at: text,
  host: text,
  all: flag,
  starts: choice("usual", "every", "last"),
  since: text,
  until: text,
  depth: count,
  exclude: list,
  entries: count,
};

/** The analyst's edits to the result. Each can be undone. */
export const EDITS = { add: list, path: list, hide: list, fold: list, malicious: list, benign: list };

/** The selected node or line. */
export const FOCUS = { node: text, link: text };
export const PANEL = { panel: choice("findings", "timeline", "processes", "table") };

export type Question = Values<typeof QUESTION>;
export type Edits = Values<typeof EDITS>;
export type Direction = Question["direction"];
export type Mark = "malicious" | "benign";

export function traceLink(view: Partial<Question & Edits & Values<typeof FOCUS>>): string {
  return `/trace?${writeParams({ ...QUESTION, ...EDITS, ...FOCUS }, view)}`;
}
