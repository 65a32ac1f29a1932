/** Keeps one ELK worker ready, since it takes longer to start than to lay out a story. */
import ELK, { type ElkNode } from "elkjs/lib/elk-api";
import workerUrl from "elkjs/lib/elk-worker.min.js?url";

export type Engine = InstanceType<typeof ELK>;

/** A graph with a fork, a long line and a cycle, so that laying it out has the browser compile most of what is needed. */
const REHEARSAL: ElkNode = {
  id: "root",
  layoutOptions: { "elk.algorithm": "layered", "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX" },
  children: [..."abcd"].map((id) => ({ id, width: 1, height: 1 })),
  edges: ["ab", "ac", "bd", "ad", "db"].map((id) => ({ id, sources: [id.charAt(0)], targets: [id.charAt(1)] })),
};

let idle: Engine | undefined;

function start(): Engine {
  return new ELK({ workerUrl, algorithms: ["layered"] });
}

/** Starts a worker ahead of need, so that it gets ready while the server traces. */
export function warmUp() {
  if (idle) return;
  idle = start();
  void idle.layout(REHEARSAL);
}

/** Lends a worker. An abort terminates it, so that an abandoned layout cannot delay the next. */
export async function withEngine<T>(signal: AbortSignal, work: (elk: Engine) => Promise<T>): Promise<T> {
  const elk = idle ?? start();
  idle = undefined;
  const stop = () => elk.terminateWorker();
  signal.addEventListener("abort", stop);
  const result = await work(elk);
  signal.removeEventListener("abort", stop);
  if (idle) stop();
  else idle = elk;
  return result;
}
