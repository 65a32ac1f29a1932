import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { api, http } from "@/api/client";
import { explain } from "@/api/problem";
import type { GroupView } from "@/api/schema";
import { useDraft } from "@/lib/drafts";
import { plural } from "@/lib/text";
import { Field, type FieldReader } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { Select } from "@/ui/Select";
import { ErrorNotice } from "@/ui/states";

/** Returns the documents that the editor can start from: the group's earlier rules and the profiles. */
function useSources(group = "") {
  const profiles = api.useQuery("get", "/api/v1/profiles").data?.profiles ?? [];
  const history = api.useQuery("get", "/api/v1/rules/{group}", { params: { path: { group } } }, { enabled: !!group });
  const earlier = (history.data?.publications ?? []).flatMap(({ text, version, author, published }) =>
    text ? [{ title: `${version}, by ${author} on ${published.slice(0, 10)}`, text }] : [],
  );
  return [...earlier, ...profiles];
}

/** Selects the line that an error names, since a text area shows no line numbers. */
function selectErrorLine(area: HTMLTextAreaElement | null, refusal: string) {
  const line = Number(/^line (\d+):/i.exec(refusal)?.[1]);
  if (!area || !line) return;
  const lines = area.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  area.focus();
  area.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
  area.scrollTop = (area.scrollHeight * line) / lines.length - area.clientHeight / 2;
}

interface Draft {
  text: string;
  /** The texts that "Start from" has replaced, oldest first. */
  replaced: string[];
}

/** Edits, checks and publishes a group's rules. The draft stays until it is published or discarded. */
export function RuleEditor({ group, onClose }: { group?: GroupView; onClose: () => void }) {
  const [draft, setDraft] = useDraft<Draft>(`rules ${group?.name ?? ""}`);
  const { text, replaced } = draft ?? { text: group?.rules?.text ?? "", replaced: [] };
  const sources = useSources(group?.name);
  const area = useRef<HTMLTextAreaElement>(null);
  const pointAt = (error: unknown) => {
    selectErrorLine(area.current, explain(error));
    throw error;
  };
  const check = useMutation({
    mutationFn: (text: string) => http.POST("/api/v1/rule-checks", { body: { text } }).catch(pointAt),
  });
  const checked = check.variables === text ? check : undefined;
  const publish = async (field: FieldReader) => {
    check.reset();
    const params = { path: { group: group?.name ?? field("group") } };
    await http.PUT("/api/v1/rules/{group}", { params, body: { text } }).catch(pointAt);
    setDraft(undefined);
  };
  const startFrom = (index: string) => {
    const source = sources[Number(index)];
    if (source) setDraft({ text: source.text, replaced: text ? [...replaced, text] : replaced });
  };
  const buttons = (
    <>
      {replaced.length > 0 && (
        <button
          type="button"
          className="button quiet"
          onClick={() => setDraft({ text: replaced.at(-1)!, replaced: replaced.slice(0, -1) })}
        >
          Bring back the earlier text
        </button>
      )}
      {draft && (
        <button type="button" className="button quiet" onClick={() => setDraft(undefined)}>
          Discard the draft
        </button>
      )}
      <button type="button" className="button" onClick={() => check.mutate(text)}>
        Check
      </button>
    </>
  );
  return (
    <FormDialog
      title={`Publish rules${group ? ` to ${group.name}` : ""}`}
      action="Publish"
      send={publish}
      onClose={onClose}
      extra={buttons}
      wide
    >
      {!group && (
        <Field label="Group" hint="One of the collectors' control.groups, or all for every host.">
          <input name="group" required pattern="[\w.\-]{1,47}" title="Up to 47 letters, digits and . _ -" />
        </Field>
      )}
      <Field label="Start from">
        <Select
          options={[["", "Choose…"], ...sources.map(({ title }, index) => [`${index}`, title] as const)]}
          value=""
          onChange={startFrom}
        />
      </Field>
      <Field label="Rules" hint="These replace all the rules of the group's hosts, within seconds.">
        <textarea
          ref={area}
          className="mono document"
          wrap="off"
          spellCheck={false}
          required
          value={text}
          onChange={({ target }) => setDraft({ text: target.value, replaced })}
        />
      </Field>
      <ErrorNotice error={checked?.error} />
      {checked?.data?.data && (
        <p className="notice" data-tone="good" role="status">
          The document is valid: the level {checked.data.data.level} and {plural(checked.data.data.rules, "rule")}.
        </p>
      )}
    </FormDialog>
  );
}
