import type { Edge, EdgeProps } from "@xyflow/react";
import { memo } from "react";
import { arrowhead, roundedPath, type Route } from "./geometry";
import type { CanvasLink } from "./links";

export type LineEdge = Edge<{ link: CanvasLink; route: Route; lit: boolean; onPath: boolean }>;

export const Line = memo(function Line({ data }: EdgeProps<LineEdge>) {
  if (!data) return null;
  const { link, route, lit, onPath } = data;
  const path = roundedPath(route.points);
  return (
    <g
      className="graph-line"
      data-testid="link"
      data-crowded={route.crowded || undefined}
      data-lit={lit || undefined}
      data-path={onPath || undefined}
      data-unsure={link.likely || link.inferred || undefined}
    >
      <path className="reach" d={path} />
      <path className="stroke" d={path} />
      <path className="heads" d={arrowhead(route.points.toReversed()) + (link.twoWay ? arrowhead(route.points) : "")} />
      <text x={route.label.x} y={route.label.y}>
        {link.label}
      </text>
    </g>
  );
});
