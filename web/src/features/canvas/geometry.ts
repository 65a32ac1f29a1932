export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export const CARD: Size = { width: 186, height: 38 };

/** The axis along which causes lead to effects. */
export type Axis = "x" | "y";

/** A line's corners, and the middle of its label. */
export interface Route {
  points: Point[];
  label: Point;
  /** There is no room for the label, which then shows only on demand. */
  crowded?: boolean;
}

function toward(from: Point, to: Point, length: number): Point {
  const share = Math.min(0.5, length / (Math.hypot(to.x - from.x, to.y - from.y) || 1));
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

const at = ({ x, y }: Point) => `${x.toFixed(1)} ${y.toFixed(1)}`;

export function roundedPath(points: Point[]): string {
  return points
    .map((point, index) => {
      const [before, after] = [points[index - 1], points[index + 1]];
      if (!before) return `M${at(point)}`;
      if (!after) return `L${at(point)}`;
      return `L${at(toward(point, before, 8))}Q${at(point)} ${at(toward(point, after, 8))}`;
    })
    .join("");
}

/** Returns the SVG path of an arrowhead at the first of `points`. */
export function arrowhead([tip, next]: Point[]): string {
  if (!tip || !next) return "";
  const angle = Math.atan2(next.y - tip.y, next.x - tip.x);
  const wing = (turn: number) => at({ x: tip.x + 7 * Math.cos(angle + turn), y: tip.y + 7 * Math.sin(angle + turn) });
  return `M${at(tip)}L${wing(0.55)}L${wing(-0.55)}z`;
}

/** Returns a direct route between two cards that were added or moved since the layout. */
export function directRoute(source: Point, target: Point, axis: Axis): Route {
  const half = { x: CARD.width / 2, y: CARD.height / 2 };
  const apart = Math.abs(target[axis] - source[axis]) > 2 * half[axis] + 16;
  const along = apart ? axis : axis === "x" ? "y" : "x";
  const sign = Math.sign(target[along] - source[along]);
  const beside = (card: Point, offset: number) => {
    const middle = { x: card.x + half.x, y: card.y + half.y };
    return { ...middle, [along]: middle[along] + offset };
  };
  const [edge, stub] = [sign * half[along], sign * (half[along] + 8)];
  const [leave, arrive] = [beside(source, stub), beside(target, -stub)];
  return {
    points: [beside(source, edge), leave, arrive, beside(target, -edge)],
    label: { x: (leave.x + arrive.x) / 2, y: (leave.y + arrive.y) / 2 },
  };
}

export function boxAround(points: Point[]): Point & Size {
  const extreme = (axis: Axis, pick: (a: number, b: number) => number) =>
    points.reduce((most, point) => pick(most, point[axis]), points[0]?.[axis] ?? 0);
  const [x, y] = [extreme("x", Math.min), extreme("y", Math.min)];
  return { x, y, width: extreme("x", Math.max) - x, height: extreme("y", Math.max) - y };
}
