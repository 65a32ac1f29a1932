import { Plus } from "lucide-react";
import { useRef, useState } from "react";
import { api, http, LIVE } from "@/api/client";
import { explain } from "@/api/problem";
import type { GroupView } from "@/api/schema";
import { Badge } from "@/ui/Badge";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { DeleteButton } from "@/ui/DeleteButton";
import { Select } from "@/ui/Select";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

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
  const line = Number(/^line (\d+):/.exec(refusal)?.[1]);
  if (!area || !line) return;
  const lines = area.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  area.focus();
  area.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
  area.scrollTop = (area.scrollHeight * line) / lines.length - area.clientHeight / 2;
}

function Editor({ group, onClose }: { group?: GroupView; onClose: () => void }) {
  const [text, setText] = useState(group?.rules?.text ?? "");
  const sources = useSources(group?.name);
  const area = useRef<HTMLTextAreaElement>(null);
  const send = async (field: (name: string) => string) => {
    try {
      await http.PUT("/api/v1/rules/{group}", { params: { path: { group: field("group") } }, body: { text } });
    } catch (error) {
      selectErrorLine(area.current, explain(error));
      throw error;
    }
  };
  return (
    <FormDialog title="Publish rules" action="Publish" send={send} onClose={onClose} wide>
      <Field label="Group" hint="One of the collectors' control.groups, or all for every host.">
        <input name="group" defaultValue={group?.name} readOnly={!!group} required pattern="[\w.\-]{1,47}" />
      </Field>
      <Field label="Start from">
        <Select
          options={[["", "Choose…"], ...sources.map(({ title }, index) => [`${index}`, title] as const)]}
          onChange={(index) => index && setText(sources[Number(index)]?.text ?? text)}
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
          onChange={({ target }) => setText(target.value)}
        />
      </Field>
    </FormDialog>
  );
}

function Row({ group }: { group: GroupView }) {
  const { name, rules, hosts, in_force } = group;
  return (
    <tr>
      <td className="main">
        <Text className="strong">{name}</Text>
      </td>
      <td className="mono">{rules?.version ?? <span className="muted">None</span>}</td>
      <td>{hosts}</td>
      <td>
        {rules?.sent && (
          <Badge tone={hosts && in_force === hosts ? "good" : "warning"}>{`${in_force} of ${hosts}`}</Badge>
        )}
        {rules?.sent === false && <Badge tone="danger">Waiting for Kafka</Badge>}
      </td>
      <td className="muted nowrap">
        {rules && (
          <>
            <Time value={rules.published} /> by <Text>{rules.author}</Text>
          </>
        )}
      </td>
      <td>
        <div className="row end">
          <DialogButton className="button small" opens={(close) => <Editor group={group} onClose={close} />}>
            Edit
          </DialogButton>
          {rules && (
            <DeleteButton
              action="Withdraw the rules"
              send={() => http.DELETE("/api/v1/rules/{group}", { params: { path: { group: name } } })}
            >
              Every host in <Text className="strong">{name}</Text> goes back to the rules of its own file.
            </DeleteButton>
          )}
        </div>
      </td>
    </tr>
  );
}

export function Rules() {
  return (
    <Loaded query={api.useQuery("get", "/api/v1/rules", {}, LIVE)}>
      {({ groups, key }) => (
        <>
          <div className="row">
            <p className="muted grow">
              What collectors record and deny. A host runs the rules that were last published to any of its groups.
            </p>
            <DialogButton className="button primary" disabled={!key} opens={(close) => <Editor onClose={close} />}>
              <Plus /> Publish rules
            </DialogButton>
          </div>
          <Table
            label="Groups"
            columns={["Group", "Version", "Hosts", "In force on", "Published", "(Actions)"]}
            empty="No host listens for rules yet, and none are published."
          >
            {groups.map((group) => (
              <Row key={group.name} group={group} />
            ))}
          </Table>
          <p className="muted small">
            {key ? (
              <>
                A collector listens once its control.key is <span className="mono">{key}</span>
              </>
            ) : (
              "To publish, set BACKTRAIL_KAFKA and BACKTRAIL_CONTROL_KEY on the server."
            )}
          </p>
        </>
      )}
    </Loaded>
  );
}
