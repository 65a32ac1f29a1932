"""Turns the records that a login leaves into one connection, and one sign-in or one failure for each try."""

from msgspec.structs import replace

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import Facts
from backtrail_ingest.logs.calls import Action, Address, Call
from backtrail_ingest.logs.reconstruct.ancestry import Ancestry
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.sockets import LOGIN_GRACE, Sockets
from backtrail_ingest.logs.reconstruct.state import Process, SignIn, Socket
from backtrail_ingest.logs.reconstruct.users import Users
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object


class SignIns:
    def __init__(
        self, reducer: Reducer, coverage: LogCoverage, sockets: Sockets, ancestry: Ancestry, users: Users
    ) -> None:
        self._flow, self._describe = reducer.flow, reducer.batcher.describe
        self._coverage, self._sockets, self._ancestry = coverage, sockets, ancestry
        self._users = users

    def step(self, process: Process, call: Call) -> None:
        if call.op == "setuid":
            self._ancestry.open_terminal(process, call)
            self._switch_user(process, call)
            return
        if call.op == "logout":
            self._ancestry.close_terminal(process, call)
        socket = self._connection(process, call, call.ends.remote) if call.ends and call.ends.remote else None
        sign_in = process.sign_in = process.sign_in or SignIn()
        if call.account and not (sign_in.account and call.account.startswith(b"(")):  # as in "(invalid user)"
            sign_in.account = call.account
        if call.account and call.actor.login_uid is not None and self._ancestry.has_set_login(process):
            self._users.note_login(call.actor.login_uid, call.account)
        source = (socket and socket.node) or process.node
        if call.op == "login_failed":
            # One wrong password leaves several records, of which only PAM's names the method.
            if call.detail == "password" or not sign_in.failed:
                self._report(process, source, call, call.detail)
            sign_in.failed = True
        elif call.op == "login" and not sign_in.done:
            sign_in.done = True
            self._report(process, source, call, sign_in.method)
            self._ancestry.begin_session(process, call)
        elif call.detail:
            sign_in.method = call.detail

    def _connection(self, process: Process, call: Call, remote: Address) -> Socket:
        """Returns the connection that the record is about, and makes one if the log does not show it being accepted."""
        socket = process.inbound
        if not (socket and socket.signer and self._is_same(socket, process, call, remote)):
            socket = self._sockets.awaiting_sign_in(process, remote, call.time)
            socket = process.inbound = socket or self._sockets.accept(
                process, None, _as_accepted(process, call), inferred=True
            )
            socket.signer, process.sign_in = process.pid, None
        if socket.node and call.ends and (facts := _new_ends(socket, remote, call.ends.local)):
            self._describe(socket.node, call.time, facts)
        return socket

    def _is_same(self, socket: Socket, process: Process, call: Call, remote: Address) -> bool:
        """Returns whether a record continues the sign-in on a connection, in the same process or in its session."""
        known, leader = socket.remote, self._ancestry.leader(call.actor)
        if not known or known.ip != remote.ip or (known.port and remote.port and known.port != remote.port):
            return False
        if leader and leader.process.pid == socket.signer:
            process.sign_in = leader.process.sign_in
            return True
        return socket.signer == process.pid

    def _report(self, process: Process, source: Object, call: Call, method: str | None) -> None:
        account = process.sign_in and process.sign_in.account
        self._describe(source, call.time, Facts(account=account or None, auth_method=method))
        detail = " by ".join(filter(None, (decode_escaped(account or b"an unknown user"), method)))
        self._flow(call.op, source, process.node, call.time, call.time, detail=detail, origin=call.origin)

    def _switch_user(self, process: Process, call: Call) -> None:
        """Reports that sudo or su became another user, where no record of the program that it ran will show that."""
        if call.account and not self._coverage.logs(Action.EXEC, call.actor):
            detail = "uid 0" if call.account == b"root" else f"user {decode_escaped(call.account)}"
            node, time = process.node, call.time
            self._flow("setuid", node, node, time, time, inferred=True, detail=detail, origin=call.origin)


def _as_accepted(process: Process, call: Call) -> Call:
    """Dates a sign-in's connection. A server starts a process for it at once, and a record may come far later."""
    is_for_it = not process.preexisting and not process.sign_in and call.time - process.born < LOGIN_GRACE
    return replace(call, time=process.born) if is_for_it else call


def _new_ends(socket: Socket, remote: Address, local: Address | None) -> Facts | None:
    """Adds the ports and the local address that a record gives, and returns the socket's facts if they changed."""
    known = socket.remote, socket.local
    socket.remote, socket.local = remote if remote.port else socket.remote or remote, local or socket.local
    if known == (socket.remote, socket.local):
        return None
    facts = Facts(protocol=socket.protocol, role="server", remote_ip=remote.ip, remote_port=socket.remote.port)
    facts.local_ip, facts.local_port = local or (None, None)
    return facts
