import { Plus } from "lucide-react";
import { useState } from "react";
import { api, http, LIVE } from "@/api/client";
import { explain } from "@/api/problem";
import type { AttemptView, WebhookView } from "@/api/schema";
import { useSubmit } from "@/api/useChange";
import { Badge } from "@/ui/Badge";
import { Disclosure } from "@/ui/Disclosure";
import { Field } from "@/ui/form";
import { FormDialog } from "@/ui/FormDialog";
import { DialogButton } from "@/ui/DialogButton";
import { DeleteButton } from "@/ui/DeleteButton";
import { Loaded } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { toast } from "@/ui/toast";
import { OneTimeSecret } from "./OneTimeSecret";

function Attempts({ attempts }: { attempts: AttemptView[] }) {
  return (
    <ol className="stack tight small" aria-label="Last deliveries">
      {attempts.map(({ time, event, error }) => (
        <li key={time} className="row">
          <Time value={time} /> <code>{event}</code>
          <Badge tone={error ? "danger" : "good"}>{error ? "Failed" : "Delivered"}</Badge>
          <Text className="clip muted">{error}</Text>
        </li>
      ))}
    </ol>
  );
}

function TestButton({ id }: { id: string }) {
  const { submit, isPending } = useSubmit();
  const send = async () => {
    const { data } = await http.POST("/api/v1/webhooks/{webhook_id}/test", { params: { path: { webhook_id: id } } });
    if (data!.error) throw new Error(data!.error);
  };
  const test = () =>
    send().then(
      () => toast("The test was delivered"),
      (error) => toast(`The test failed: ${explain(error)}`, "danger"),
    );
  return (
    <button className="button small" disabled={isPending} onClick={() => submit(test)}>
      Send a test
    </button>
  );
}

function Row({ id, url, created, waiting, failed, last_error, attempts }: WebhookView) {
  return (
    <tr>
      <td className="main">
        <div className="clip">
          <Text className="mono">{url}</Text>
        </div>
        <div className="toned small" data-tone="danger">
          <Text>{last_error}</Text>
        </div>
        {attempts.length > 0 && (
          <Disclosure summary="Last deliveries">
            <Attempts attempts={attempts} />
          </Disclosure>
        )}
      </td>
      <td>{waiting}</td>
      <td>{failed}</td>
      <td className="muted">
        <Time value={created} />
      </td>
      <td>
        <div className="row end">
          <TestButton id={id} />
          <DeleteButton
            action="Delete the webhook"
            send={() => http.DELETE("/api/v1/webhooks/{webhook_id}", { params: { path: { webhook_id: id } } })}
          >
            Nothing more is sent to <Text className="mono">{url}</Text>.
          </DeleteButton>
        </div>
      </td>
    </tr>
  );
}

export function Webhooks() {
  const query = api.useQuery("get", "/api/v1/webhooks", {}, LIVE);
  const [secret, setSecret] = useState<string>();
  const send = async (field: (name: string) => string) =>
    setSecret((await http.POST("/api/v1/webhooks", { body: { url: field("url") } })).data!.secret);
  const dialog = (close: () => void) => (
    <FormDialog title="New webhook" action="Create" send={send} onClose={close}>
      <Field label="Address">
        <input name="url" type="url" placeholder="https://" required />
      </Field>
    </FormDialog>
  );
  return (
    <>
      <div className="row">
        <p className="muted grow">
          Each resolved alert is signed and posted to these addresses, with its entry points and impact.
        </p>
        <DialogButton className="button primary" opens={dialog}>
          <Plus /> New webhook
        </DialogButton>
      </div>
      <OneTimeSecret what="signing key" value={secret} />
      <Loaded query={query}>
        {({ webhooks }) => (
          <Table
            label="Webhooks"
            columns={["Address", "Waiting", "Given up", "Created", "(Actions)"]}
            empty="There are no webhooks yet."
          >
            {webhooks.map((one) => (
              <Row key={one.id} {...one} />
            ))}
          </Table>
        )}
      </Loaded>
    </>
  );
}
