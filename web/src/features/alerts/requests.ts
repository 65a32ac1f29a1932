import { http } from "@/api/client";
import type { Triage } from "@/api/schema";

export async function triage(ids: string[], body: Triage) {
  for (const alert_id of ids) await http.PATCH("/api/v1/alerts/{alert_id}", { params: { path: { alert_id } }, body });
}
