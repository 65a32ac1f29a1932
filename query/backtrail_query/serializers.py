"""Turns the graph's values into the public JSON: bytes into text, and each host's stream time into UTC."""

import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from backtrail_graph.hosts import Host, load_hosts
from backtrail_graph.integrity.reputation import file_reputations
from backtrail_graph.model.blind_spots import with_sources
from backtrail_graph.model.five_tuple import own_tuple
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND, TIME_MAX, Edge, Facts, Gap, Kind, Node
from backtrail_graph.store import Store
from backtrail_graph.tracking.coverage import Omission, holes
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.integrity.attestation import Attestation, attestations
from backtrail_query.schemas import AttestationView, EdgeView, Endpoint, HostRules, HostView, NodeView, OmittedView

_PLAIN_FACTS = (
    *("pid", "ppid", "ns_pid", "uid", "euid", "gid", "egid", "login_uid", "session", "exit_code", "exit_signal"),
    *("preexisting", "container", "image", "pod", "pod_namespace", "pod_labels", "mode", "inode", "owner", "sha256"),
    *("protocol", "role", "dns", "truncated", "measured", "security_label"),
    *("auth_method", "auth_key", "request", "http_status", "user_agent", "forwarded_for"),
    *("bytes_sent", "bytes_received", "basis"),
)


def utc(host: Host, moment: int | None) -> str | None:
    """None for a time that is unknown, or that stands for the beginning or the end."""
    return None if moment is None or abs(moment) >= TIME_MAX else format_time(host.to_utc(moment))


def node_view(reader: Reader, node: Node, **extra: Any) -> NodeView:
    host, facts, name = reader.host(node.host), node.facts, node.name
    flow = own_tuple(facts)
    return NodeView(
        id=node.id,
        kind=node.kind,
        host=host.name,
        host_id=host.id,
        name=short_name(node),
        first_seen=utc(host, node.first_seen),
        last_seen=utc(host, node.last_seen),
        started=utc(host, facts.started),
        ended=utc(host, facts.ended),
        placeholder=_is_placeholder(node) or None,
        user=decode_escaped(facts.user) if facts.user else None,
        account=decode_escaped(facts.account) if facts.account else None,
        cgroup=decode_escaped(facts.cgroup) if facts.cgroup else None,
        paths=list(dict.fromkeys(decode_escaped(name.path) for name in node.names)) or None,
        deleted=True if name and name.until != TIME_MAX else None,
        local=_endpoint(facts.local_ip, facts.local_port),
        remote=_endpoint(facts.remote_ip, facts.remote_port),
        nat_local=_endpoint(facts.nat_local_ip, facts.nat_local_port),
        nat_remote=_endpoint(facts.nat_remote_ip, facts.nat_remote_port),
        community_id=flow.community_id() if flow else None,
        **{field: getattr(facts, field) for field in _PLAIN_FACTS},
        **_text("exe", facts.exe),
        **_text("cwd", facts.cwd),
        **_text("path", node.path),
        **_arguments(facts),
        **extra,
    )


def node_views(reader: Reader, nodes: Iterable[Node]) -> list[NodeView]:
    views = [node_view(reader, node) for node in nodes]
    mark_code(reader, views)
    return views


def mark_code(reader: Reader, views: list[NodeView]) -> None:
    found = file_reputations(
        reader.store.metadata, reader.load(view.id for view in views if view.sha256 or view.measured)
    )
    for view in views:
        view.code, view.code_reason = found.get(view.id, (None, None))


def edge_view(reader: Reader, edge: Edge, *, likely: bool = False, host_id: str | None = None) -> EdgeView:
    host = reader.host(host_id or reader.node(edge.target).host)
    return EdgeView(
        source=edge.source,
        target=edge.target,
        op=edge.op,
        first=format_time(host.to_utc(edge.first)),
        last=utc(host, edge.last),
        count=edge.count,
        thread=edge.thread or None,
        inferred=edge.inferred or None,
        from_command=edge.from_command or None,
        attempted=edge.attempted or None,
        interval=edge.interval or None,
        likely=likely or None,
        detail=edge.detail or None,
        origin=edge.origin or None,
    )


def omitted_view(reader: Reader, omission: Omission) -> OmittedView:
    view = OmittedView(reason=omission.reason, count=omission.count, message=omission.message)
    view.source, view.minor = omission.source, omission.minor or None
    if omission.host:
        host = reader.host(omission.host)
        view.host, view.first, view.last = host.name, utc(host, omission.first), utc(host, omission.last)
    return view


def host_views(store: Store) -> list[HostView]:
    hosts = load_hosts(store)
    gaps = {host.id: [*holes(host), *_unlogged(host)] for host in hosts.values()}
    for gap in store.gaps(list(hosts), 0, time.time_ns() * 2):
        gaps[gap.host].append(gap)
    attested = attestations(store.metadata)

    def total(host: Host, reason: str) -> int:
        return sum(gap.count for gap in gaps[host.id] if gap.reason == reason)

    return [
        HostView(
            id=host.id,
            name=host.name,
            site=host.writer.site,
            source=host.writer.source,
            version=host.writer.version,
            kernel=host.writer.kernel,
            first_seen=format_time(host.to_utc(host.first)),
            last_seen=format_time(host.to_utc(host.last)),
            live=host.live,
            lag_seconds=max(host.runs[-1].applied_at - host.to_utc(host.last), 0) / SECOND if host.live else None,
            lost_events=total(host, "lost_events"),
            missing_batches=total(host, "missing_batches"),
            gaps=_host_gaps(host, gaps[host.id]),
            blind_spots=host.runs[-1].blind,
            seal_key=seal.key if (seal := host.runs[-1].custody.newest) else None,
            attestation=_attestation(attested.get(host.id)),
            rules=HostRules(**asdict(host.writer.rules)) if host.writer.rules else None,
            groups=None if host.writer.groups is None else list(host.writer.groups),
        )
        for host in sorted(hosts.values(), key=lambda host: (host.name, host.id))
    ]


def _unlogged(host: Host) -> list[Gap]:
    """Returns what the host's logs cannot show, for the times at which no collector ran."""
    collected = [run for run in host.runs if run.writer.source == "collector"]
    logs = (run for run in host.runs if not any(it.first <= run.first and run.last <= it.last for it in collected))
    return [
        Gap(host=host.id, reason="not_logged", count=0, first=run.first, last=run.last, message=message)
        for run in logs
        for message in (with_sources(note, [run.writer.source]) for note in run.blind)
    ]


def _host_gaps(host: Host, gaps: list[Gap]) -> list[OmittedView]:
    causes: defaultdict[tuple[str, str], list[Gap]] = defaultdict(list)
    for gap in gaps:
        causes[gap.reason, gap.message].append(gap)
    return [
        OmittedView(
            reason=reason,
            count=sum(gap.count for gap in alike),
            message=message,
            first=utc(host, min(gap.first for gap in alike)),
            last=utc(host, max(gap.last for gap in alike)),
        )
        for (reason, message), alike in sorted(causes.items())
    ]


def _attestation(verdict: Attestation | None) -> AttestationView:
    if not verdict:
        return AttestationView(status="unattested")
    return AttestationView(status=verdict.status, detail=verdict.detail, at=format_time(verdict.at))


def _is_placeholder(node: Node) -> bool:
    facts = node.facts
    described = {
        Kind.PROCESS: facts.exe or facts.comm or facts.argv,
        Kind.FILE: node.names or facts.label,
        Kind.SOCKET: facts.protocol,
    }
    return not described.get(node.kind, True)


def _endpoint(ip: str | None, port: int | None) -> Endpoint | None:
    return Endpoint(ip=ip, port=port) if ip else None


def _is_lossy(raw: bytes) -> bool:
    return decode_escaped(raw).encode() != raw


def _text(field: str, raw: bytes | None) -> dict[str, Any]:
    if raw is None:
        return {}
    return {field: decode_escaped(raw), f"{field}_base64": b64encode(raw).decode() if _is_lossy(raw) else None}


def _arguments(facts: Facts) -> dict[str, Any]:
    if facts.argv is None:
        return {}
    exact = [b64encode(word).decode() for word in facts.argv] if any(map(_is_lossy, facts.argv)) else None
    return {"argv": [decode_escaped(word) for word in facts.argv], "argv_base64": exact}
