import { Copy } from "lucide-react";
import type { Endpoint, NodeView } from "@/api/schema";
import { label, visible } from "@/lib/text";
import { copy } from "@/ui/copy";
import { Facts } from "@/ui/Facts";
import { IconButton } from "@/ui/IconButton";
import { Text } from "@/ui/Text";
import { Time } from "@/ui/Time";
import { address, commandLine, summary } from "./describe";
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

function user({ user, uid, euid }: NodeView) {
  if (uid == null) return user;
  return `${user && user !== String(uid) ? `${user} (${uid})` : `uid ${uid}`}${euid != null && euid !== uid ? `, effective ${euid}` : ""}`;
}

export function NodeFacts({ node }: { node: NodeView }) {
  const otherNames = node.paths?.filter((path) => path !== node.path) ?? [];
  return (
    <Facts
      facts={{
        Holds: node.kind === "group" && summary(node),
        Command: code(commandLine(node), "the command"),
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
        Protocol: [node.protocol?.toUpperCase(), node.role].filter(Boolean).join(", "),
        "Community ID": code(node.community_id, "the Community ID"),
        Host: node.host,
        User: user(node),
        "Security label": code(node.security_label, "the security label"),
        "Login uid": node.login_uid,
        Session: node.session,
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
