import { expect, test } from "vitest";
import { testGraph } from "@/features/trace/testGraph";
import { CARD } from "./geometry";
import { figureOf } from "./links";
import { place } from "./place";

test.each(["x", "y"] as const)(
  "along %s, new nodes move no old one, overlap nothing, and follow their causes",
  (axis) => {
    const inputs = Array.from({ length: 30 }, (_, index) => `in.${index} read sh`);
    const graph = testGraph("sh", "cron fork sh", "tab.txt read cron", ...inputs, "sh write out.txt");
    const { ids, links } = figureOf(graph, "backward", []);
    const old = new Map([["sh", { x: 500, y: 300 }]]);

    const placed = place(old, { ids: [...ids, "alone"], links }, axis);

    expect(placed.size).toBe(35);
    expect(placed.get("sh")).toEqual({ x: 500, y: 300 });
    for (const { source, target } of links) expect(placed.get(source)![axis]).toBeLessThan(placed.get(target)![axis]);
    const points = [...placed.values()];
    const clashes = points.filter((a) =>
      points.some((b) => a !== b && Math.abs(a.x - b.x) < CARD.width && Math.abs(a.y - b.y) < CARD.height),
    );
    expect(clashes).toEqual([]);
  },
);
