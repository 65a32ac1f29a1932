import { CircleUser, LogOut } from "lucide-react";
import { http } from "@/api/client";
import { useQuickChange } from "@/api/useChange";
import { discardDrafts } from "@/lib/drafts";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { IconButton } from "@/ui/IconButton";
import { DialogButton } from "@/ui/DialogButton";
import { Text } from "@/ui/Text";
import { toast } from "@/ui/toast";
import { switchTo, useSession } from "./session";

export function NewPassword({ label, name = "password" }: { label: string; name?: string }) {
  return (
    <Field label={label} hint="At least 12 characters.">
      <input name={name} type="password" autoComplete="new-password" minLength={12} required />
    </Field>
  );
}

function PasswordDialog({ onClose }: { onClose: () => void }) {
  const send = async (field: (name: string) => string) => {
    await http.PUT("/api/v1/session/password", { body: { current: field("current"), new: field("new") } });
    toast("Your password is changed");
  };
  return (
    <FormDialog title="Change your password" action="Change" send={send} onClose={onClose}>
      <Field label="Current password">
        <input name="current" type="password" autoComplete="current-password" required />
      </Field>
      <NewPassword label="New password" name="new" />
    </FormDialog>
  );
}

export function Account() {
  const { name, role, has_password } = useSession();
  const change = useQuickChange();
  const signOut = async () => {
    await http.DELETE("/api/v1/session");
    discardDrafts(name);
    switchTo(null);
  };
  const who = (
    <>
      <CircleUser /> <Text className="clip">{name}</Text>
    </>
  );
  return (
    <>
      {has_password ? (
        <DialogButton
          className="button quiet account"
          title={`Role: ${role}. Change your password`}
          opens={(close) => <PasswordDialog onClose={close} />}
        >
          {who}
        </DialogButton>
      ) : (
        <span className="row muted account" title={`Role: ${role}`}>
          {who}
        </span>
      )}
      <IconButton icon={LogOut} label="Sign out" onClick={() => change(signOut)} />
    </>
  );
}
