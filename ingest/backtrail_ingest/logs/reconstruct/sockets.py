"""Gives each end of a connection a node, and joins two ends on this host where no tuple can."""

import ipaddress
from functools import lru_cache
from itertools import islice

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.calls import MILLISECOND, Address, Call, Ends
from backtrail_ingest.logs.commands.intent import Remote
from backtrail_ingest.logs.formats.values import address
from backtrail_ingest.logs.reconstruct.local_pairs import LocalPairs
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.state import Process, Socket
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object, ObjectKind

_ANY = ("0.0.0.0", "::")
_SAME_CALL = 10 * MILLISECOND
LOGIN_GRACE = 120 * SECOND  # sshd's default
_MAX_SIGNING_IN = 20
_MAX_REMEMBERED = 50_000
_MAX_DATAGRAM_PEERS = 1_000


class Sockets:
    def __init__(self, reducer: Reducer, coverage: LogCoverage) -> None:
        self._flow, self._batcher, self._coverage = reducer.flow, reducer.batcher, coverage
        self._by_ends: dict[object, Socket] = {}
        self._accepted: dict[str, list[Socket]] = {}  # the latest from each address
        self._local_pairs = LocalPairs()

    def connect(self, process: Process, unconnected: Socket | None, call: Call, ends: Ends) -> Socket:
        socket = unconnected
        if socket and socket.node and _has_peer(socket, ends) and call.time - socket.since < _SAME_CALL:
            return socket  # a hook and its system call
        if not socket or socket.node:
            socket = Socket(protocol="udp" if socket and socket.protocol == "udp" else None)
        node = self._open(socket, process, call, ends, "client")
        self._flow("connect", process.node, node, call.time, call.time, thread=call.thread, origin=call.origin)
        process.outbound = socket if ends.remote else process.outbound
        port = ends.remote.port if ends.remote and _lacks_tuple(ends) and socket.protocol != "udp" else None
        if meeting := ends.path or port:
            # A record's stamp is too coarse to order it, but the call began after the process's last one.
            entered = min(call.entered or call.time, process.last)
            for server in self._local_pairs.servers_of(socket, meeting, entered):
                self._join(socket, server, call, inferred=True)
        return socket

    def accept(self, process: Process, listener: Socket | None, call: Call, *, inferred: bool = False) -> Socket:
        ends = call.ends or Ends()
        socket = Socket(None, listener.protocol, listener.local, None, listener.path) if listener else Socket()
        socket.protocol = socket.protocol or ("tcp" if ends.remote else None)
        listening_at: bytes | int | None = socket.path or ends.path
        if _lacks_tuple(ends) and socket.local:
            listening_at = socket.local.port
        node = self._open(socket, process, call, ends, "server")
        time, origin = call.time, call.origin
        self._flow("accept", node, process.node, time, time, thread=call.thread, inferred=inferred, origin=origin)
        if ends.remote:
            process.inbound = socket
            if len(self._accepted) > _MAX_REMEMBERED:
                self._accepted.clear()
            self._accepted[ends.remote.ip] = [*self._accepted.get(ends.remote.ip, [])[-_MAX_SIGNING_IN:], socket]
        if listening_at or ((_lacks_tuple(ends) or ends.protocol == "unix") and not inferred):
            for client in self._local_pairs.clients_of(socket, listening_at):
                self._join(socket, client, call, inferred=True)
        return socket

    def awaiting_sign_in(self, process: Process, remote: Address, at: int) -> Socket | None:
        """Returns the accepted connection from an address on which a process may be checking a user."""
        candidates = [
            socket
            for socket in self._accepted.get(remote.ip, ())
            if not socket.signer and at - socket.since < LOGIN_GRACE and socket.remote
            if remote.port in (None, socket.remote.port)
        ]
        if process.inbound in candidates:
            return process.inbound
        own = [socket for socket in candidates if socket.owner in (process.pid, process.ppid) or remote.port]
        return next(reversed(own or [socket for socket in candidates if socket.program == process.exe]), None)

    def stated(self, process: Process, call: Call, remote: Remote) -> Socket:
        """Returns a socket for a connection that only a command line tells of. Its peer may be known by name alone."""
        peer = address(remote.host, remote.port)
        key = b"%d %d %r" % (process.pid, call.time, (remote.host, remote.port))
        node = Object(ObjectKind.SOCKET, key, True)
        facts = Facts(protocol=remote.protocol, role="client", remote_ip=peer and peer.ip, remote_port=remote.port)
        facts.dns = None if peer else remote.host
        self._batcher.describe(node, call.time, facts)
        return Socket(node, remote.protocol, remote=Address(remote.host, remote.port), since=call.time)

    def pair(self, process: Process, call: Call) -> tuple[Socket, Socket]:
        one, other = Socket(), Socket()
        self._open(one, process, call, Ends("unix"), "client")
        self._open(other, process, call, Ends("unix"), "server")
        self._join(one, other, call, inferred=False)
        return one, other

    def used_by(self, process: Process, held: Socket | None, call: Call, ends: Ends, *, sends: bool) -> Socket:
        """Returns the socket that a call with an address used. `held` is what the table has for its descriptor."""
        if held and held.node and _has_peer(held, ends):
            return held
        if held and not held.node and not ends.side_unknown and held.protocol != "tcp":
            return self._datagram_peer(process, held, call, ends)
        role = None
        if ends.side_unknown and ends.local and ends.remote:
            role = self._role(process, ends.local, ends.remote, sends=sends)
            ends = Ends(ends.protocol, *((ends.local, ends.remote) if role == "client" else (ends.remote, ends.local)))
        known = self._by_ends.get(_key(process, ends)) if ends.remote else None
        if known is None:
            self._open(known := Socket(), process, call, ends, role)
        return known

    def _datagram_peer(self, process: Process, own: Socket, call: Call, ends: Ends) -> Socket:
        if own.datagram_peers is None or len(own.datagram_peers) > _MAX_DATAGRAM_PEERS:
            own.datagram_peers = {}
        peer = own.datagram_peers.get(ends.remote or ends.path)
        if peer is None:
            peer = own.datagram_peers[ends.remote or ends.path] = Socket(None, own.protocol, own.local)
            self._open(peer, process, call, ends, None)
        return peer

    def _role(self, process: Process, client: Address, server: Address, *, sends: bool) -> str:
        """Returns whether a process is the client or the server of a connection whose start was not logged."""
        as_client, as_server = self._by_ends.get((client, server)), self._by_ends.get((server, client))
        for role, known in (("client", as_client), ("server", as_server)):
            if known and known.owner in (process.pid, process.ppid):
                return role
        if client.ip == server.ip or _is_loopback(server.ip):
            return "server" if as_client else "client" if as_server or sends else "server"
        for is_ours in (self._coverage.is_local, _is_private):
            if is_ours(client.ip) != is_ours(server.ip):
                return "client" if is_ours(client.ip) else "server"
        return "client" if as_client else "server" if as_server or not sends else "client"

    def _open(self, socket: Socket, process: Process, call: Call, ends: Ends, role: str | None) -> Object:
        socket.protocol, socket.local = ends.protocol or socket.protocol, ends.local or socket.local
        socket.remote, socket.path = ends.remote, ends.path or socket.path
        socket.owner, socket.since, socket.program = process.pid, call.time, process.exe
        key = b"%d %d %r" % (process.pid, call.time, (role, ends.remote))
        socket.node = Object(ObjectKind.SOCKET, key, True)
        facts = Facts(protocol=socket.protocol, role=role, label=socket.path)
        if socket.local:
            facts.local_ip, facts.local_port = None if socket.local.ip in _ANY else socket.local.ip, socket.local.port
        if socket.remote:
            facts.remote_ip, facts.remote_port = socket.remote
            self._by_ends[_key(process, ends)] = socket
            if len(self._by_ends) > _MAX_REMEMBERED:
                self._by_ends = dict(islice(self._by_ends.items(), _MAX_REMEMBERED // 2, None))
        self._batcher.describe(socket.node, call.time, facts)
        return socket.node

    def _join(self, one: Socket, other: Socket, call: Call, *, inferred: bool) -> None:
        """Joins two ends with open transfers, so that the times of sends and receives alone decide what passes."""
        one.peer, other.peer = other.node, one.node
        since = min(one.since, other.since)
        for source, target in ((one.node, other.node), (other.node, one.node)):
            if source and target:
                self._batcher.flow("transfer", source, target, since, None, inferred=inferred, origin=call.origin)


def _key(process: Process, ends: Ends) -> object:
    return ends.local or process.pid, ends.remote


def _lacks_tuple(ends: Ends) -> bool:
    """Returns whether a connection is within this host, and the log gives only its far end."""
    return ends.remote is not None and not ends.local and _is_loopback(ends.remote.ip)


def _has_peer(socket: Socket, ends: Ends) -> bool:
    if ends.side_unknown:
        return {ends.local, ends.remote} == {socket.local, socket.remote}
    if ends.remote:
        return ends.remote == socket.remote
    return socket.remote is None and (ends.path is None or socket.path in (None, ends.path))


@lru_cache(maxsize=4096)
def _is_loopback(ip: str) -> bool:
    return ipaddress.ip_address(ip).is_loopback


def _is_private(ip: str) -> bool:
    return ipaddress.ip_address(ip).is_private
