"""Pairs a connect with the accept at the same Unix or loopback address, where the log has no tuple to join them by."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.reconstruct.state import Socket

_MAX_HANDSHAKE = 2 * SECOND
_MAX_FIRST_HANDSHAKE = SECOND // 10  # at a Unix socket whose listener is not yet known
_MAX_WAITING = 200
_USED_BY_ALL = (b"/dev/log", b"/run/systemd/", b"/run/nscd/", b"/run/dbus/", b"/lib/sss/")
_DNS_PORT = 53

Meeting = bytes | int
"""The path or the port at which two ends meet."""


class _End(NamedTuple):
    socket: Socket
    meeting: Meeting | None  # None for a listener that is older than the log


class LocalPairs:
    def __init__(self) -> None:
        self._clients: deque[_End] = deque(maxlen=_MAX_WAITING)
        self._servers: deque[_End] = deque(maxlen=_MAX_WAITING)
        self._programs: dict[Meeting, bytes | None] = {}  # that were seen to accept at each

    def servers_of(self, client: Socket, meeting: Meeting, entered: int) -> list[Socket]:
        """Returns what may be the other end of a connect. Its accept cannot have returned before `entered`."""
        own = _End(client, meeting)
        servers = [
            it for it in _recent(self._servers, max(entered, client.since - _MAX_HANDSHAKE)) if self._can_meet(own, it)
        ]
        return self._take(own, servers, self._clients, self._servers)

    def clients_of(self, server: Socket, meeting: Meeting | None) -> list[Socket]:
        """Returns what may be the other end of an accept."""
        own = _End(server, meeting)
        clients = [it for it in _recent(self._clients, server.since - _MAX_HANDSHAKE) if self._can_meet(it, own)]
        # A client that has given up must not take the place of each next one.
        if any(it.socket.remote and not it.socket.closed for it in clients):
            for stale in [it for it in clients if it.socket.closed]:
                clients.remove(stale)
                self._clients.remove(stale)
        known = [it for it in clients if it.meeting in self._programs]
        return self._take(own, known or clients, self._servers, self._clients)

    def _can_meet(self, client: _End, server: _End) -> bool:
        if server.meeting is not None:
            return client.meeting == server.meeting
        if client.meeting in (None, _DNS_PORT) or isinstance(client.meeting, int) != bool(server.socket.remote):
            return False
        if isinstance(client.meeting, bytes) and client.meeting not in self._programs:
            is_prompt = abs(client.socket.since - server.socket.since) < _MAX_FIRST_HANDSHAKE
            return is_prompt and not client.meeting.removeprefix(b"/var").startswith(_USED_BY_ALL)
        return self._programs.get(client.meeting, server.socket.program) == server.socket.program

    def _take(self, own: _End, others: list[_End], waiting: deque[_End], theirs: deque[_End]) -> list[Socket]:
        """Pairs an end with the oldest that waits, as a listener's queue does.

        The calls of two processes may be logged in either order, so each one's oldest is a possible other end.
        """
        if not others:
            waiting.append(own)
            return []
        theirs.remove(others[0])
        client, server = (own, others[0]) if waiting is self._clients else (others[0], own)
        if client.meeting is not None and len({it.meeting for it in others}) == 1:
            if len(self._programs) > _MAX_WAITING:
                self._programs.clear()
            self._programs[client.meeting] = server.socket.program
        rivals = list({it.socket.owner: it.socket for it in reversed(others)}.values())
        possible = [*rivals, *others[0].socket.rivals]
        for rival in rivals:
            rival.rivals = tuple(it for it in rivals if it is not rival)
        return list(dict.fromkeys(possible))


def _recent(ends: deque[_End], since: int) -> Iterator[_End]:
    while ends and ends[0].socket.since < since - _MAX_HANDSHAKE:
        ends.popleft()
    return (end for end in ends if end.socket.since >= since)
