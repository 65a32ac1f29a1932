import { api, http } from "@/api/client";
import { useCan } from "@/features/session/session";
import { Section } from "@/ui/Page";
import { DeleteButton } from "@/ui/DeleteButton";
import { ErrorNotice } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

export function Datasets() {
  const { data, error } = api.useQuery("get", "/api/v1/datasets");
  const canDelete = useCan("admin");
  if (!data?.datasets.length) return <ErrorNotice error={error} />;
  return (
    <Section title="Imports">
      <Table label="Imports" columns={["Name", "Hosts", "Format", "From", "Until", "(Actions)"]}>
        {data.datasets.map(({ name, hosts, formats, first, last }) => (
          <tr key={name}>
            <td>
              <Text className="strong prose">{name}</Text>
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
