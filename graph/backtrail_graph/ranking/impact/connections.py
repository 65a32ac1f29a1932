"""The impact over the network: what the story sent, and what it only fetched."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from backtrail_graph.linux.programs import Program, is_package_manager, runs
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import TIME_MAX, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.impact.footprint import Category, Deed, Footprint, Impact

_UPLOAD_OPTIONS = (b"-d", b"-F", b"-T", b"--data", b"--form", b"--upload-file", b"--json", b"--post-", b"--body-")


def connection_impact(footprint: Footprint) -> Iterator[Impact]:
    written: defaultdict[str, list[Deed]] = defaultdict(list)
    for deed in footprint.deeds(Kind.FILE):
        if "write" in deed.ops and not roles.is_device(deed.target) and not roles.is_kept_by(deed.actor, deed.target):
            written[deed.actor.id].append(deed)
    peers: dict[str, Deed] = {}
    volumes = _volumes(footprint)
    for deed in filter(_leaves_the_process, footprint.deeds(Kind.SOCKET)):
        actor, socket = deed.actor, deed.target
        if _is_routine(footprint, deed):
            reason = f"{short_name(actor)} talked to this peer in the course of its work"
            yield Impact(socket, Category.SHARED_STATE, reason, actor.id, deed.surest)
        elif _only_fetched(footprint, deed, bool(written[actor.id])):
            peers.setdefault(actor.id, deed)
            yield Impact(
                socket, Category.DOWNLOADED, f"{short_name(actor)} fetched from this peer", actor.id, deed.surest
            )
        else:
            volume = f"at least {sent:,} bytes" if (sent := volumes[socket.host, peer_of(socket)]) else "data"
            action = f"sent {volume}" if "send" in deed.ops else "connected"
            reason = f"{short_name(actor)} {action} to this peer, {_where(footprint, socket)}"
            files = [it for it in _data_read(footprint, deed) if it.kind is Kind.FILE and not deed.in_service]
            if named := [file for file in files if roles.is_mentioned_by(actor, file)]:
                reason += f", after it read {decode_escaped(named[-1].path or b'')}"
            yield Impact(socket, Category.DATA_SENT, reason, actor.id, deed.surest)
    for fetch in peers.values():
        reason = f"{short_name(fetch.actor)} fetched it from {fetch.target.facts.dns or short_name(fetch.target)}"
        for deed in written[fetch.actor.id]:
            remains = deed.target.name is None or deed.target.name.until == TIME_MAX
            fetcher = runs(deed.actor.facts, Program.FETCHER)
            after = fetcher or (deed.edges[0].first >= fetch.edges[0].first and not roles.looks_shared(deed.target))
            if after and (remains or footprint.found.neighbours(deed.target.id)) and not deed.in_service:
                yield Impact(deed.target, Category.DOWNLOADED, reason, deed.actor.id, deed.surest)


def peer_of(socket: Node) -> str:
    """Returns what the connections to one peer have in common. A client's port changes with each."""
    return (socket.facts.remote_ip or "") if roles.is_inbound(socket) else short_name(socket)


def _volumes(footprint: Footprint) -> Counter[tuple[str, str]]:
    """Adds up what was sent to each peer. A connection that a service opened may have carried others' data too."""
    deeds = footprint.deeds(Kind.SOCKET)
    sockets = {it.target.id: it.target for it in deeds if not it.in_service or roles.is_inbound(it.target)}
    volumes: Counter[tuple[str, str]] = Counter()
    for socket in sockets.values():
        volumes[socket.host, peer_of(socket)] += socket.facts.bytes_sent or 0
    return volumes


def _leaves_the_process(deed: Deed) -> bool:
    """A resolver also connects a datagram socket to each address of a name, only to learn the route."""
    facts = deed.target.facts
    probe = "send" not in deed.ops and facts.protocol == "udp"
    return roles.is_remote(deed.target) and not roles.is_name_lookup(deed.target) and not probe


def _is_routine(footprint: Footprint, deed: Deed) -> bool:
    """Return whether a service passed a request on, or answered someone else because of it or beside it."""
    socket, found = deed.target, footprint.found
    if not deed.in_service or runs(deed.actor.facts, Program.LOGIN_SERVER):
        return False
    if not roles.is_inbound(socket):
        return bool(found.stepper.joiner.joins(socket)) or roles.is_loopback(socket)
    prompted = any(edge.cause for edge in deed.edges)
    return (prompted or deed.surest.inferred) and socket.facts.remote_ip not in footprint.start_addresses


def _only_fetched(footprint: Footprint, deed: Deed, wrote_files: bool) -> bool:
    """Return whether the process had nothing to send but its request."""
    process, socket = deed.actor, deed.target
    if roles.is_inbound(socket) or runs(process.facts, Program.SHELL):
        return False
    if is_package_manager(process.facts):
        return True
    had_data = bool(_data_read(footprint, deed))
    if runs(process.facts, Program.FETCHER):
        uploads = any(word.startswith(_UPLOAD_OPTIONS) for word in process.facts.argv or ())
        return not (uploads or had_data)
    received = any(source.id == socket.id for _, source in footprint.inputs_of(process))
    return received and not had_data and (wrote_files or "send" not in deed.ops)


def _data_read(footprint: Footprint, deed: Deed) -> list[Node]:
    """Return what the process had read before it last sent, other than its own code and the system's files."""
    process = deed.actor
    return [
        source
        for edge, source in footprint.inputs_of(process)
        if edge.op == "read"
        and edge.first <= deed.edges[-1].last
        and not (roles.system_role(source) or roles.is_kept_by(process, source) or roles.is_run_by(process, source))
    ]


def _where(footprint: Footprint, socket: Node) -> str:
    stepper = footprint.found.stepper
    peers = [join.peer.host for join in stepper.joiner.joins(socket)]
    return f"on {stepper.reader.host(peers[0]).name}" if peers else "which is not monitored"
