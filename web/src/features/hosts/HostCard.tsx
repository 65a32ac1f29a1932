import { api, SLOWLY_LIVE } from "@/api/client";
import { Facts } from "@/ui/Facts";
import { Section } from "@/ui/Page";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { HostState, Integrity, lagOf, Loss, Rules } from "./HostHealth";

/** Shows a host's lag, loss, integrity and rules. */
export function HostCard({ name, id }: { name: string; id?: string }) {
  const { data, dataUpdatedAt } = api.useQuery("get", "/api/v1/hosts", {}, SLOWLY_LIVE);
  if (!data) return null;
  const host = data.hosts.find((other) => (id ? other.id === id : other.name === name));
  return (
    <Section title="Host" className="card padded" actions={host && <HostState host={host} now={dataUpdatedAt} />}>
      {host ? (
        <Facts
          facts={{
            Name: host.name,
            Site: host.site,
            "Last seen": <Time value={host.last_seen} />,
            Lag: lagOf(host),
            Loss: <Loss host={host} />,
            Integrity: <Integrity host={host} />,
            Rules: <Rules host={host} />,
            Source: `${host.source} ${host.version}`,
            Kernel: host.kernel,
          }}
        />
      ) : (
        <p className="muted">
          Nothing has been recorded under the name <Text>{name}</Text>.
        </p>
      )}
    </Section>
  );
}
