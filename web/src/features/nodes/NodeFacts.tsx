import { Copy } from "lucide-react";
import { Link } from "wouter";
import { http, UNMASKED } from "@/api/client";
import type { Endpoint, NodeView } from "@/api/schema";
import { overviewLink } from "@/features/overview/params";
import { Reveal } from "@/features/secrets/Reveal";
import { label, visible } from "@/lib/text";
import { copy } from "@/ui/copy";
import { Facts } from "@/ui/Facts";
import { IconButton } from "@/ui/IconButton";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { address, commandLine, hasLogin, summary } from "./describe";
import "./nodes.css";

/** Shows a value with a copy button. Control characters are copied as escapes, so pasting is safe. */
function code(value: string | null | undefined, what: string) {
  return (
    value && (
      <span className="copyable">
        <Text className="mono">{value}</Text>
        <IconButton icon={Copy} label={`Copy ${what}`} className="small" onClick={() => copy(visible(value), what)} />
      </span>
    )
  );
}

const time = (value?: string | null) => value && <Time value={value} digits={3} />;
const endpoint = (value: Endpoint | null | undefined, what: string) => code(value && address(value), what);

/** Links a host, user or session to its overview. */
function page(scope: Parameters<typeof overviewLink>[0], name: string | null | undefined) {
  return (
    name && (
      <Link href={overviewLink(scope)}>
        <Text>{name}</Text>
      </Link>
    )
  );
}

function user({ user, uid, euid }: NodeView) {
  if (uid == null) return user;
  return `${user && user !== String(uid) ? `${user} (${uid})` : `uid ${uid}`}${euid != null && euid !== uid ? `, effective ${euid}` : ""}`;
}

async function exactCommand(id: string): Promise<string> {
  const { data } = await http.GET("/api/v1/nodes", { params: { query: { select: `id:${id}`, ...UNMASKED } } });
  const [node] = data!.nodes;
  if (!node) throw new Error("The graph no longer holds this process. The evidence's own file has the exact text.");
  return commandLine(node) ?? "";
}

export function NodeFacts({ node }: { node: NodeView }) {
  const command = commandLine(node);
  const otherNames = node.paths?.filter((path) => path !== node.path) ?? [];
  return (
    <Facts
      facts={{
        Holds: node.kind === "group" && summary(node),
        Command: command && (
          <Reveal key={node.id} masked={command} fetch={() => exactCommand(node.id)}>
            {(text) => code(text, "the command")}
          </Reveal>
        ),
        Program: code(node.exe, "the program"),
        Directory: code(node.cwd, "the directory"),
        Path: code(node.path, "the path"),
        "Other names":
          otherNames.length > 0 && otherNames.map((path) => <div key={path}>{code(path, "this name")}</div>),
        "SHA-256": code(node.sha256, "the hash"),
        Code: node.code_reason,
        Hashing: node.measured && node.measured !== "clean" && label(node.measured),
        Remote: endpoint(node.remote, "the remote end"),
        Local: endpoint(node.local, "the local end"),
        "NAT remote": endpoint(node.nat_remote, "the translated remote end"),
        "NAT local": endpoint(node.nat_local, "the translated local end"),
        "DNS name": code(node.dns, "the DNS name"),
        Request: code(node.request, "the request"),
        "HTTP status": node.http_status,
        "User agent": node.user_agent,
        "Claims to forward for": node.forwarded_for,
        Account: node.account,
        Key: code(node.auth_key, "the key's fingerprint"),
        "Bytes sent": node.bytes_sent?.toLocaleString("en-US"),
        "Bytes received": node.bytes_received?.toLocaleString("en-US"),
        Basis: node.basis,
        Protocol: [node.protocol?.toUpperCase(), node.role].filter(Boolean).join(", "),
        "Community ID": code(node.community_id, "the Community ID"),
        Host: page({ host: node.host }, node.host),
        User: page({ user: node.user ?? String(node.uid), host: node.host }, user(node)),
        "Security label": code(node.security_label, "the security label"),
        "Login uid": node.login_uid,
        Session: hasLogin(node) && page({ session: `id:${node.id}` }, String(node.session)),
        PID: node.pid,
        "Container PID": node.ns_pid !== node.pid && node.ns_pid,
        "Parent PID": node.ppid,
        Container: code(node.container, "the container"),
        Image: node.image,
        Pod: node.pod && [node.pod_namespace, node.pod].filter(Boolean).join("/"),
        "Pod labels": node.pod_labels?.join(", "),
        Cgroup: node.cgroup !== "/" && node.cgroup,
        Mode: node.mode != null && (node.mode & 0o7777).toString(8).padStart(4, "0"),
        "Owner uid": node.owner,
        Inode: node.inode,
        Started: time(node.started),
        Ended: time(node.ended),
        Exit: node.exit_signal ? `signal ${node.exit_signal}` : node.exit_code != null && `status ${node.exit_code}`,
        "First seen": !node.started && time(node.first_seen),
        "Last seen": !node.ended && time(node.last_seen),
      }}
    />
  );
}
