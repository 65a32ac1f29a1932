import { Link } from "wouter";
import { api, http } from "@/api/client";
import { useQuickChange } from "@/api/useChange";
import { useCan } from "@/features/session/session";
import { Section } from "@/ui/Page";
import { ErrorNotice } from "@/ui/states";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

/** Lists what no longer counts as a detection, because an incident was closed as benign. */
export function Suppressions() {
  const { data, error } = api.useQuery("get", "/api/v1/suppressions");
  const change = useQuickChange();
  const canLift = useCan("analyst");
  const lift = (suppression_id: string) =>
    http.DELETE("/api/v1/suppressions/{suppression_id}", { params: { path: { suppression_id } } });
  if (!data?.suppressions.length) return <ErrorNotice error={error} />;
  return (
    <Section title="Suppressed">
      <Table label="Suppressions" stacks columns={["What", "Host", "Added", "(Actions)"]}>
        {data.suppressions.map(({ id, rule, host, description, incident, reason, author, created }) => (
          <tr key={id}>
            <td className="main">
              <Link className="title prose" href={`/incidents/${incident}`}>
                <Text>{description}</Text>
              </Link>
              <div className="muted small prose">
                <Text>{`${rule} · ${reason}`}</Text>
              </div>
            </td>
            <td className="nowrap">
              <Text>{host}</Text>
            </td>
            <td className="muted nowrap">
              <Time value={created} /> by <Text>{author}</Text>
            </td>
            <td>
              {canLift && (
                <button className="button small" onClick={() => change(() => lift(id))}>
                  Lift
                </button>
              )}
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}
