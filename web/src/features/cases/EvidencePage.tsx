import { GitCompareArrows, Snowflake } from "lucide-react";
import { Link } from "wouter";
import { api } from "@/api/client";
import type { EvidenceView } from "@/api/schema";
import { WorkbenchView } from "@/features/trace/WorkbenchView";
import { useFrozenWorkbench } from "@/features/trace/useWorkbench";
import { visible } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { DialogButton } from "@/ui/DialogButton";
import { Breadcrumb, WindowTitle } from "@/ui/Page";
import { Loading, Unavailable } from "@/ui/states";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { useCase } from "./requests";
import { Comparison } from "./Comparison";

function Evidence({ caseId, evidence }: { caseId: number; evidence: EvidenceView }) {
  const workbench = useFrozenWorkbench(evidence, useCase(caseId).data?.notes);
  return (
    <>
      <div className="workbench-bar">
        <WindowTitle>{visible(evidence.title)}</WindowTitle>
        <Breadcrumb href={`/cases/${caseId}`}>{`Case ${caseId}`}</Breadcrumb>
        <h1 className="clip">
          <Text>{evidence.title}</Text>
        </h1>
        <Badge tone="process">
          <Snowflake /> Frozen
        </Badge>
        <span className="muted small clip grow">
          by <Text>{evidence.author}</Text> at <Time value={evidence.frozen} />
        </span>
        <DialogButton
          opens={(close) => <Comparison path={{ case_id: caseId, evidence_id: evidence.id }} onClose={close} />}
        >
          <GitCompareArrows /> Compare with today
        </DialogButton>
        {evidence.link && (
          <Link className="button" href={evidence.link}>
            Open the live view
          </Link>
        )}
      </div>
      <WorkbenchView workbench={workbench} />
    </>
  );
}

export function EvidencePage({ params }: { params: { id: string; evidence: string } }) {
  const path = { case_id: Number(params.id), evidence_id: Number(params.evidence) };
  const { data, error, refetch } = api.useQuery("get", "/api/v1/cases/{case_id}/evidence/{evidence_id}", {
    params: { path },
  });
  if (data) return <Evidence caseId={path.case_id} evidence={data} />;
  return error ? <Unavailable error={error} retry={refetch} /> : <Loading />;
}
