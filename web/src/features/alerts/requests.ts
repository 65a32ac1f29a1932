import { http, UNMASKED } from "@/api/client";
import type { Triage } from "@/api/schema";
import { queryOf, type Filters } from "./filters";

export async function triage(ids: string[], body: Triage) {
  for (const alert_id of ids) await http.PATCH("/api/v1/alerts/{alert_id}", { params: { path: { alert_id } }, body });
}

/** Changes all that the filters leave, up to the newest alert that the analyst has seen. */
export function triageAll(filters: Filters, newest: string, change: Triage) {
  return http.PATCH("/api/v1/alerts", { params: { query: queryOf(filters) }, body: { ...change, newest } });
}

export async function exactRecord(alert_id: string): Promise<string> {
  const params = { path: { alert_id }, query: UNMASKED };
  return (await http.GET("/api/v1/alerts/{alert_id}", { params })).data!.raw;
}
