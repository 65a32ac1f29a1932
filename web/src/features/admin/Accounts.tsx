import { Plus } from "lucide-react";
import { useState } from "react";
import { api, http } from "@/api/client";
import type { AccountChange, AccountView } from "@/api/schema";
import { useQuickChange } from "@/api/useChange";
import { NewPassword } from "@/features/session/Account";
import { ROLES, useSession } from "@/features/session/session";
import { visible } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { Select } from "@/ui/Select";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { ADMIN_POWERS, RoleField } from "./RoleField";

function NewAccount({ onClose }: { onClose: () => void }) {
  const send = (field: (name: string) => string) =>
    http.POST("/api/v1/accounts", {
      body: { name: field("name").trim(), role: field("role") as AccountView["role"], password: field("password") },
    });
  return (
    <FormDialog title="New account" action="Create" send={send} onClose={onClose}>
      <Field label="Name">
        <input name="name" autoComplete="off" required />
      </Field>
      <RoleField label="Role" name="role" options={ROLES} initial="analyst" />
      <NewPassword label="Password" />
    </FormDialog>
  );
}

function Row({ name, role, source, disabled, created, last_sign_in }: AccountView) {
  const change = useQuickChange();
  const [promoting, setPromoting] = useState(false);
  const own = useSession().name === name && { disabled: true, title: "Only another admin can change your access" };
  const set = (body: AccountChange) => http.PATCH("/api/v1/accounts/{name}", { params: { path: { name } }, body });
  const resetPassword = (close: () => void) => (
    <FormDialog
      title={visible(`Set the password of ${name}`)}
      action="Set"
      send={(field) => set({ password: field("password") })}
      onClose={close}
    >
      <NewPassword label="New password" />
    </FormDialog>
  );
  return (
    <tr>
      <td className="main">
        <Text className="strong">{name}</Text> {disabled && <Badge tone="danger">Disabled</Badge>}
      </td>
      <td>
        <Select
          aria-label={visible(`Role of ${name}`)}
          options={ROLES}
          value={role}
          {...own}
          onChange={(role) => (role === "admin" ? setPromoting(true) : change(() => set({ role })))}
        />
        {promoting && (
          <FormDialog
            title={visible(`Make ${name} an admin?`)}
            action="Make an admin"
            send={() => set({ role: "admin" })}
            onClose={() => setPromoting(false)}
          >
            <p>{ADMIN_POWERS}</p>
          </FormDialog>
        )}
      </td>
      <td className="nowrap">{source === "oidc" ? "Single sign-on" : "Password"}</td>
      <td className="muted">
        <Time value={created} />
      </td>
      <td className="muted">{last_sign_in ? <Time value={last_sign_in} /> : "Never"}</td>
      <td>
        <div className="row end">
          {source === "local" && (
            <DialogButton className="button small" opens={resetPassword}>
              Set password
            </DialogButton>
          )}
          <button className="button small" {...own} onClick={() => change(() => set({ disabled: !disabled }))}>
            {disabled ? "Enable" : "Disable"}
          </button>
        </div>
      </td>
    </tr>
  );
}

export function Accounts() {
  const query = api.useQuery("get", "/api/v1/accounts");
  return (
    <>
      <div className="row">
        <p className="muted grow">
          A viewer reads. An analyst also triages alerts and works on cases. An admin also manages access.
        </p>
        <DialogButton className="button primary" opens={(close) => <NewAccount onClose={close} />}>
          <Plus /> New account
        </DialogButton>
      </div>
      <Loaded query={query}>
        {({ accounts }) => (
          <Table
            label="Accounts"
            columns={["Name", "Role", "Signs in by", "Created", "Last sign-in", "(Actions)"]}
            empty="There are no accounts yet."
          >
            {accounts.map((account) => (
              <Row key={account.name} {...account} />
            ))}
          </Table>
        )}
      </Loaded>
    </>
  );
}
