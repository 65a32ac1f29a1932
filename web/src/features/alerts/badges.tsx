import type { AlertSummary } from "@/api/schema";
import { label } from "@/lib/text";
import { Badge, type Tone } from "@/ui/Badge";
import "./alerts.css";

export const SEVERITIES = ["critical", "high", "medium", "low", "info"] as const;
export const QUALITIES = ["exact", "probable", "ambiguous", "pending", "unmatched"] as const;

const TONES: Record<string, Tone> = {
  critical: "danger",
  high: "danger",
  medium: "warning",
  low: "process",
  exact: "good",
  probable: "process",
  ambiguous: "warning",
  new: "accent",
  open: "accent",
  investigating: "warning",
  contained: "warning",
  malicious: "danger",
  benign: "good",
  false_positive: "good",
};

/** Shows a match quality, a status or a verdict. */
export function StateBadge({ state }: { state: string }) {
  return <Badge tone={TONES[state]}>{label(state)}</Badge>;
}

export function Severity({ level }: { level: AlertSummary["severity"] }) {
  const bars = SEVERITIES.length - 1 - SEVERITIES.indexOf(level);
  return (
    <span className="severity" data-tone={TONES[level] ?? "neutral"}>
      <span className="bars">
        {[0, 1, 2, 3].map((bar) => (
          <i key={bar} data-on={bar < bars || undefined} />
        ))}
      </span>
      {label(level)}
    </span>
  );
}
