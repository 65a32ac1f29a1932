/** Describes nodes and flows in words. */
import { operationOf } from "@/api/operations";
import type { EdgeView, Endpoint, NodeView } from "@/api/schema";
import { plural, shellQuote } from "@/lib/text";
import { formatDuration } from "@/lib/time";

/** Returns the kind of a node, or of a group's members. */
export function kindOf(node: NodeView): string {
  return node.member_kind ?? node.kind;
}

const NO_LOGIN = 2 ** 32 - 1;

export function hasLogin({ session }: NodeView): boolean {
  return session != null && session !== NO_LOGIN;
}

export function countOf(kind: string, count: number): string {
  return plural(count, kind, kind === "process" ? "processes" : `${kind}s`);
}

export function address({ ip, port }: Endpoint): string {
  if (port == null) return ip;
  return ip.includes(":") ? `[${ip}]:${port}` : `${ip}:${port}`;
}

export function commandLine(node: NodeView): string | undefined {
  return node.argv?.length ? node.argv.map(shellQuote).join(" ") : undefined;
}

function connection({ protocol, role, local, dns }: NodeView): string {
  const inbound = role === "server";
  const side = local && (inbound ? `in to ${address(local)}` : `from ${address(local)}`);
  return dns ?? [protocol?.toUpperCase(), side].filter(Boolean).join(" ");
}

function members({ member_kind, count, partial, period_seconds }: NodeView): string {
  const period = period_seconds ? `, every ${formatDuration(period_seconds * 1000)}` : "";
  return `${partial ? "at least " : ""}${countOf(member_kind ?? "node", count ?? 0)}${period}`;
}

/** Returns the line that is shown under a node's name. */
export function summary(node: NodeView): string {
  if (node.kind === "group") return members(node);
  if (node.kind === "socket") return node.path ?? node.request ?? connection(node);
  if (node.kind === "pipe") return node.path ?? "";
  return (
    commandLine(node)?.replace(/^\/\S*\//, "") ??
    node.exe ??
    node.path ??
    (node.placeholder ? "no details were recorded" : node.kind)
  );
}

/** Returns a flow as actor, verb and object. The process acts, whichever way the data moves. */
export function sentence(edge: EdgeView, source: NodeView, target: NodeView) {
  const { actor, active } = operationOf(edge);
  const inward = actor === "target" || (actor === "process" && kindOf(source) !== "process");
  return { actor: inward ? target : source, verb: active, object: inward ? source : target };
}
