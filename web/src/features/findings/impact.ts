import type { ImpactView } from "@/api/schema";
import type { Addition } from "@/features/additions/additions";
import { groupBy } from "@/lib/groupBy";
import { label, visible } from "@/lib/text";

const TITLES: Record<string, string> = {
  secret_read: "Secrets read",
  privilege_gained: "Privilege gained",
  persistence: "Persistence",
  damaged: "Damaged",
  data_sent: "Where data may have gone",
  downloaded: "Downloaded",
  code_run: "Code that was run",
  file_left: "Files left behind",
  process_alive: "Processes still alive",
  shared_state: "Shared state that it passed through",
};

export function impactTitle(category: string): string {
  return TITLES[category] ?? label(category);
}

/** A service's own files and processes must stay, and the other two only describe files that are listed anyway. */
const NOT_TO_CLEAN = ["shared_state", "downloaded", "code_run"];

/** Returns an item's reason, with how certain it is. */
export function impactReason({ reason, attempted, inferred }: ImpactView): string {
  const doubt = attempted ? "attempted" : inferred && "inferred";
  return doubt && !reason.includes(doubt) ? `${reason} (${doubt})` : reason;
}

/** Returns the addition that connects an impact item to the trace. For a secret, the path leads to its reader. */
export function pathToImpact({ node, actor, category }: ImpactView, start: string): Addition {
  const [inside, outside] = [`id:${actor ?? start}`, `id:${node}`];
  return category === "secret_read"
    ? { ask: "path", from: outside, to: inside }
    : { ask: "path", from: inside, to: outside };
}

export function cleanUpList(impact: ImpactView[]): string {
  const item = (one: ImpactView) => visible(`- [ ] ${one.host}: ${one.name} (${impactReason(one)})`);
  const listed = impact.filter(({ category }) => !NOT_TO_CLEAN.includes(category));
  return [...groupBy(listed, ({ category }) => category)]
    .map(([category, items]) => [`${impactTitle(category)}:`, ...items.map(item)].join("\n"))
    .join("\n\n");
}
