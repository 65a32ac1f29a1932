import { useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { useEffect, useState } from "react";
import { createPortal } from "react-dom";
import { Link, Redirect } from "wouter";
import { explain, statusOf } from "@/api/problem";
import type { TraceView } from "@/api/schema";
import { warmUp } from "@/features/canvas/engine";
import { SaveView } from "@/features/cases/SaveView";
import { LookInArchive } from "@/features/history/Restore";
import { searchLink } from "@/features/search/params";
import { useUrlState } from "@/lib/useUrlState";
import { Empty, Loading, Unavailable } from "@/ui/states";
import { Text } from "@/ui/Text";
import { WorkbenchView } from "./WorkbenchView";
import { QUESTION, traceLink, type Question } from "./params";
import { QuestionBar } from "./QuestionBar";
import { fetchTrace, titleOf } from "./question";
import { useWorkbench } from "./useWorkbench";

function NoStart({ question, error }: { question: Question; error: unknown }) {
  const { select = "", at, host } = question;
  return (
    <Empty icon={SearchX} title={statusOf(error) === 404 ? "Nothing matches" : "This question cannot be asked"}>
      <p role="alert">
        <Text>{explain(error)}</Text>
      </p>
      <div className="row">
        {(at ?? host) && (
          <Link className="button" href={traceLink({ select })}>
            Try any time and host
          </Link>
        )}
        <Link className="button" href={searchLink(select.slice(select.indexOf(":") + 1))}>
          Search for it
        </Link>
        {statusOf(error) === 404 && <LookInArchive question={question} />}
        <Link className="button" href="/hosts">
          See what was recorded
        </Link>
      </div>
    </Empty>
  );
}

/** Shows a trace. Its buttons go into the question bar, which stays mounted so that it keeps the focus. */
function Answer({ trace, question, slot }: { trace: TraceView; question: Question; slot: HTMLElement | null }) {
  const workbench = useWorkbench(trace, question);
  return (
    <>
      <WorkbenchView workbench={workbench} />
      {slot && createPortal(<SaveView workbench={workbench} title={titleOf(question, trace).join(" ")} />, slot)}
    </>
  );
}

export function TracePage() {
  const [question] = useUrlState(QUESTION);
  // Asking for another entry point keeps the layout; any other change starts a new one.
  const picture = traceLink({ ...question, entries: undefined });
  const { data, error, refetch } = useQuery<TraceView>({
    queryKey: ["trace", picture, question.entries],
    placeholderData: (previous, query) => (query?.queryKey[1] === picture ? previous : undefined),
    queryFn: ({ signal }) => fetchTrace(question, signal),
    enabled: Boolean(question.select),
  });
  const [slot, setSlot] = useState<HTMLElement | null>(null);
  useEffect(warmUp, []);
  if (!question.select) return <Redirect to="/" replace />;
  return (
    <>
      <QuestionBar question={question} trace={data} slotRef={setSlot} />
      {data ? (
        <Answer key={picture} trace={data} question={question} slot={slot} />
      ) : !error ? (
        <Loading>{`Tracing ${question.direction}`}</Loading>
      ) : [400, 404, 422].includes(statusOf(error) ?? 0) ? (
        <NoStart question={question} error={error} />
      ) : (
        <Unavailable error={error} retry={refetch} />
      )}
    </>
  );
}
