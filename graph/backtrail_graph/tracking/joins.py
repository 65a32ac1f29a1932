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
from backtrail_graph.model.types import SECOND, Direction, Edge, Kind, Node
from backtrail_graph.tracking.addresses import is_site_local, own_addresses
from backtrail_graph.tracking.alignment import MAX_SKEW
from backtrail_graph.tracking.likely_hops import HopFinder
from backtrail_graph.tracking.reader import Reader

_LONGEST_BACKLOG = 300 * SECOND
_MOST_ENDS = 100_000


class Join(NamedTuple):
    peer: Node
    slack: int  # how much earlier than its send a receive may appear to be
    shift: int  # add this to the socket's stream time to get the peer's
    basis: str
    certain: bool
    likely: bool = False  # the tuple is not known, and this is the one end that fits
    ahead: int | None = None  # by which the peer's clock seems to be ahead

    def edge(self, socket: Node, direction: Direction) -> Edge:
        source, target = (self.peer, socket) if direction is Direction.BACKWARD else (socket, self.peer)
        first, last = min(socket.first_seen, self.peer.first_seen), max(socket.last_seen, self.peer.last_seen)
        return Edge(source.id, target.id, "transfer", first, last, inferred=not self.certain, detail=self.basis)


class Joiner:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._joins: dict[str, list[Join]] = {}
        self._hops = HopFinder(reader)

    def load(self, nodes: Iterable[Node]) -> None:
        new = [node for node in nodes if node.kind is Kind.SOCKET and node.id not in self._joins]
        self._load_by_tuple({node.id: node for node in new if own_tuple(node.facts)})
        for socket in new:
            self._joins[socket.id] = self._joins.get(socket.id) or self._likely_join(socket)

    def _load_by_tuple(self, sockets: dict[str, Node]) -> None:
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
        return bool(node.facts.remote_ip or node.facts.dns) and not self.joins(node)

    def own_addresses(self, host: str) -> set[str]:
        """Returns a host's addresses: those known at import, and those by which the joins so far have reached it."""
        joined = [(self._reader.node(socket), join.peer) for socket, joins in self._joins.items() for join in joins]
        ends = [*joined, *((peer, socket) for socket, peer in joined)]
        learned = {far.facts.remote_ip for near, far in ends if near.host == host and far.facts.remote_ip}
        return learned | own_addresses(self._reader.host(host), self._reader.load(self._joins))

    def _likely_join(self, socket: Node) -> list[Join]:
        hop = self._hops.hop(socket)
        if hop is None or (own_tuple(hop.client.facts) and own_tuple(hop.server.facts)):
            return []
        peer, sign = (hop.server, 1) if socket.id == hop.client.id else (hop.client, -1)
        here, there = self._reader.host(socket.host), self._reader.host(peer.host)
        ahead = None if hop.offset is None else sign * hop.offset
        shift = here.utc_offset(socket.first_seen) - there.utc_offset(peer.first_seen) + (ahead or 0)
        slack = max(here.delta, there.delta) + MAX_SKEW
        return [Join(peer, slack, shift, hop.basis, certain=False, likely=True, ahead=ahead)]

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
        return same_site or not (is_site_local(flow.local_ip) or is_site_local(flow.remote_ip))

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
        apart = peer.first_seen - shift - socket.first_seen
        # The two ends of a connection open at once, unless it waits in the server's backlog.
        is_sample = certain and socket.facts.role and flow.protocol == "tcp" and abs(apart) <= MAX_SKEW
        return Join(peer, slack, shift, ", ".join(basis), certain, ahead=apart if is_sample else None)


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
