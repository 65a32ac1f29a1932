/** Lays a graph out with ELK in a worker, and picks the layout that fits the view at the largest zoom. */
import type { ElkExtendedEdge, ElkNode, LayoutOptions } from "elkjs/lib/elk-api";
import { withEngine, type Engine } from "./engine";
import { CARD, type Axis, type Point, type Route, type Size } from "./geometry";
import { labelled } from "./labels";
import type { Figure } from "./links";

export interface Arrangement {
  axis: Axis;
  positions: Map<string, Point>;
  routes: Map<string, Route>;
}

interface Shape {
  axis: Axis;
  /** A readability factor by which its zoom is multiplied; the plain layout has 1. */
  readability: number;
  options: LayoutOptions;
}

const PLACEMENT = "elk.layered.nodePlacement.strategy";

const PLAIN: Shape = { axis: "y", readability: 1, options: {} };

/** Layouts to try for a wide graph: more rows, or left to right. */
const NARROWER: Shape[] = [
  { axis: "y", readability: 0.95, options: { "elk.layered.layering.strategy": "MIN_WIDTH" } },
  {
    axis: "y",
    readability: 0.9,
    options: {
      "elk.layered.layering.strategy": "COFFMAN_GRAHAM",
      "elk.layered.layering.coffmanGraham.layerBound": "5",
    },
  },
  { axis: "x", readability: 0.9, options: {} },
];

/** Layouts to try for a long chain, which wrap it into several columns. */
const SHORTER = ["LINEAR_SEGMENTS", "SIMPLE"].flatMap((placement) =>
  ["1.4", "2.6"].map((ratio): Shape => ({
    axis: "y",
    readability: 0.82,
    options: { [PLACEMENT]: placement, "elk.layered.wrapping.strategy": "MULTI_EDGE", "elk.aspectRatio": ratio },
  })),
);

/** The fast layout for a large graph, for which the better ones take many seconds. */
const QUICK: Shape = {
  axis: "x",
  readability: 1,
  options: { [PLACEMENT]: "BRANDES_KOEPF", "elk.layered.thoroughness": "1", "elk.layered.mergeEdges": "true" },
};

/** Wider spacing, used when the view has height to spare. */
const WIDE_SPACING = {
  "elk.layered.spacing.nodeNodeBetweenLayers": "46",
  "elk.layered.spacing.edgeNodeBetweenLayers": "23",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "13",
};

/** Where a cycle forces a line to run against the flow, it is never one from a parent to its child. */
const LINEAGE = /\b(spawn|fork|exec)\b/;
const KEEP_DIRECTION: LayoutOptions = { "elk.layered.priority.direction": "100" };

function isLarge({ ids, links }: Figure): boolean {
  return links.length > 140 || links.length - ids.length > 50;
}

function elkGraph({ ids, links }: Figure, { axis, options }: Shape): ElkNode {
  return {
    id: "root",
    layoutOptions: {
      "elk.algorithm": "layered",
      "elk.direction": axis === "y" ? "DOWN" : "RIGHT",
      "elk.spacing.nodeNode": "14",
      "elk.spacing.edgeNode": "10",
      "elk.spacing.edgeEdge": "6",
      "elk.layered.spacing.nodeNodeBetweenLayers": axis === "y" ? "27" : "70",
      "elk.layered.spacing.edgeNodeBetweenLayers": "13",
      "elk.layered.spacing.edgeEdgeBetweenLayers": "6",
      "elk.layered.wrapping.additionalEdgeSpacing": "2",
      "elk.layered.thoroughness": "3",
      [PLACEMENT]: "NETWORK_SIMPLEX",
      ...options,
    },
    children: ids.map((id) => ({ id, ...CARD })),
    edges: links.map(({ id, source, target, label }) => ({
      id,
      sources: [source],
      targets: [target],
      layoutOptions: LINEAGE.test(label) ? KEEP_DIRECTION : {},
    })),
  };
}

function cornersOf({ sections: [section] = [] }: ElkExtendedEdge): Point[] {
  return section ? [section.startPoint, ...(section.bendPoints ?? []), section.endPoint] : [];
}

async function bestShape(elk: Engine, figure: Figure, room: Size) {
  const attempt = async (shape: Shape) => {
    const laid = await elk.layout(elkGraph(figure, shape));
    const [across, down] = [room.width / (laid.width ?? 1), room.height / (laid.height ?? 1)];
    return {
      laid,
      shape,
      spareHeight: down / Math.min(1, across),
      isWide: across < down,
      worth: Math.min(1, across, down) * shape.readability,
    };
  };
  if (isLarge(figure)) return attempt(QUICK);
  let best = await attempt(PLAIN);
  for (const shape of best.isWide ? NARROWER : SHORTER) {
    if (best.worth >= shape.readability) break;
    const next = await attempt(shape);
    if (next.worth > best.worth) best = next;
  }
  const { shape, spareHeight } = best;
  return shape.axis === "y" && spareHeight > 1.5
    ? attempt({ ...shape, options: { ...shape.options, ...WIDE_SPACING } })
    : best;
}

export async function arrange(figure: Figure, room: Size, signal: AbortSignal): Promise<Arrangement> {
  const { laid, shape } = await withEngine(signal, (elk) => bestShape(elk, figure, room));
  const positions = new Map(laid.children?.map(({ id, x = 0, y = 0 }) => [id, { x, y }]));
  const corners = new Map(laid.edges?.map((edge) => [edge.id, cornersOf(edge)]));
  const lines = figure.links.map(({ id, label }) => ({ id, text: label, points: corners.get(id) ?? [] }));
  return { axis: shape.axis, positions, routes: labelled(lines, [...positions.values()]) };
}
