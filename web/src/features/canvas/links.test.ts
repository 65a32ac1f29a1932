import { expect, test } from "vitest";
import { testGraph } from "@/features/trace/testGraph";
import { carries, figureOf } from "./links";

const exchange = testGraph("curl", "curl connect peer.443", "curl send peer.443", "peer.443 receive curl");

test("a peer is a cause in a backward trace", () => {
  expect(figureOf(exchange, "backward", []).links).toMatchObject([
    { source: "peer.443", target: "curl", label: "receive", twoWay: true },
  ]);
});

test("a peer is an effect in a forward trace", () => {
  expect(figureOf(exchange, "forward", []).links).toMatchObject([
    { source: "curl", target: "peer.443", label: "send +1", twoWay: true },
  ]);
});

test("a copy that does nothing but run a program becomes part of the line", () => {
  const figure = figureOf(testGraph("ls", "sh fork copy", "copy exec ls"), "backward", []);
  expect(figure).toMatchObject({
    ids: ["sh", "ls"],
    links: [{ source: "sh", target: "ls", label: "spawn", via: ["copy"] }],
  });
});

test.each([
  ["did something else", testGraph("ls", "sh fork copy", "copy create out.txt", "copy exec ls"), []],
  ["is the start", testGraph("copy", "sh fork copy", "copy exec ls"), []],
  ["is pinned", testGraph("ls", "sh fork copy", "copy exec ls"), ["copy"]],
])("a copy that %s keeps its card", (_, graph, pinned) => {
  expect(figureOf(graph, "backward", pinned).ids).toContain("copy");
});

test("a pipe beside a fork joins that line, which then stands for all three flows", () => {
  const graph = testGraph("cat", "sh fork cat", "cat write pipe", "pipe read sh", "in.txt read cat");
  graph.nodes.get("pipe")!.kind = "pipe";
  const { ids, links } = figureOf({ ...graph, start: "in.txt" }, "forward", []);
  expect(ids).toEqual(["sh", "cat", "in.txt"]);
  expect(links).toMatchObject([{ source: "in.txt" }, { source: "sh", target: "cat", twoWay: true, via: ["pipe"] }]);
  expect(graph.edges.filter((edge) => carries(links[1]!.id, edge))).toHaveLength(3);
});
