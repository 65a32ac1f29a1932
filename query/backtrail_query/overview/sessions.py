"""Follows a login session through the sessions that it opened over SSH."""

from collections.abc import Iterator

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.index_keys import Key, session_of
from backtrail_graph.model.types import Direction, Edge, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking import lineage
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader

_MOST_SESSIONS = 200
_MOST_EDGES = 50
_GENERATIONS = 6  # from the process that took the connection to the first one in the new session
_MOST_CHILDREN = 50


def commands_across_hops(reader: Reader, process: Node) -> tuple[list[Node], bool]:
    """Returns the programs run in the process's session and in those it opened, in order, and whether that is all.

    The order is by the first host's clock: a session begins when the connection that opened it was made.
    """
    found: list[tuple[int, str, Node]] = []
    complete, waiting, seen = True, [(process, 0)], {session_of(process)}
    while waiting and len(seen) <= _MOST_SESSIONS:
        member, ahead = waiting.pop()
        ran, whole = lineage.commands(reader, member)
        found += [(command.first_seen - ahead, command.id, command) for command in ran]
        complete &= whole
        for member, further_ahead in _opened_by(reader, ran):
            if session_of(member) not in seen:
                seen.add(session_of(member))
                waiting.append((member, ahead + further_ahead))
    return [command for *_, command in sorted(found)], complete and not waiting


def _opened_by(reader: Reader, clients: list[Node]) -> Iterator[tuple[Node, int]]:
    """Yields a process of each session that a connection from one of these began, and how far ahead its clock is."""
    windows = [Window(client.id) for client in clients]
    pages = reader.store.edges(Direction.FORWARD, windows, _MOST_EDGES)
    sockets = reader.load(edge.target for page in pages for edge in page if edge.op == "connect")
    joiner = Joiner(reader)
    joiner.load(sockets)
    ends = [(socket, join.peer) for socket in sockets for join in joiner.joins(socket) if join.certain or join.likely]
    pages = reader.store.edges(Direction.FORWARD, [Window(far.id) for _, far in ends], _MOST_EDGES)
    for (near, far), page in zip(ends, pages, strict=True):
        for server in reader.load(_serving(page)):
            if runs(server.facts, Program.LOGIN_SERVER):
                yield from ((member, far.first_seen - near.first_seen) for member in _first_in_session(reader, server))


def _serving(edges: list[Edge]) -> set[str]:
    """Returns the processes that served one connection. The listener is none, since it has other clients' children."""
    signed_in, received, accepted = (
        {it.target for it in edges if it.op == op} for op in ("login", "receive", "accept")
    )
    return signed_in or received - accepted


def _first_in_session(reader: Reader, server: Node) -> list[Node]:
    """Returns the nearest descendants that are in a session. The server itself may have been started from another."""
    generation = [server]
    for _ in range(_GENERATIONS):
        children = reader.store.lookup(Key.PARENT, [it.id for it in generation], _MOST_CHILDREN)
        generation = reader.load(child.id for child in children)
        members = [it for it in generation if it.facts.session not in (None, lineage.NO_LOGIN)]
        if members := [it for it in members if not runs(it.facts, Program.LOGIN_SERVER)]:
            return members
    return []
