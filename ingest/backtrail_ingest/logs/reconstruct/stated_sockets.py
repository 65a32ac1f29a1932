"""Reports the connections that a command line states, or adds what it says to those that the log shows."""

from backtrail_graph.model.types import Facts
from backtrail_ingest.logs.calls import Action, Address, Call
from backtrail_ingest.logs.commands.intent import Remote
from backtrail_ingest.logs.formats.values import address
from backtrail_ingest.logs.reconstruct.claims import Claim
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.sockets import Sockets
from backtrail_ingest.logs.reconstruct.state import Process, Socket
from backtrail_ingest.reduction import Reducer


class StatedSockets:
    def __init__(self, reducer: Reducer, coverage: LogCoverage, sockets: Sockets) -> None:
        self._describe, self._coverage, self._sockets = reducer.batcher.describe, coverage, sockets

    def was_refused(self, claim: Claim, remote: Remote) -> bool:
        """Returns whether the log shows that the command tried to connect and never did."""
        outcomes = {record.failed for record in _connects(claim, remote)}
        return outcomes == {Action.CONNECT}

    def apply(self, claim: Claim, remote: Remote) -> None:
        if not any(_connects(claim, remote)) and not self._would_show(claim.call):
            self._exchange(claim, self._open(claim, remote), remote)

    def redirect(self, claim: Claim, remote: Remote, shell: Process) -> None:
        """Reports the use of `/dev/tcp/…`, which the shell may have opened before the command, or for several."""
        process = claim.process
        socket = next((it for it in (process.outbound, shell.outbound) if it and _is_to(it.remote, remote)), None)
        if socket is None and not any(_connects(claim, remote)) and not self._would_show(claim.call):
            socket = shell.outbound = self._open(claim, remote)
        if socket and not any(socket.node in (hold.source, hold.sink) for hold in process.holds.values()):
            self._exchange(claim, socket, remote)

    def note_connect(self, process: Process, call: Call) -> None:
        """Gives a logged connection the host's name, and limits the flows inferred from it to the stated direction."""
        socket = process.outbound
        stated = [remote for remote in process.remotes if socket and _is_to(socket.remote, remote)]
        if not socket or not socket.node or not stated or socket.since != call.time:
            return
        if len({remote.host for remote in stated}) == 1 and not address(stated[0].host) and socket.remote:
            ip, port = socket.remote
            self._describe(socket.node, call.time, Facts(dns=stated[0].host, remote_ip=ip, remote_port=port))
        for hold in process.holds.values():
            if hold.sink is socket.node and not any(remote.sends for remote in stated):
                hold.sink = None
            if hold.source is socket.node and not any(remote.receives for remote in stated):
                hold.source = None

    def _would_show(self, call: Call) -> bool:
        """Returns whether a connection would have a record. Rules often leave some out, such as the non-blocking."""
        return self._coverage.paths.logs_every_open(call.actor) and self._coverage.logs(Action.CONNECT, call.actor)

    def _open(self, claim: Claim, remote: Remote) -> Socket:
        socket = self._sockets.stated(claim.process, claim.call, remote)
        if socket.node:
            claim.flow("connect", claim.node, socket.node, at=claim.call.time)
        return socket

    def _exchange(self, claim: Claim, socket: Socket, remote: Remote) -> None:
        if socket.node and remote.receives:
            claim.flow("receive", socket.node, claim.node)
        if socket.node and remote.sends:
            claim.flow("send", claim.node, socket.node)


def _connects(claim: Claim, remote: Remote) -> list[Call]:
    """Returns the command's own records of this connection."""
    return [record for record in claim.records.calls if record.ends and _is_to(record.ends.remote, remote)]


def _is_to(peer: Address | None, remote: Remote) -> bool:
    """Returns whether a peer is the stated one. A name may have resolved to any address."""
    if peer is None or remote.port not in (None, peer.port):
        return False
    stated = address(remote.host)
    return stated is None or stated.ip == peer.ip
