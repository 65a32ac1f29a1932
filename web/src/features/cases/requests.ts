import { useState } from "react";
import { api, http, LIVE, queries } from "@/api/client";
import type { CaseChange, CaseView, NewCase } from "@/api/schema";

const CASE = "/api/v1/cases/{case_id}";

export function useCase(case_id: number) {
  return api.useQuery("get", CASE, { params: { path: { case_id } } }, LIVE);
}

/** Puts the case that a change answered with on screen at once. */
export function showCase({ data }: { data?: CaseView }): CaseView {
  queries.setQueryData(api.queryOptions("get", CASE, { params: { path: { case_id: data!.id } } }).queryKey, data);
  return data!;
}

export async function changeCase(case_id: number, body: CaseChange): Promise<number> {
  return showCase(await http.PATCH(CASE, { params: { path: { case_id } }, body })).version;
}

/** Names a part of a case among the drafts. The time tells it from the same number in another data folder. */
export function draftId({ id, created }: CaseView, part: string): string {
  return `case ${id} ${created} ${part}`;
}

/** Returns a function that opens a case and gives its id. However often it is retried, it opens only one. */
export function useOpenCase() {
  // `crypto.randomUUID` is missing from pages that are served over plain HTTP.
  const [key] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return async (body: NewCase) =>
    (await http.POST("/api/v1/cases", { params: { header: { "idempotency-key": key } }, body })).data!.id;
}
