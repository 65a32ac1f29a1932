import { Link } from "wouter";
import { api } from "@/api/client";
import type { NodeView, PrevalenceView } from "@/api/schema";
import { plural } from "@/lib/text";
import { Facts } from "@/ui/Facts";
import { Section } from "@/ui/Page";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { searchLink } from "./params";

function usePrevalence(select: string) {
  return api.useQuery("get", "/api/v1/prevalence", { params: { query: { select } } }, { staleTime: 60_000 }).data;
}

function inWords({ hosts, known_hosts }: PrevalenceView): string {
  return `${plural(
    hosts.reduce((sum, host) => sum + host.count, 0),
    "match",
    "matches",
  )} on ${hosts.length} of ${plural(known_hosts, "host")}`;
}

export function PrevalenceTable({ select }: { select: string }) {
  const prevalence = usePrevalence(select);
  if (!prevalence?.hosts.length) return null;
  return (
    <Section title={inWords(prevalence)}>
      <Table label="Prevalence" columns={["Host", "Matches", "First seen", "Last seen"]}>
        {prevalence.hosts.map(({ host_id, host, count, first, last }) => (
          <tr key={host_id}>
            <td className="main">
              <Text className="strong">{host}</Text>
            </td>
            <td>{count.toLocaleString("en-US")}</td>
            <td className="muted">
              <Time value={first} />
            </td>
            <td className="muted">
              <Time value={last} />
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}

function FleetLink({ select }: { select: string }) {
  const prevalence = usePrevalence(select);
  return <Link href={searchLink(select)}>{prevalence ? inWords(prevalence) : "Search"}</Link>;
}

/** Shows how common a node's path, hash, program or peer is across all hosts. */
export function AcrossTheFleet({ node: { kind, path, sha256, exe, remote, dns } }: { node: NodeView }) {
  const link = (prefix: string, value?: string | null | false) => value && <FleetLink select={`${prefix}:${value}`} />;
  const facts = {
    "Same path": link("file", kind === "file" && path),
    "Same hash": link("sha256", sha256),
    "Same program": link("exe", exe),
    "Same peer": link("ip", remote?.ip),
    "Same name": link("dns", dns),
  };
  if (!Object.values(facts).some(Boolean)) return null;
  return (
    <section className="block" aria-label="Across the fleet">
      <h3 className="eyebrow">Across the fleet</h3>
      <Facts facts={facts} />
    </section>
  );
}
