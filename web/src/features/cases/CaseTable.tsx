import { Link } from "wouter";
import type { CaseSummary } from "@/api/schema";
import { Severity, StateBadge } from "@/features/alerts/badges";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

export function CaseTable({ cases }: { cases: CaseSummary[] }) {
  return (
    <Table label="Cases" stacks columns={["Case", "Severity", "Title", "Status", "Verdict", "Owner", "Updated"]}>
      {cases.map(({ id, title, techniques, severity, status, verdict, owner, updated }) => (
        <tr key={id}>
          <td className="muted">{id}</td>
          <td>
            <Severity level={severity} />
          </td>
          <td className="main">
            <div className="row">
              <Link className="title clip" href={`/cases/${id}`}>
                <Text>{title}</Text>
              </Link>
              <span className="clip grow muted small">{techniques.join(", ")}</span>
            </div>
          </td>
          <td>
            <StateBadge state={status} />
          </td>
          <td>
            <StateBadge state={verdict} />
          </td>
          <td className="nowrap">{owner ? <Text>{owner}</Text> : <span className="muted">Nobody</span>}</td>
          <td className="muted">
            <Time value={updated} />
          </td>
        </tr>
      ))}
    </Table>
  );
}
