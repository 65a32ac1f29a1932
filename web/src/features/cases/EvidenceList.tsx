import { Download, Snowflake } from "lucide-react";
import { Link } from "wouter";
import { http } from "@/api/client";
import type { CaseView } from "@/api/schema";
import { useCan, useMayChange } from "@/features/session/session";
import { plural } from "@/lib/text";
import { Section } from "@/ui/Page";
import { DeleteButton } from "@/ui/DeleteButton";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

export function EvidenceList({ record }: { record: CaseView }) {
  const mayChange = useMayChange();
  const isAnalyst = useCan("analyst");
  return (
    <Section title="Evidence" className="card padded">
      {!record.evidence.length && (
        <p className="muted">
          In any trace, choose <strong>Add to case</strong>. A frozen copy is kept here, and outlives retention.
        </p>
      )}
      <ul className="entries">
        {record.evidence.map(({ id, title, author, frozen, node_count, sha256 }) => (
          <li key={id} className="row">
            <Snowflake className="toned" data-tone="process" />
            <div className="grow">
              <Link className="strong prose" href={`/cases/${record.id}/evidence/${id}`}>
                <Text>{title}</Text>
              </Link>
              <div className="muted small clip">
                {plural(node_count, "node")} · <Text>{author}</Text> · <Time value={frozen} /> ·{" "}
                <span title={sha256}>SHA-256 {sha256.slice(0, 12)}…</span>
              </div>
            </div>
            {isAnalyst && (
              <a
                className="button quiet icon small"
                aria-label="Download the hashed file"
                title="Download the hashed file, in which nothing is masked"
                href={`/api/v1/cases/${record.id}/evidence/${id}/file`}
                download
              >
                <Download />
              </a>
            )}
            {mayChange(author) && (
              <DeleteButton
                action="Delete the evidence"
                send={() =>
                  http.DELETE("/api/v1/cases/{case_id}/evidence/{evidence_id}", {
                    params: { path: { case_id: record.id, evidence_id: id } },
                  })
                }
              >
                If retention has removed these events, this is the only copy.
              </DeleteButton>
            )}
          </li>
        ))}
      </ul>
    </Section>
  );
}
