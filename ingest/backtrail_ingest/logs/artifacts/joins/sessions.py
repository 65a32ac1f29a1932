"""Merges what several logs say of each sign-in, and ties it to the connection and the process that a sensor saw."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import decode_escaped, endpoint
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Facts, Node
from backtrail_graph.store import Window
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph, known
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK, program_of
from backtrail_ingest.logs.artifacts.records import Boot, Record, SessionNumber, SignIn, SignOut
from backtrail_ingest.stream.events import Object

_LOGIN_GRACE = 130 * SECOND  # sshd drops a client that has not signed in after two minutes
_SETUP = 30 * SECOND  # from the verdict to the shell, with a slow message of the day
_PIDS_IN_SETUP = 400
_MOST_OPEN = 200  # for one account; more than that have ended with no record


@dataclass(eq=False)
class Session:
    sign_in: SignIn
    until: int = TIME_MAX
    number: int | None = None
    next_pid: int | None = None  # of the sign-in after it, whose children have higher pids still
    pids: set[int | None] = field(default_factory=set)
    terminals: list[bytes] = field(default_factory=list)


def sessions_of(records: Iterable[Record]) -> list[Session]:
    """Returns one session for each successful sign-in, however many lines and logs report it."""
    sessions: list[Session] = []
    open_now: defaultdict[bytes, list[Session]] = defaultdict(list)
    # A line that only adds to a sign-in is read a little late, since another log's stamps may be coarser.
    for record in sorted(records, key=lambda it: it.time + (0 if _begins(it) else SECOND)):
        if isinstance(record, SignIn):
            same_account = open_now[record.account]
            if not (session := _reported_again(same_account, record)):
                sessions.append(session := Session(record))
                same_account[:] = [*same_account[-_MOST_OPEN:], session]
            _merge(session, record)
        elif isinstance(record, SessionNumber):
            _number(open_now[record.account], record)
        elif isinstance(record, SignOut | Boot):
            _end(open_now, record)
    for session, following in pairwise(sessions):
        session.next_pid = following.sign_in.pid
    return sessions


def _begins(record: Record) -> bool:
    return isinstance(record, Boot) or (isinstance(record, SignIn) and not record.secondary)


def _reported_again(sessions: list[Session], record: SignIn) -> Session | None:
    def same_peer(session: Session) -> bool:
        peer = session.sign_in.peer
        return peer is None or record.peer is None or peer.ip == record.peer.ip

    recent = [it for it in sessions if record.time - it.sign_in.time <= _SETUP and same_peer(it)]
    if same_pid := [it for it in recent if record.pid in it.pids and record.pid is not None]:
        return same_pid[-1]
    if not record.secondary or not (record.terminal or record.pid is None):
        return None
    # wtmp has the pid of sshd's child, and wtmpdb has none.
    is_remote = record.program != b"login"
    waiting = [it for it in recent if not it.terminals and is_remote == (it.sign_in.program != b"login")]
    pid = record.pid or sys.maxsize
    earlier = [it for it in waiting if (it.sign_in.pid or 0) <= pid and it.sign_in.time <= record.time]
    return next(reversed(earlier or waiting), None)


def _merge(session: Session, record: SignIn) -> None:
    merged = session.sign_in
    merged.peer, merged.peer_name = merged.peer or record.peer, merged.peer_name or record.peer_name
    merged.method, merged.key = merged.method or record.method, merged.key or record.key
    merged.uid = record.uid if merged.uid is None else merged.uid
    session.pids.add(record.pid)
    if record.terminal and record.terminal not in session.terminals:
        session.terminals.append(record.terminal)


def _number(sessions: list[Session], record: SessionNumber) -> None:
    recent = [it for it in sessions if record.time - it.sign_in.time <= _SETUP]
    if all(it.number != record.number for it in recent):
        unnumbered = [it for it in recent if it.number is None]
        if session := next((it for it in unnumbered if record.time - it.sign_in.time <= SLACK), None):
            session.number = record.number
        elif unnumbered:
            unnumbered[-1].number = record.number


def _end(open_now: dict[bytes, list[Session]], record: SignOut | Boot) -> None:
    for account, sessions in list(open_now.items()):
        for session in sessions:
            if isinstance(record, Boot) or _is_end_of(record, session):
                session.until = record.time
        open_now[account] = [session for session in sessions if session.until == TIME_MAX]
        if not open_now[account]:
            del open_now[account]


def _is_end_of(record: SignOut, session: Session) -> bool:
    if record.time < session.sign_in.time // SECOND * SECOND:
        return False
    return record.terminal in session.terminals if record.terminal else record.pid in session.pids - {None}


def add_session(graph: HostGraph, session: Session) -> tuple[Object, Facts]:
    """Adds what the graph lacks of a session. Returns its first process, and the facts that its children inherit."""
    sign_in, at = session.sign_in, session.sign_in.time
    uid = 0 if sign_in.account == b"root" else sign_in.uid
    inherited = Facts(session=session.number, login_uid=uid, uid=uid, user=sign_in.account)
    seen = _recorded_process(graph, session)
    if seen:
        process, at = known(seen), max(at, seen.first_seen)
        if program_of(seen) is None:
            graph.describe(process, at, Facts(comm=sign_in.program))
        if seen.facts.session is not None:
            inherited.session, inherited.login_uid = seen.facts.session, seen.facts.login_uid
    else:
        ended = None if session.until == TIME_MAX else max(session.until, at)
        own = Facts(pid=sign_in.pid, comm=sign_in.program, started=at, ended=ended)
        process = graph.process(("sign-in", sign_in.pid, sign_in.account), at, inherited.overlaid(own))
    _add_sign_in(graph, session, process, seen, at)
    _adopt_orphans(graph, session, process, seen, at)
    return process, inherited


def _recorded_process(graph: HostGraph, session: Session) -> Node | None:
    sign_in = session.sign_in
    program = sign_in.program.partition(b"-")[0]
    images = graph.recorded.images(sign_in.pid, program, sign_in.time - _LOGIN_GRACE, sign_in.time + _SETUP)
    by_then = [image for image in images if image.first_seen <= sign_in.time + SLACK]
    return by_then[-1] if by_then else next(iter(images), None)


def _add_sign_in(graph: HostGraph, session: Session, process: Object, seen: Node | None, at: int) -> None:
    sign_in, peer = session.sign_in, session.sign_in.peer
    facts = Facts(account=sign_in.account, auth_method=sign_in.method, auth_key=sign_in.key)
    inflows = graph.recorded.edges(Direction.BACKWARD, Window(seen.id, high=at + _SETUP)) if seen else []
    said = ", ".join(filter(None, (decode_escaped(sign_in.account), sign_in.method, sign_in.key)))
    basis = Basis(sign_in.origin, f"{said}; joined by pid" if seen else said)
    if not (peer or sign_in.peer_name):
        source = process
        if not any(edge.op == "login" for edge in inflows):
            graph.describe(process, at, facts)
    elif socket := _recorded_socket(graph, sign_in, [edge.source for edge in inflows]):
        source = known(socket)
        facts.remote_ip, facts.remote_port = socket.facts.remote_ip, socket.facts.remote_port or (peer and peer.port)
        graph.describe(source, socket.first_seen, facts)
    else:
        facts.protocol, facts.role, facts.dns = "tcp", "server", sign_in.peer_name
        facts.remote_ip, facts.remote_port = peer or (None, None)
        source = graph.socket(("sign-in", sign_in.pid, peer), at, facts)
    source_id = getattr(source, "id", None)
    if source is not process and not any(edge.source == source_id for edge in inflows):
        graph.flow("accept", source, process, at, basis)
    if not any(edge.op == "login" for edge in inflows) and not _has_signed_in(graph, source_id):
        graph.flow("login", source, process, at, basis)


def _has_signed_in(graph: HostGraph, socket: str | None) -> bool:
    return bool(socket) and any(e.op == "login" for e in graph.recorded.edges(Direction.FORWARD, Window(socket or "")))


def _recorded_socket(graph: HostGraph, sign_in: SignIn, inputs: list[str]) -> Node | None:
    """Returns the connection, from among the process's inputs or else by its port."""
    peer, first, last = sign_in.peer, sign_in.time - _LOGIN_GRACE, sign_in.time + SLACK
    sockets = [node for node in graph.recorded.nodes(inputs).values() if node.facts.role == "server"]
    if peer and peer.port and graph.recorded.covers(first, last):
        sockets += (n for n in graph.recorded.having(Key.PEER, [endpoint(*peer)], last) if n.first_seen >= first)

    def agrees(facts: Facts) -> bool:
        if peer is None:
            return facts.remote_ip is not None
        return facts.remote_ip == peer.ip and (None in (facts.remote_port, peer.port) or facts.remote_port == peer.port)

    return max((it for it in sockets if agrees(it.facts)), key=lambda it: (it.first_seen, it.id), default=None)


def _adopt_orphans(graph: HostGraph, session: Session, process: Object, seen: Node | None, at: int) -> None:
    """Makes the session's process the parent of those in the session whose own parent no sensor showed."""
    recorded, sign_in = graph.recorded, session.sign_in
    if not recorded.covers(at, session.until):
        return
    members = []
    if session.number is not None:
        members = recorded.having(Key.SESSION, ["/".join((*graph.boot_at(at), str(session.number)))])
        members = [it for it in members if at - SLACK <= it.first_seen <= session.until]
        reason = f"joined by session {session.number}"
    if not members and sign_in.pid and not (seen and recorded.having(Key.PARENT, [seen.id])):
        members, reason = _first_shell(graph, session, sign_in.pid), "joined by time and a near pid"
    ids = {member.id for member in members}
    roots = {root.id: root for it in members if it.facts.parent not in ids and (root := _orphan_above(graph, it))}
    for root in roots.values():
        if not seen or root.facts.pid != seen.facts.pid:
            graph.flow("fork", process, known(root), max(root.first_seen, at), Basis(sign_in.origin, reason, True))


def _first_shell(graph: HostGraph, session: Session, pid: int) -> list[Node]:
    """Returns the first shell that began just after the sign-in, as the child of a process that is newer than sshd."""
    sign_in, near = session.sign_in, range(pid + 1, pid + _PIDS_IN_SETUP)
    parents = range(pid, session.next_pid) if session.next_pid and session.next_pid in near else range(pid, near.stop)
    shells = (
        node
        for node in graph.recorded.having(Key.PID, near, sign_in.time + _SETUP)
        if node.first_seen >= sign_in.time and node.facts.ppid in parents and runs(node.facts, Program.SHELL)
    )
    own = (it for it in shells if it.facts.user in (None, sign_in.account) and _orphan_above(graph, it))
    return [shell] if (shell := next(own, None)) else []


def _orphan_above(graph: HostGraph, process: Node) -> Node | None:
    """Returns the process if it has no parent, or its parent if that is known only as a pid and has none."""
    parent = graph.recorded.parent(process)
    if parent is None:
        return process
    is_stub = parent.facts.parent is None and program_of(parent) is None and parent.facts.pid != 1
    return parent if is_stub else None
