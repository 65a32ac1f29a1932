import { api, http } from "@/api/client";
import type { CaseChange } from "@/api/schema";

export function useCase(case_id: number) {
  return api.useQuery(
    "get",
    "/api/v1/cases/{case_id}",
    { params: { path: { case_id } } },
    { refetchOnWindowFocus: true },
  );
}

export function changeCase(case_id: number, body: CaseChange) {
  return http.PATCH("/api/v1/cases/{case_id}", { params: { path: { case_id } }, body });
}
