"""Finds the other end of a connection between two hosts when a log does not give its whole tuple.

An audit log has only the far end of each connection, and a command line may have only its name. So the connections from
one host to one destination are compared with those that another host took from one address, as two series in time.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from backtrail_graph.hosts import Host, load_hosts
from backtrail_graph.model.index_keys import OPENED_SPAN, Key, opened, opened_at
from backtrail_graph.model.text import endpoint
from backtrail_graph.model.types import SECOND, Facts, Node
from backtrail_graph.tracking.addresses import are_neighbours, is_called, is_site_local, own_addresses
from backtrail_graph.tracking.alignment import MAX_SKEW, Alignment, align
from backtrail_graph.tracking.reader import Reader

_SSH_PORT = 22
_SIGN_IN_DELAY = 30 * SECOND
_MOST_SOCKETS = 5_000
_MOST_SIGN_INS = 200
_FEWEST_IN_STEP = 3  # so many connections that keep to one offset are no coincidence


class Hop(NamedTuple):
    client: Node
    server: Node
    offset: int | None  # by which the server's clock is ahead, if the connections tell
    basis: str


class _Series(NamedTuple):
    """Names the connections of one host with one peer and one service."""

    host: str
    peer: str  # an address, or for a client perhaps a name
    port: int | None  # the server's
    name: str | None = None  # that a client asked for
    signs_in: bool = False

    @property
    def by_name(self) -> bool:
        return self.peer == self.name


class _Route(NamedTuple):
    clients: _Series
    servers: _Series
    known: int  # how many of the two addresses are known to be those hosts' own
    alignment: Alignment

    @property
    def rank(self) -> tuple[int, float]:
        return self.known, self.alignment.score


class HopFinder:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._periods: dict[int, _Period] = {}

    @cached_property
    def _hosts(self) -> dict[str, Host]:
        return load_hosts(self._reader.store)

    def hop(self, socket: Node) -> Hop | None:
        if opened(socket.facts, socket.first_seen) is None or len(self._hosts) < 2:
            return None
        # The collector gives whole tuples, which are joined exactly.
        if all(run.writer.source == "collector" for host in self._hosts.values() for run in host.runs):
            return None
        number = socket.first_seen // OPENED_SPAN
        if number not in self._periods:
            self._periods[number] = _Period(self._reader, self._hosts, socket.first_seen)
        return self._periods[number].hop(socket)


class _Period:
    """The connections that all hosts opened and took around one time."""

    def __init__(self, reader: Reader, hosts: dict[str, Host], time: int) -> None:
        self._reader, self._hosts = reader, hosts
        times = [time + step * OPENED_SPAN for step in (-1, 0, 1)]
        self._sockets = {role: self._load(role, times) for role in ("client", "server")}
        every = [node for by_series in self._sockets.values() for nodes in by_series.values() for node in nodes]
        self._owners: defaultdict[str, set[str]] = defaultdict(set)  # by address
        for host in {node.host for node in every} | {it.id for it in hosts.values() if own_addresses(it)}:
            for address in own_addresses(hosts[host], every):
                self._owners[address].add(host)
        self._ssh_peers = {
            (it.host, it.peer)
            for by_series in self._sockets.values()
            for it in by_series
            if it.signs_in or it.port == _SSH_PORT
        }
        self._best: dict[tuple[str, _Series], _Route | None] = {}

    def _load(self, role: str, times: list[int]) -> dict[_Series, list[Node]]:
        store = self._reader.store
        matches = [it for time in times for it in store.lookup(Key.OPENED, [opened_at(role, time)], _MOST_SOCKETS)]
        grouped = defaultdict(list)
        for node in _in_order(self._reader.load(match.id for match in matches)):
            grouped[_series(node)].append(node)
        return grouped

    def hop(self, socket: Node) -> Hop | None:
        role = socket.facts.role or ""
        route = self._best_route(role, _series(socket)) if _series(socket) in self._sockets[role] else None
        if not route or self._best_route("client", route.clients) != self._best_route("server", route.servers):
            return None
        clients, servers = self._sockets["client"][route.clients], self._sockets["server"][route.servers]
        for client, server in ((clients[one], servers[other]) for one, other in route.alignment.pairs):
            if socket.id in (client.id, server.id) and _ports_agree(client.facts, server.facts):
                return Hop(client, server, _clock_offset(route, server), self._basis(route))
        return None

    def _best_route(self, role: str, series: _Series) -> _Route | None:
        """Returns the best match for a series on another host, unless two are as good."""
        if (role, series) not in self._best:
            others = self._sockets["server" if role == "client" else "client"]
            pairs = ((series, other) if role == "client" else (other, series) for other in others)
            routes = sorted(filter(None, (self._route(*pair) for pair in pairs)), key=lambda it: it.rank, reverse=True)
            is_tie = len(routes) > 1 and routes[0].rank == routes[1].rank
            self._best[role, series] = routes[0] if routes and not is_tie else None
        return self._best[role, series]

    def _route(self, clients: _Series, servers: _Series) -> _Route | None:
        if clients.host == servers.host or clients.peer == servers.peer or servers.port not in (None, clients.port):
            return None
        to_server, from_client = self._is_own(clients, servers.host), self._is_own(servers, clients.host)
        if to_server is False or from_client is False or not self._may_reach(clients, servers):
            return None
        known = bool(to_server) + bool(from_client)
        same_service = servers.port is not None or (servers.signs_in and clients.port == _SSH_PORT)
        if known < 2 and not (to_server and clients.name and same_service) and not _are_near(clients, servers):
            return None
        alignment = self._align(self._sockets["client"][clients], self._sockets["server"][servers])
        is_sure = known == 2 and not (servers.signs_in and clients.port in (80, 443))
        in_step = alignment.score >= _FEWEST_IN_STEP - 1
        if alignment.pairs and (is_sure or same_service or in_step or self._has_signed_in(clients, servers)):
            return _Route(clients, servers, known, alignment)
        return None

    def _is_own(self, series: _Series, host: str) -> bool | None:
        """Returns whether a series' peer is this host, or None if that is not known."""
        if series.name and is_called(self._hosts[host], series.name):
            return True
        if series.by_name:
            return False
        if owners := self._owners.get(series.peer):
            return host in owners
        return False if (host, series.peer) in self._ssh_peers else None  # no one logs in to a host from itself

    def _may_reach(self, clients: _Series, servers: _Series) -> bool:
        sites = {self._hosts[series.host].writer.site for series in (clients, servers)}
        return len(sites) == 1 or not is_site_local(servers.peer)

    def _has_signed_in(self, clients: _Series, servers: _Series) -> bool:
        """Returns whether an SSH login between the same two addresses, at any time, shows whose they are."""
        store = self._reader.store
        opened_ssh = store.lookup(Key.PEER, [endpoint(clients.peer, _SSH_PORT)], _MOST_SIGN_INS, hosts=[clients.host])
        taken = store.lookup(Key.IP, [servers.peer], _MOST_SOCKETS, hosts=[servers.host]) if opened_ssh else []
        sign_ins = [node for node in self._reader.load(match.id for match in taken) if node.facts.account]
        return bool(self._align(_in_order(self._reader.load(it.id for it in opened_ssh)), _in_order(sign_ins)).pairs)

    def _align(self, clients: list[Node], servers: list[Node]) -> Alignment:
        times = ([self._hosts[it.host].to_utc(it.first_seen) for it in nodes] for nodes in (clients, servers))
        return align(next(times), next(times), _SIGN_IN_DELAY if any(it.facts.account for it in servers) else 0)

    def _basis(self, route: _Route) -> str:
        client, server = self._hosts[route.clients.host].name, self._hosts[route.servers.host].name
        count, target = len(route.alignment.pairs), endpoint(route.clients.peer, route.clients.port)
        basis = f"{client} connected to {target} as {server} took a connection from {route.servers.peer}"
        return basis + (f", and {count} such connections keep in step" if count > 1 else "")


def _series(socket: Node) -> _Series:
    facts = socket.facts
    if facts.role == "client":
        return _Series(socket.host, facts.remote_ip or facts.dns or "", facts.remote_port, facts.dns)
    return _Series(socket.host, facts.remote_ip or "", facts.local_port, signs_in=facts.account is not None)


def _in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: (node.first_seen, node.id))


def _are_near(clients: _Series, servers: _Series) -> bool:
    return not clients.by_name and are_neighbours(clients.peer, servers.peer)


def _ports_agree(client: Facts, server: Facts) -> bool:
    return None in (client.local_port, server.remote_port) or client.local_port == server.remote_port


def _is_timed_by_sign_in(server: Node) -> bool:
    """Returns whether a connection is known only from a sign-in's record, which lacks the client's port."""
    return server.facts.remote_port is None


def _clock_offset(route: _Route, server: Node) -> int | None:
    """Returns the offset of the two clocks, unless it may as well be the time that one sign-in took."""
    offset, is_alone = route.alignment.offset, len(route.alignment.pairs) == 1
    return None if offset > MAX_SKEW or (offset > 0 and is_alone and _is_timed_by_sign_in(server)) else offset
