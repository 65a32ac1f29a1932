import { expect, test } from "vitest";
import { firstFlows, merge, prune } from "./graph";
import { testGraph } from "./testGraph";

const graph = testGraph(
  "out.txt",
  "libc.so load sh",
  "job.sh read sh",
  "sh fork cp",
  "libc.so load cp",
  "cp write out.txt",
);
const names = ({ nodes }: { nodes: Map<string, unknown> }) => [...nodes.keys()].sort();

test("merging a part twice adds nothing, and edges come out in time order", () => {
  const part = { nodes: [...graph.nodes.values()], edges: graph.edges.toReversed() };
  expect(merge("out.txt", [part, part])).toEqual(graph);
});

test("hiding a node takes along what only it ties to the start", () => {
  expect(names(prune(graph, ["sh"], []))).toEqual(["cp", "libc.so", "out.txt"]);
});

test("a folded node stays and counts what lies behind it", () => {
  const pruned = prune(graph, [], ["cp"]);
  expect(names(pruned)).toEqual(["cp", "out.txt"]);
  expect(pruned.folded).toEqual(new Map([["cp", 3]]));
});

test("the start cannot be hidden", () => {
  expect(names(prune(graph, ["out.txt"], []))).toEqual(names(graph));
});

test("a group's flows do not date the process that stands for their readers", () => {
  const grouped = testGraph("curl", "libraries.so load curl", "sh fork curl");
  Object.assign(grouped.nodes.get("libraries.so")!, { kind: "group", member_kind: "file" });
  expect(firstFlows(grouped).get("curl")).toBe(grouped.edges[1]!.first);
});

test("what is tied to another start stays when a node is hidden", () => {
  const part = { nodes: [...graph.nodes.values()], edges: graph.edges };
  expect(names(prune(merge("out.txt", [part], ["job.sh"]), ["cp"], []))).toEqual([
    "job.sh",
    "libc.so",
    "out.txt",
    "sh",
  ]);
});
