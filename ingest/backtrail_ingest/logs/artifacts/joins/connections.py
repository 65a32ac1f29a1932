"""Gives a host's sockets what a network sensor saw of them, and adds the connections that no host recorded."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address, ip_network

from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import SECOND, Facts, Kind, Node
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph, known
from backtrail_ingest.logs.artifacts.joins.names import Names
from backtrail_ingest.logs.artifacts.records import Connection
from backtrail_ingest.logs.calls import Address
from backtrail_ingest.stream.events import Object

_SKEW = 3 * SECOND  # between the sensor's clock and the host's
_SAME_PORTS = 130 * SECOND  # where both ports agree, the host may have noted the connection late
_PAUSE = 86_400 * SECOND
_MOST_OPEN = 100_000
_MOST_BYTES = 2**63 - 1
_PORTS_PER_PAIR = 20  # a port scan's other ports share a node
_OWN_BASIS = re.compile(r" has (?:this connection|the name), joined by ")  # an earlier join may have left one
_INSIDE = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")))


class HostSockets:
    """The recorded sockets of one host, each with the sensor's connections that it may be."""

    def __init__(self, graph: HostGraph, addresses: set[str], first: int, last: int) -> None:
        self._graph, self._addresses = graph, addresses
        self._by_peer: defaultdict[str, list[Node]] = defaultdict(list)
        self._candidates: defaultdict[str, list[tuple[int, Connection, Address, Address]]] = defaultdict(list)
        for node in graph.recorded.every(Kind.SOCKET, first - _SAME_PORTS, last + _PAUSE):
            if node.facts.remote_ip:
                self._by_peer[node.facts.remote_ip].append(node)
        for nodes in self._by_peer.values():
            nodes.sort(key=lambda node: (node.first_seen, node.id))

    def consider(self, connection: Connection) -> None:
        client, server, at = connection.client, connection.server, connection.time
        for role, local, remote in (("client", client, server), ("server", server, client)):
            nodes = self._by_peer.get(remote.ip, [])
            start = bisect_left(nodes, at - _SKEW, key=lambda node: node.first_seen)
            for node in (nodes[index] for index in range(start, len(nodes))):
                if node.first_seen > at + (_SAME_PORTS if role == "server" else _SKEW):
                    break
                if _may_be(node, role, local, remote, at):
                    self._candidates[node.id].append((abs(node.first_seen - at), connection, local, remote))

    def join(self, names: Names) -> set[tuple[int, str]]:
        """Describes the sockets, and returns the identity of each connection that one of them turned out to be."""
        own = self._addresses or self._likely_addresses()
        matches: dict[str, tuple[int, Connection, Address, Address]] = {}
        taken: set[tuple[int, str]] = set()
        pairs = [(it, node) for node, found in self._candidates.items() for it in found]
        sockets = {node.id: node for nodes in self._by_peer.values() for node in nodes}
        for candidate, node in sorted(pairs, key=lambda pair: (pair[0][0], pair[1], pair[0][2])):
            is_own = candidate[2].ip in own or candidate[2].ip == sockets[node].facts.local_ip
            if is_own and node not in matches and candidate[1].identity not in taken:
                matches[node] = candidate
                taken.add(candidate[1].identity)
        for socket in sockets.values():
            self._describe(socket, matches.get(socket.id), names, own)
        return taken

    def _likely_addresses(self) -> set[str]:
        """Returns the address of each family from which most of the host's sockets were seen, unless there is a tie."""
        likely = set()
        for family in (True, False):
            votes = Counter(
                ip for found in self._candidates.values() for ip in {it[2].ip for it in found} if (":" in ip) == family
            ).most_common(2)
            if votes and (len(votes) == 1 or votes[0][1] > votes[1][1]):
                likely.add(votes[0][0])
        return likely

    def _describe(
        self, socket: Node, match: tuple[int, Connection, Address, Address] | None, names: Names, own: set[str]
    ) -> None:
        """Describes a socket. The stores index one from each description alone, so that repeats its peer."""
        old, facts, bases = socket.facts, Facts(), []
        if match:
            apart, connection, local, remote = match
            facts = _facts_of(connection, local, remote)
            by = "tuple" if old.local_port and old.remote_port else "peer and time"
            bases.append(f"{connection.origin} has this connection, joined by {by} ({format_duration(apart)} apart)")
        answer = names.leading_to(old.remote_ip or "", socket.first_seen, own | {old.local_ip or ""})
        if answer and not old.dns and old.role != "server" and old.remote_port != 53:
            facts.dns, facts.remote_ip, facts.remote_port = answer.name, old.remote_ip, old.remote_port
            bases.append(f"{answer.origin} has the name, joined by address and time")
        if bases:
            facts.dns, facts.request, facts.forwarded_for = facts.dns or old.dns, old.request, old.forwarded_for
            others = (it for it in (old.basis or "").split("; ") if it and not _OWN_BASIS.search(it))
            facts.basis = "; ".join((*others, *bases))
            self._graph.describe(known(socket), socket.first_seen, facts)


def _may_be(socket: Node, role: str, local: Address, remote: Address, at: int) -> bool:
    facts = socket.facts
    fields = zip(
        (facts.role, facts.local_ip, facts.local_port, facts.remote_port), (role, *local, remote.port), strict=True
    )
    is_timely = socket.first_seen <= at + _SKEW or facts.remote_port is not None
    return is_timely and all(ours in (None, theirs) for ours, theirs in fields)


def _facts_of(connection: Connection, local: Address, remote: Address) -> Facts:
    is_client = local == connection.client
    sizes = connection.client_bytes, connection.server_bytes
    facts = Facts(protocol=connection.protocol.value, role="client" if is_client else "server")
    (facts.local_ip, facts.local_port), (facts.remote_ip, facts.remote_port) = local, remote
    facts.bytes_sent, facts.bytes_received = sizes if is_client else sizes[::-1]
    return facts


@dataclass(slots=True)
class _Series:
    """The connections from one client to one port of one server."""

    first: Connection
    name: str | None
    any_port: bool
    last: int = 0
    count: int = 0
    answered: int = 0
    client_bytes: int = 0
    server_bytes: int = 0


class UnrecordedConnections:
    """Adds each series of connections between a stand-in for the machine inside the network and its peer."""

    def __init__(self, graph: HostGraph, names: Names) -> None:
        self._graph, self._names = graph, names
        self._machines: dict[tuple[str, str], Object] = {}

    def add(self, connections: Iterable[Connection]) -> None:
        pairs: dict[tuple[str, str], dict[object, _Series]] = {}
        for connection in connections:
            client, server = connection.client.ip, connection.server.ip
            ports = pairs[client, server] = pairs.pop((client, server), {})
            answer = self._names.leading_to(server, connection.time, (client,))
            key: object = connection.protocol, connection.server.port, answer and answer.name
            if key not in ports and len(ports) >= _PORTS_PER_PAIR and not connection.client_bytes:
                key = None
            if key in ports and connection.time - ports[key].last > _PAUSE:
                self._add_series(ports.pop(key))
            series = ports.setdefault(key, _Series(connection, answer.name if answer else None, key is None))
            series.last = max(series.last, connection.time + connection.duration)
            series.count, series.answered = series.count + 1, series.answered + connection.answered
            series.client_bytes += connection.client_bytes or 0
            series.server_bytes += connection.server_bytes or 0
            if len(pairs) > _MOST_OPEN:
                for oldest in pairs.pop(next(iter(pairs))).values():
                    self._add_series(oldest)
        for ports in pairs.values():
            for series in ports.values():
                self._add_series(series)

    def _add_series(self, series: _Series) -> None:
        graph, first = self._graph, series.first
        client = first.client if series.count == 1 else Address(first.client.ip, None)
        server = Address(first.server.ip, None) if series.any_port else first.server
        sizes = min(series.client_bytes, _MOST_BYTES), min(series.server_bytes, _MOST_BYTES)
        total = Connection(first.time, None, first.origin, first.protocol, client, server, 0, *sizes)
        said = f"{series.count:,} connection{'s' * (series.count > 1)}, {series.answered:,} answered"
        basis = Basis(first.origin, f"{said}; no host's record shows the process")
        ends = [(server, client)] if _is_inside(server.ip) or not _is_inside(client.ip) else []
        ends += [(client, server)] if _is_inside(client.ip) or not _is_inside(server.ip) else []
        for local, remote in ends:
            facts = _facts_of(total, local, remote)
            facts.dns = series.name if local is client else None
            socket = graph.socket((local, remote, first.protocol.value, series.name), first.time, facts)
            # A machine has one stand-in for each role, so that nothing seems to pass through it.
            if (key := (local.ip, facts.role or "")) not in self._machines:
                self._machines[key] = graph.process(key, first.time, Facts(comm=local.ip.encode()))
            machine = self._machines[key]
            op, source, target = ("connect", machine, socket) if local is client else ("accept", socket, machine)
            graph.flow(op, source, target, first.time, basis, last=series.last, count=series.count)


@lru_cache(maxsize=2**14)
def _is_inside(ip: str) -> bool:
    return any(ip_address(ip) in network for network in _INSIDE)
