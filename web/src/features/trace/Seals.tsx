import type { SealView } from "@/api/schema";
import { label } from "@/lib/text";
import { Badge } from "@/ui/Badge";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";

/** Worst first. */
const STATES = [
  { status: "failed", tone: "danger", words: "A seal failed" },
  { status: "unsealed", tone: "neutral", words: "Not sealed" },
  { status: "verified", tone: "good", words: "Seals verified" },
] as const;

/** Shows the worst seal status among the trace's hosts. */
export function SealBadge({ seals }: { seals: SealView[] }) {
  const worst = STATES.find(({ status }) => seals.some((seal) => seal.status === status));
  return worst && <Badge tone={worst.tone}>{worst.words}</Badge>;
}

export function Seals({ seals }: { seals: SealView[] }) {
  return (
    <Table label="Seals" columns={["Host", "Seal", "Meaning"]} empty="Nothing is known about seals.">
      {seals.map(({ host, status, message, key }, index) => (
        <tr key={index}>
          <td className="nowrap">
            <Text>{host}</Text>
          </td>
          <td>
            <Badge tone={STATES.find((state) => state.status === status)?.tone}>{label(status)}</Badge>
          </td>
          <td className="main">
            <Text>{message}</Text>
            <div className="mono muted prose">{key}</div>
          </td>
        </tr>
      ))}
    </Table>
  );
}
