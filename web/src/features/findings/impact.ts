import type { ImpactView } from "@/api/schema";
import type { Addition } from "@/features/additions/additions";
import { groupBy } from "@/lib/groupBy";
import { label, visible } from "@/lib/text";

const TITLES: Record<string, string> = {
  secret_read: "Secrets read",
  data_sent: "Where data may have gone",
  persistence: "Persistence",
  file_left: "Files left behind",
  process_alive: "Processes still alive",
};

export function impactTitle(category: string): string {
  return TITLES[category] ?? label(category);
}

/** Returns the addition that connects an impact item to the trace. For a secret, the path leads to its reader. */
export function pathToImpact({ node, actor, category }: ImpactView, start: string): Addition {
  const [inside, outside] = [`id:${actor ?? start}`, `id:${node}`];
  return category === "secret_read"
    ? { ask: "path", from: outside, to: inside }
    : { ask: "path", from: inside, to: outside };
}

export function cleanUpList(impact: ImpactView[]): string {
  const item = ({ host, name, reason }: ImpactView) => visible(`- [ ] ${host}: ${name} (${reason})`);
  return [...groupBy(impact, ({ category }) => category)]
    .map(([category, items]) => [`${impactTitle(category)}:`, ...items.map(item)].join("\n"))
    .join("\n\n");
}
