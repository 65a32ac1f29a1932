import { expect, test } from "vitest";
import { testGraph } from "@/features/trace/testGraph";
import { boundOf } from "./bounds";

const graph = testGraph("b.txt", "in.txt read sh", "sh write a.txt", "late.txt read sh", "sh write b.txt");

test("causes end with a node's last outflow, and effects begin with its first inflow", () => {
  expect(boundOf(graph, "sh", "backward")).toBe(graph.edges[3]!.last);
  expect(boundOf(graph, "sh", "forward")).toBe(graph.edges[0]!.first);
});

test("a flow that lasts sets no bound", () => {
  const edges = graph.edges.map((edge) => (edge.target === "a.txt" ? { ...edge, last: null } : edge));
  expect(boundOf({ ...graph, edges }, "sh", "backward")).toBeUndefined();
});
