import { queryOptions, useQuery } from "@tanstack/react-query";
import { ClipboardList, ListTree } from "lucide-react";
import { useState } from "react";
import { http, queries } from "@/api/client";
import type { Question } from "@/features/trace/params";
import { traceParams } from "@/features/trace/question";
import type { Workbench } from "@/features/trace/useWorkbench";
import { groupBy } from "@/lib/groupBy";
import { copy } from "@/ui/copy";
import { ErrorNotice } from "@/ui/states";
import { toastError } from "@/ui/toast";
import { TruncatedList } from "@/ui/TruncatedList";
import { Finding, Group } from "./Finding";
import { cleanUpList, impactReason, impactTitle, pathToImpact } from "./impact";

/** Returns the query for every effect singly, where the story counts like ones as one item. */
function everyEffect(question: Question) {
  return queryOptions({
    queryKey: ["every effect", question],
    queryFn: async ({ signal }) => {
      const { path, query } = traceParams({ ...question, direction: "forward" });
      const params = { path, query: { ...query, list_each: true } };
      return (await http.GET("/api/v1/trace/{direction}", { params, signal })).data!.impact;
    },
    staleTime: 60_000,
  });
}

export function ImpactList({ workbench }: { workbench: Workbench }) {
  const { trace, question, frozen } = workbench;
  const [listEach, setListEach] = useState(false);
  const each = useQuery({ ...everyEffect(question), enabled: listEach });
  const impact = (listEach ? each.data : undefined) ?? trace.impact;
  if (!impact.length) return null;
  const canUnfold = !frozen && impact.some((item) => item.count);
  const spansHosts = new Set(impact.map((item) => item.host)).size > 1;
  const copyAll = async () =>
    copy(cleanUpList(canUnfold ? await queries.fetchQuery(everyEffect(question)) : impact), "the clean-up list");
  return (
    <>
      {[...groupBy(impact, (item) => item.category)].map(([category, items]) => (
        <Group key={category} title={impactTitle(category)}>
          <TruncatedList>
            {items.map((item) => (
              <Finding
                key={item.node}
                workbench={workbench}
                id={item.node}
                name={item.name}
                reason={spansHosts ? `${item.host}: ${impactReason(item)}` : impactReason(item)}
                bring={() => workbench.add(pathToImpact(item, trace.start))}
              />
            ))}
          </TruncatedList>
        </Group>
      ))}
      <ErrorNotice error={each.error} />
      {canUnfold && (
        <button className="button small clean-up" disabled={each.isFetching} onClick={() => setListEach(true)}>
          <ListTree /> List every effect singly
        </button>
      )}
      <button className="button small clean-up" onClick={() => void copyAll().catch(toastError)}>
        <ClipboardList /> Copy as a clean-up list
      </button>
    </>
  );
}
