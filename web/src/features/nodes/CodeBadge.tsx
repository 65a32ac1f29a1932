import type { NodeView } from "@/api/schema";
import { visible } from "@/lib/text";
import { Badge } from "@/ui/Badge";

/** The label and colour for each reputation of a file that was run or loaded. */
export const CODE = {
  known: { tone: "good", words: "Known code" },
  unknown: { tone: "warning", words: "Unknown code" },
  changed: { tone: "danger", words: "Changed code" },
  bad: { tone: "danger", words: "Known bad" },
} as const;

export function CodeBadge({ code, code_reason }: Pick<NodeView, "code" | "code_reason">) {
  return (
    code && (
      <Badge tone={CODE[code].tone} title={visible(code_reason ?? "")}>
        {CODE[code].words}
      </Badge>
    )
  );
}
