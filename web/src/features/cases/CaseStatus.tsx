import { X } from "lucide-react";
import { http } from "@/api/client";
import type { CaseChange, CaseView } from "@/api/schema";
import { useQuickChange } from "@/api/useChange";
import { SEVERITIES } from "@/features/alerts/badges";
import { OwnerSelect } from "@/features/session/OwnerSelect";
import { useCan } from "@/features/session/session";
import { Facts } from "@/ui/Facts";
import { Form } from "@/ui/form";
import { Section } from "@/ui/Page";
import { Select } from "@/ui/Select";
import { Time } from "@/ui/Time";
import { changeCase } from "./requests";

const TECHNIQUE = "/api/v1/cases/{case_id}/techniques/{technique}";

function Techniques({ record }: { record: CaseView }) {
  const change = useQuickChange();
  const canEdit = useCan("analyst");
  const named = (technique: string) => ({ params: { path: { case_id: record.id, technique } } });
  return (
    <Section title="ATT&CK techniques" className="card padded">
      <div className="row wrap">
        {record.techniques.map((technique) => (
          <button
            key={technique}
            className="chip"
            title={canEdit ? "Remove" : undefined}
            disabled={!canEdit}
            onClick={() => change(() => http.DELETE(TECHNIQUE, named(technique)))}
          >
            {technique} {canEdit && <X />}
          </button>
        ))}
        {!record.techniques.length && <span className="muted">None yet.</span>}
      </div>
      {canEdit && (
        <Form
          className="row"
          onSubmit={(field, form) =>
            change(() => http.PUT(TECHNIQUE, named(field("id").toUpperCase())).then(() => form.reset()))
          }
        >
          <input
            name="id"
            className="grow"
            aria-label="Technique"
            placeholder="T1505.003"
            pattern="[Tt][0-9]{4}(\.[0-9]{3})?"
            title="An id such as T1059 or T1505.003"
            required
          />
          <button className="button">Tag</button>
        </Form>
      )}
    </Section>
  );
}

/** Shows and edits a case's owner, status, verdict, severity and techniques. */
export function CaseStatus({ record }: { record: CaseView }) {
  const change = useQuickChange();
  const disabled = !useCan("analyst");
  const set = (fields: Omit<CaseChange, "version">) =>
    change(() => changeCase(record.id, { version: record.version, ...fields }));
  return (
    <>
      <Section title="Status and verdict" className="card padded">
        <Facts
          className="controls"
          facts={{
            Owner: <OwnerSelect owner={record.owner} onChange={(owner) => set({ owner })} />,
            Status: (
              <Select
                aria-label="Status"
                disabled={disabled}
                options={["open", "contained", "closed"]}
                value={record.status}
                onChange={(status) => set({ status })}
              />
            ),
            Verdict: (
              <Select
                aria-label="Verdict"
                disabled={disabled}
                options={["undecided", "malicious", "benign", "false_positive", "inconclusive"]}
                value={record.verdict}
                onChange={(verdict) => set({ verdict })}
              />
            ),
            Severity: (
              <Select
                aria-label="Severity"
                disabled={disabled}
                options={SEVERITIES}
                value={record.severity}
                onChange={(severity) => set({ severity })}
              />
            ),
            "Opened by": record.created_by,
            Opened: <Time value={record.created} />,
            Updated: <Time value={record.updated} />,
          }}
        />
      </Section>
      <Techniques record={record} />
    </>
  );
}
