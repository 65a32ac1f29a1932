/** Builds React Flow's nodes and edges. Unchanged ones keep their identity, so a click redraws few of them. */
import { useMemo } from "react";
import { hostsOf } from "@/features/trace/graph";
import type { Workbench } from "@/features/trace/useWorkbench";
import type { CardNode } from "./Card";
import { CARD } from "./geometry";
import type { LineEdge } from "./Line";
import { linkId, stepsOf, type Figure, type CanvasLink } from "./links";
import { routeFor, type Layout } from "./useLayout";

const FLAGGED_ENTRIES = 3;

function isLit({ id, source, target, via }: CanvasLink, { node, link }: Workbench["focus"]): boolean {
  return link ? id.includes(link) : node !== undefined && [source, target, ...via].includes(node);
}

export function useElements(
  { graph, entries, marks, focus, path, startFlag, leftOut }: Workbench,
  { ids, links }: Figure,
  layout: Layout,
) {
  const cards = useMemo(() => {
    const nodes = ids.flatMap((id) => graph.nodes.get(id) ?? []);
    const hosts = hostsOf(graph);
    const ranks = new Map(entries.slice(0, FLAGGED_ENTRIES).map((entry, index) => [entry.node, index + 1]));
    return nodes.map((node): CardNode => ({
      ...CARD,
      measured: CARD,
      id: node.id,
      type: "card",
      position: layout.positions.get(node.id) ?? { x: 0, y: 0 },
      data: {
        node,
        lane: hosts.length > 1 ? hosts.indexOf(node.host) : undefined,
        start: graph.starts.includes(node.id) ? startFlag : undefined,
        entryRank: ranks.get(node.id) ?? 0,
        beyond: leftOut.get(node.id) ?? 0,
        mark: marks.get(node.id),
        folded: graph.folded.get(node.id),
      },
    }));
  }, [ids, graph, entries, marks, layout, startFlag, leftOut]);

  const lines = useMemo(() => {
    const steps = stepsOf(path?.edges ?? []);
    return links.flatMap((link): LineEdge[] => {
      const route = routeFor(layout, link);
      const { id, source, target } = link;
      return route
        ? [
            {
              id,
              source,
              target,
              type: "line",
              data: {
                link,
                route,
                lit: false,
                onPath: [linkId(link), ...link.id.split(".")].some((id) => steps.has(id)),
              },
            },
          ]
        : [];
    });
  }, [links, layout, path]);

  const nodes = useMemo(
    () => cards.map((card) => (card.id === focus.node ? { ...card, selected: true } : card)),
    [cards, focus],
  );
  const edges = useMemo(
    () =>
      lines.map((line) =>
        line.data && isLit(line.data.link, focus) ? { ...line, data: { ...line.data, lit: true } } : line,
      ),
    [lines, focus],
  );
  return { nodes, edges };
}
