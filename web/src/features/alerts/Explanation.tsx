import { Link } from "wouter";
import type { AlertView, EntryPointView, ImpactView } from "@/api/schema";
import { writeAddition } from "@/features/additions/additions";
import { impactReason, impactTitle, pathToImpact } from "@/features/findings/impact";
import { NodeName } from "@/features/nodes/NodeName";
import { Omissions } from "@/features/trace/Omissions";
import { traceLink } from "@/features/trace/params";
import { Badge } from "@/ui/Badge";
import { TruncatedList } from "@/ui/TruncatedList";
import { Section } from "@/ui/Page";
import { Text } from "@/ui/Text";

/** Shows an alert's entry points and impact. Each line opens its trace with that node selected. */
export function Explanation({ alert }: { alert: AlertView }) {
  const { entry_points = [], impact = [], nodes = [], omitted = [] } = alert;
  const line = ({ node: id, name, reason }: EntryPointView | ImpactView, view: Parameters<typeof traceLink>[0]) => {
    const node = nodes.find((other) => other.id === id);
    return (
      <Link className="grow plain" href={traceLink({ select: `alert:${alert.id}`, node: id, ...view })}>
        {node ? (
          <NodeName node={{ ...node, name }} brief />
        ) : (
          <div className="strong">
            <Text>{name}</Text>
          </div>
        )}
        <Text className="muted small">{reason}</Text>
      </Link>
    );
  };
  return (
    <>
      {entry_points.length > 0 && (
        <Section title="Entry points" className="card padded">
          <div className="bleed">
            <TruncatedList>
              {entry_points.map((entry, index) => (
                <div key={entry.node} className="item finding">
                  <span className="rank">{index + 1}</span>
                  {line(entry, { entries: index + 1 })}
                </div>
              ))}
            </TruncatedList>
          </div>
        </Section>
      )}
      {impact.length > 0 && (
        <Section title="Impact" className="card padded">
          <div className="bleed">
            <TruncatedList>
              {impact.map((item) => (
                <div key={item.category + item.node} className="item finding">
                  {line(
                    { ...item, reason: impactReason(item) },
                    {
                      direction: "forward",
                      add: [writeAddition(pathToImpact(item, alert.match.node ?? ""))],
                    },
                  )}
                  <Badge>{impactTitle(item.category)}</Badge>
                </div>
              ))}
            </TruncatedList>
          </div>
        </Section>
      )}
      {omitted.length > 0 && (
        <Section title="What the traces could not see">
          <Omissions omitted={omitted} />
        </Section>
      )}
    </>
  );
}
