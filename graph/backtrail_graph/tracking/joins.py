"""Joins the two ends of an IP connection by tuple and time.

This happens when a trace runs, since the ends come in different batches, from hosts that may report in any order.
"""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from backtrail_graph.model.five_tuple import FiveTuple, own_tuple, tuples
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import SECOND, Direction, Edge, Node
from backtrail_graph.tracking.reader import Reader

MAX_SKEW = 5 * SECOND
"""How far apart the clocks of two hosts may be."""

_LONGEST_BACKLOG = 300 * SECOND
_MOST_ENDS = 100_000
_SITE_LOCAL = [
    ipaddress.ip_network(network)
    for network in (
        "10.0.0.0/8",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "100.64.0.0/10",
        "169.254.0.0/16",
        "fc00::/7",
        "fe80::/10",
    )
]


class Join(NamedTuple):
    peer: Node
    slack: int  # how much earlier than its send a receive may appear to be
    shift: int  # add this to the socket's stream time to get the peer's
    basis: str
    certain: bool

    def edge(self, socket: Node, direction: Direction) -> Edge:
        source, target = (self.peer, socket) if direction is Direction.BACKWARD else (socket, self.peer)
        first, last = min(socket.first_seen, self.peer.first_seen), max(socket.last_seen, self.peer.last_seen)
        return Edge(source.id, target.id, "transfer", first, last, inferred=not self.certain, detail=self.basis)


class Joiner:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._joins: dict[str, list[Join]] = {}

    def load(self, nodes: Iterable[Node]) -> None:
        sockets = {node.id: node for node in nodes if node.id not in self._joins and own_tuple(node.facts)}
        if not sockets:
            return
        communities = {flow.community_id() for socket in sockets.values() for flow in tuples(socket.facts)}
        ends: defaultdict[FiveTuple, list[Node]] = defaultdict(list)
        matches = [
            match
            for key in (Key.COMMUNITY, Key.NAT_COMMUNITY)
            for match in self._reader.store.lookup(key, communities, _MOST_ENDS)
        ]
        for end in self._reader.load([*sockets, *(match.id for match in matches)]):
            for flow in tuples(end.facts):
                ends[flow].append(end)
        for socket in sockets.values():
            self._joins[socket.id] = self._join(socket, ends)

    def joins(self, node: Node) -> list[Join]:
        self.load([node])
        return self._joins.get(node.id, [])

    def is_blind_spot(self, node: Node) -> bool:
        return node.facts.remote_ip is not None and not self.joins(node)

    def _join(self, socket: Node, ends: dict[FiveTuple, list[Node]]) -> list[Join]:
        peers = {
            peer.id: (peer, flow)
            for flow in tuples(socket.facts)
            for peer in ends.get(flow.mirrored(), ())
            if self._can_reach(socket, peer, flow)
        }
        # Container networks repeat the same addresses on every host.
        candidates = [peer for peer, _ in peers.values()]
        candidates = [peer for peer in candidates if _same_kernel(socket, peer)] or candidates
        if not candidates:
            return []
        certain = True
        if socket.facts.protocol == "tcp":
            flow = peers[candidates[0].id][1]
            twins = [end for end in ends[flow] if end.host == socket.host and end.facts.netns == socket.facts.netns]
            window = MAX_SKEW + SECOND if candidates[0].host != socket.host else SECOND
            candidates, certain = _pair(socket, twins, candidates, window)
        return [self._describe(socket, peer, peers[peer.id][1], certain) for peer in candidates]

    def _can_reach(self, socket: Node, peer: Node, flow: FiveTuple) -> bool:
        if socket.facts.role and socket.facts.role == peer.facts.role and flow.protocol == "tcp":
            return False
        addresses = [ipaddress.ip_address(ip) for ip in (flow.local_ip, flow.remote_ip)]
        if any(address.is_loopback for address in addresses):
            return _same_kernel(socket, peer) and socket.facts.netns == peer.facts.netns
        if socket.host == peer.host:
            return socket.boot == peer.boot
        same_site = self._reader.host(socket.host).writer.site == self._reader.host(peer.host).writer.site
        return same_site or not any(address in network for address in addresses for network in _SITE_LOCAL)

    def _describe(self, socket: Node, peer: Node, flow: FiveTuple, certain: bool) -> Join:
        here, there = self._reader.host(socket.host), self._reader.host(peer.host)
        shift = here.utc_offset(socket.first_seen) - there.utc_offset(peer.first_seen)
        direct = flow == own_tuple(socket.facts) and flow.mirrored() == own_tuple(peer.facts)
        basis = [str(flow), "same tuple" if direct else "same tuple after NAT"]
        if socket.host == peer.host:
            slack, shift = 0 if direct else here.delta, 0
            basis.append("same host")
        else:
            slack = max(here.delta, there.delta) + MAX_SKEW
            basis.append(
                f"opened {format_duration(abs(socket.first_seen + shift - peer.first_seen))} apart by the two clocks"
            )
        if not certain:
            basis.append("the port was reused, and this is one of several possible ends")
        return Join(peer, slack, shift, ", ".join(basis), certain)


def _same_kernel(one: Node, other: Node) -> bool:
    return one.host == other.host and one.boot == other.boot


def _pair(socket: Node, twins: list[Node], peers: list[Node], window: int) -> tuple[list[Node], bool]:
    """Return the peers that belong to the socket when its tuple was used many times, and whether that is certain.

    A tuple carries one connection at a time. So where as many ends opened on each side in one stretch of time, they
    pair off in order, whatever the clocks say.
    """
    stretches: list[tuple[list[Node], list[Node]]] = []
    peer_ids = {peer.id for peer in peers}
    reach = None
    for end in sorted([*twins, *peers], key=lambda end: (end.first_seen, end.id)):
        if reach is None or end.first_seen > reach + window:
            stretches.append(([], []))
        reach = max(reach or 0, end.last_seen)
        stretches[-1][end.id in peer_ids].append(end)
    index, (ours, theirs) = next(
        (i, both) for i, both in enumerate(stretches) if any(e.id == socket.id for e in both[0])
    )
    if not theirs:
        # A client can send and leave while its connection still waits in the server's backlog.
        neighbour = index + (1 if socket.facts.role == "client" else -1)
        if socket.facts.role and 0 <= neighbour < len(stretches) and not stretches[neighbour][0]:
            theirs = [peer for peer in stretches[neighbour][1] if _apart(socket, peer) <= _LONGEST_BACKLOG]
        window = _LONGEST_BACKLOG
    if len(ours) == len(theirs):
        return [theirs[[end.id for end in ours].index(socket.id)]], True
    near = [peer for peer in theirs if _apart(socket, peer) <= window]
    return near, len(near) == 1 and len(ours) == 1


def _apart(one: Node, other: Node) -> int:
    return max(one.first_seen - other.last_seen, other.first_seen - one.last_seen)
