import { api, http, LIVE } from "@/api/client";
import { useCan } from "@/features/session/session";
import { visible } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Dialog } from "@/ui/Dialog";
import { DialogButton } from "@/ui/DialogButton";
import { Section } from "@/ui/Page";
import { DeleteButton } from "@/ui/DeleteButton";
import { ErrorNotice } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { ImportReport } from "./ImportReport";

export function Datasets() {
  const { data, error } = api.useQuery("get", "/api/v1/datasets", {}, LIVE);
  const canDelete = useCan("admin");
  if (!data?.datasets.length) return <ErrorNotice error={error} />;
  return (
    <Section title="Imports">
      <Table label="Imports" columns={["Name", "Hosts", "Format", "From", "Until", "(Actions)"]}>
        {data.datasets.map(({ name, hosts, formats, first, last, complete }) => (
          <tr key={name}>
            <td>
              <DialogButton
                className="link"
                title="Open its report"
                opens={(close) => (
                  <Dialog title={visible(name)} wide onClose={close}>
                    <ImportReport dataset={name} onLeave={close} />
                  </Dialog>
                )}
              >
                <Text className="strong prose">{name}</Text>
              </DialogButton>{" "}
              {!complete && <Badge tone="danger">Incomplete</Badge>}
            </td>
            <td>
              <Text>{hosts.join(", ")}</Text>
            </td>
            <td>{formats.join(", ")}</td>
            <td className="muted">{first && <Time value={first} />}</td>
            <td className="muted">{last && <Time value={last} />}</td>
            <td>
              {canDelete && (
                <DeleteButton
                  action="Delete the import"
                  send={() => http.DELETE("/api/v1/datasets/{name}", { params: { path: { name } } })}
                >
                  What <Text className="strong">{name}</Text> added leaves the graph. Evidence that is frozen in a case
                  stays.
                </DeleteButton>
              )}
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}
