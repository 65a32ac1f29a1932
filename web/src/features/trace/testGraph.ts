/** Graphs for unit tests, written as flows in time order: `"sh fork curl"`. A name with a dot is a file. */
import { merge, type Graph } from "./graph";

export function testGraph(start: string, ...flows: string[]): Graph {
  const edges = flows.map((flow, second) => {
    const [source = "", op = "", target = ""] = flow.split(" ");
    const first = new Date(second * 1000).toISOString();
    return { source, op, target, first, last: first, count: 1 };
  });
  const nodes = edges
    .flatMap((edge) => [edge.source, edge.target])
    .map((id) => ({ id, name: id, kind: id.includes(".") ? "file" : "process", host: "web1", host_id: "1" }));
  return merge(start, [{ nodes, edges }]);
}
