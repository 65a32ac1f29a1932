import { http } from "@/api/client";
import type { IncidentChange } from "@/api/schema";

export function changeIncident(incident_id: string, body: IncidentChange) {
  return http.PATCH("/api/v1/incidents/{incident_id}", { params: { path: { incident_id } }, body });
}
