import { Link } from "wouter";
import type { IncidentSummary } from "@/api/schema";
import { Severity, StateBadge } from "@/features/alerts/badges";
import { plural } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

function outline({ count, entry_points: [entry], tactics }: IncidentSummary): string {
  const parts = [plural(count, "detection"), entry && `from ${entry.name}`, tactics.join(", ").replaceAll("-", " ")];
  return parts.filter(Boolean).join(" · ");
}

export function IncidentTable({ incidents, empty }: { incidents: IncidentSummary[]; empty: string }) {
  return (
    <Table
      label="Incidents"
      stacks
      empty={empty}
      columns={["Severity", "Incident", "Hosts", "Status", "Owner", "Began"]}
    >
      {incidents.map((incident) => (
        <tr key={incident.id}>
          <td>
            <Severity level={incident.severity} />
          </td>
          <td className="main">
            <div className="row">
              <Link className="title prose" href={`/incidents/${incident.id}`}>
                <Text>{incident.title}</Text>
              </Link>
              {incident.reopened && <Badge tone="warning">Reopened</Badge>}
            </div>
            <div className="clip muted small">
              <Text>{outline(incident)}</Text>
            </div>
          </td>
          <td className="clip host-name">
            <Text>{incident.hosts.join(", ")}</Text>
          </td>
          <td>
            <StateBadge state={incident.verdict ?? incident.status} />
          </td>
          <td className="nowrap">
            {incident.owner ? <Text>{incident.owner}</Text> : <span className="muted">Nobody</span>}
          </td>
          <td className="muted">
            <Time value={incident.first} />
          </td>
        </tr>
      ))}
    </Table>
  );
}
