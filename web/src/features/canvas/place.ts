/** Finds room for new nodes without moving any that the analyst has already seen. */
import { CARD, type Axis, type Point } from "./geometry";
import type { Figure } from "./links";

/** The distance between slots, which leaves room for a label along the axis. */
const PITCH = {
  x: { x: CARD.width + 72, y: CARD.height + 14 },
  y: { x: CARD.width + 14, y: CARD.height + 36 },
};

function overlaps(a: Point, b: Point): boolean {
  return Math.abs(a.x - b.x) < CARD.width + 10 && Math.abs(a.y - b.y) < CARD.height + 10;
}

/** Returns the nearest free slot before (`side` -1) or after (+1) the anchor. */
function freeSlot(anchor: Point, side: number, axis: Axis, taken: Point[]): Point {
  const across = axis === "x" ? "y" : "x";
  for (let ring = 0; ; ring++) {
    for (let layer = 0; layer <= ring; layer++) {
      for (const sign of [1, -1]) {
        const slot = { ...anchor };
        slot[axis] += side * (layer + 1) * PITCH[axis][axis];
        slot[across] += sign * (ring - layer) * PITCH[axis][across];
        if (!taken.some((other) => overlaps(slot, other))) return slot;
      }
    }
  }
}

/** Gives each new node a position. Returns `positions` itself if there is no new node. */
export function place(positions: Map<string, Point>, { ids, links }: Figure, axis: Axis): Map<string, Point> {
  const waiting = new Set(ids.filter((id) => !positions.has(id)));
  if (!waiting.size) return positions;
  const placed = new Map(positions);
  const put = (id: string, anchor: Point, side: number) => {
    placed.set(id, freeSlot(anchor, side, axis, [...placed.values()]));
    waiting.delete(id);
  };
  while (waiting.size) {
    const left = waiting.size;
    for (const { source, target } of links) {
      const [cause, effect] = [placed.get(source), placed.get(target)];
      if (effect && waiting.has(source)) put(source, effect, -1);
      if (cause && waiting.has(target)) put(target, cause, 1);
    }
    const [unlinked] = waiting;
    if (unlinked && waiting.size === left) put(unlinked, { x: 0, y: 0 }, -1);
  }
  return placed;
}
