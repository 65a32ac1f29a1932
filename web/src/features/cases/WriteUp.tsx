import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { http } from "@/api/client";
import type { CaseView } from "@/api/schema";
import { Badge } from "@/ui/Badge";
import { Section } from "@/ui/Page";
import { Prose } from "@/ui/Text";
import { Editable } from "./Editable";
import { changeCase, draftId } from "./requests";

/** Each field, with its name and its heading in the report. */
const PARTS = [
  ["summary", "Summary", "What happened"],
  ["root_cause", "Root cause", "How they got in"],
  ["impact", "Impact", "What was taken or changed"],
  ["actions", "Actions", "What to do"],
  ["questions", "Open questions", "What is unknown"],
] as const;

/** Returns the sentences that the server writes from the evidence. They change only with it, the alerts and the verdict. */
function useSuggestions({ id, evidence, verdict, alerts }: CaseView) {
  return useQuery({
    queryKey: ["suggestions", id, verdict, alerts.length, evidence.map((frozen) => frozen.id)],
    queryFn: async () => (await http.GET("/api/v1/cases/{case_id}/draft", { params: { path: { case_id: id } } })).data,
    enabled: evidence.length > 0,
    placeholderData: evidence.length ? keepPreviousData : undefined,
  }).data;
}

/** Shows and edits the report's first page. A part that nobody has written is drafted from the evidence. */
export function WriteUp({ record }: { record: CaseView }) {
  const suggestions = useSuggestions(record);
  return (
    <Section
      title="Write-up"
      className="card padded"
      actions={<span className="muted small">The report&apos;s first page</span>}
    >
      <ul className="entries write-up">
        {PARTS.map(([field, name, heading]) => (
          <li key={field} className="row top">
            <h3>
              {name} <span className="muted small">{heading}</span>
            </h3>
            <Editable
              label={name}
              id={draftId(record, field)}
              value={record[field]}
              suggestion={suggestions?.[field]}
              version={record.version}
              save={(text, version) => changeCase(record.id, { version, [field]: text })}
            >
              {record[field] ? (
                <Prose>{record[field]}</Prose>
              ) : suggestions?.[field] ? (
                <>
                  <Prose>{suggestions[field]}</Prose>
                  <Badge title="The report uses this until you edit it">Drafted from the evidence</Badge>
                </>
              ) : (
                <span className="muted small">Not written yet.</span>
              )}
            </Editable>
          </li>
        ))}
      </ul>
    </Section>
  );
}
