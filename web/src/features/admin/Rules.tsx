import { Plus } from "lucide-react";
import { api, http, LIVE } from "@/api/client";
import type { GroupView } from "@/api/schema";
import { Badge } from "@/ui/Badge";
import { DialogButton } from "@/ui/DialogButton";
import { DeleteButton } from "@/ui/DeleteButton";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { RuleEditor } from "./RuleEditor";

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
          <DialogButton className="button small" opens={(close) => <RuleEditor group={group} onClose={close} />}>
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
            <DialogButton className="button primary" opens={(close) => <RuleEditor onClose={close} />}>
              <Plus /> {key ? "Publish rules" : "Write and check rules"}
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
