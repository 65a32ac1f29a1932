import { Plus } from "lucide-react";
import { useState } from "react";
import { api, http } from "@/api/client";
import type { TokenView } from "@/api/schema";
import { ROLES, useSession } from "@/features/session/session";
import { label } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { DeleteButton } from "@/ui/DeleteButton";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { OneTimeSecret } from "./OneTimeSecret";
import { RoleField } from "./RoleField";

function NewToken({ issued, onClose }: { issued: (token: string) => void; onClose: () => void }) {
  const send = async (field: (name: string) => string) => {
    const body = {
      name: field("name").trim(),
      scope: field("scope") as TokenView["scope"],
      days: Number(field("days")) || undefined,
    };
    issued((await http.POST("/api/v1/tokens", { body })).data!.token);
  };
  return (
    <FormDialog title="New API token" action="Create" send={send} onClose={onClose}>
      <Field label="Name">
        <input name="name" autoComplete="off" required />
      </Field>
      <RoleField label="Scope" name="scope" options={["sensor", ...ROLES]} initial="sensor" />
      <Field label="Days until it expires" hint="Leave it empty for never.">
        <input name="days" type="number" min={1} max={3650} />
      </Field>
    </FormDialog>
  );
}

function Row({ id, name, scope, created, created_by, expires, last_used, revoked }: TokenView) {
  const isOwn = useSession().token === id;
  return (
    <tr>
      <td className="main">
        <Text className="strong">{name}</Text> {revoked && <Badge tone="danger">Revoked</Badge>}
        {isOwn && <Badge tone="accent">Yours</Badge>}
      </td>
      <td>{label(scope)}</td>
      <td className="muted nowrap">
        <Time value={created} /> by <Text>{created_by}</Text>
      </td>
      <td className="muted">{expires ? <Time value={expires} /> : "Never"}</td>
      <td className="muted">{last_used ? <Time value={last_used} /> : "Never"}</td>
      <td>
        {!revoked && (
          <DeleteButton
            action="Revoke the token"
            send={() => http.DELETE("/api/v1/tokens/{token_id}", { params: { path: { token_id: id } } })}
          >
            Whatever uses <Text className="strong">{name}</Text> is refused from now on.{" "}
            {isOwn && (
              <strong>
                You signed in with this token, so you will be signed out. If you have no other way in, only{" "}
                <code>backtrail tokens create</code> on the server gets you back.
              </strong>
            )}
          </DeleteButton>
        )}
      </td>
    </tr>
  );
}

export function Tokens() {
  const query = api.useQuery("get", "/api/v1/tokens");
  const [token, setToken] = useState<string>();
  return (
    <>
      <div className="row">
        <p className="muted grow">
          For sensors and scripts. The sensor scope can only post alerts and read their results.
        </p>
        <DialogButton className="button primary" opens={(close) => <NewToken issued={setToken} onClose={close} />}>
          <Plus /> New token
        </DialogButton>
      </div>
      <OneTimeSecret what="token" value={token} />
      <Loaded query={query}>
        {({ tokens }) => (
          <Table
            label="API tokens"
            columns={["Name", "Scope", "Created", "Expires", "Last used", "(Actions)"]}
            empty="There are no tokens yet."
          >
            {tokens.map((one) => (
              <Row key={one.id} {...one} />
            ))}
          </Table>
        )}
      </Loaded>
    </>
  );
}
