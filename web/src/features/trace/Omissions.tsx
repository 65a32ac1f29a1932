import type { OmittedView } from "@/api/schema";
import { groupBy } from "@/lib/groupBy";
import { label } from "@/lib/text";
import { Badge, type Tone } from "@/ui/Badge";
import { Table } from "@/ui/Table";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";

/** Returns a gap's colour: neutral if a wider query would fill it, and stronger if it was never recorded. */
function toneOf(reason: string): Tone {
  if (["budget", "filter"].includes(reason)) return "neutral";
  return ["lost_events", "missing_batches"].includes(reason) ? "danger" : "warning";
}

const NAMES: Record<string, string> = { budget: "Cut for size", rules: "Hidden by rules", cpu_budget: "CPU budget" };

function nameOf(reason: string): string {
  return NAMES[reason] ?? label(reason);
}

export function Omissions({ omitted }: { omitted: OmittedView[] }) {
  return (
    <Table
      label="Gaps"
      columns={["Cause", "Count", "Meaning", "Host", "From", "Until"]}
      empty="There are no known gaps."
    >
      {omitted
        .toSorted((a, b) => Number(a.minor ?? 0) - Number(b.minor ?? 0))
        .map(({ reason, count, message, host, first, last, minor, source }, index) => (
          <tr key={index}>
            <td>
              <Badge tone={minor ? "neutral" : toneOf(reason)}>{nameOf(reason)}</Badge>
            </td>
            <td>{count > 0 && count.toLocaleString("en-US")}</td>
            <td>
              <Text>{source && source !== "collector" ? `${message} (${source})` : message}</Text>
            </td>
            <td>
              <Text>{host}</Text>
            </td>
            <td>{first && <Time value={first} />}</td>
            <td>{last && <Time value={last} />}</td>
          </tr>
        ))}
    </Table>
  );
}

/** Shows one badge for each cause. Those that are unlikely to matter share one. */
export function GapBadges({ omitted }: { omitted: OmittedView[] }) {
  const weighty = omitted.filter((gap) => !gap.minor);
  return (
    <>
      {[...groupBy(weighty, (gap) => gap.reason)].map(([reason, gaps]) => {
        const count = gaps.reduce((sum, gap) => sum + gap.count, 0);
        return (
          <Badge key={reason} tone={toneOf(reason)}>
            {nameOf(reason)}
            {count > 0 && ` · ${count.toLocaleString("en-US")}`}
          </Badge>
        );
      })}
      {weighty.length < omitted.length && <Badge>{omitted.length - weighty.length} minor</Badge>}
    </>
  );
}
