import { choice, text, type Values } from "@/lib/params";
import { QUALITIES, SEVERITIES } from "./badges";

export const FILTERS = {
  status: choice("open", "new", "investigating", "closed", "all"),
  q: text,
  owner: text,
  severity: choice("any", ...SEVERITIES),
  quality: choice("any", ...QUALITIES),
  sensor: text,
  host: text,
  storm: text,
};

export type Filters = Values<typeof FILTERS>;

/** Converts the filters to API parameters. A severity includes every higher one. */
export function queryOf({ status, severity, quality, ...rest }: Filters) {
  return {
    ...rest,
    status: status === "all" ? [] : status === "open" ? ["new" as const, "investigating" as const] : [status],
    severity: severity === "any" ? [] : SEVERITIES.slice(0, SEVERITIES.indexOf(severity) + 1),
    quality: quality === "any" ? [] : [quality],
  };
}
