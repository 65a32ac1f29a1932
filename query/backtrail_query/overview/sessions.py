"""Follows a login session through the sessions that it opened over SSH."""

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.index_keys import Key, session_of
from backtrail_graph.model.types import Direction, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking import lineage
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader

_MOST_SESSIONS = 200
_EDGES_OF_A_CLIENT = 50
_GENERATIONS = 6  # from the process that took the connection to the first one in the new session
_MOST_CHILDREN = 50


def commands_across_hops(reader: Reader, process: Node) -> tuple[list[Node], bool]:
    """Returns the programs run in the process's session and in those it opened, in order, and whether that is all."""
    found, complete = [], True
    waiting, seen = [process], {session_of(process)}
    while waiting and len(seen) <= _MOST_SESSIONS:
        ran, whole = lineage.commands(reader, waiting.pop())
        found += ran
        complete &= whole
        for member in _opened_by(reader, ran):
            if session_of(member) not in seen:
                seen.add(session_of(member))
                waiting.append(member)
    found.sort(key=lambda it: (reader.host(it.host).to_utc(it.first_seen), it.id))
    return found, complete and not waiting


def _opened_by(reader: Reader, clients: list[Node]) -> list[Node]:
    """Returns a process of each session that a connection from one of these began."""
    windows = [Window(client.id) for client in clients]
    pages = reader.store.edges(Direction.FORWARD, windows, _EDGES_OF_A_CLIENT)
    sockets = reader.load(edge.target for page in pages for edge in page if edge.op == "connect")
    joiner = Joiner(reader)
    joiner.load(sockets)
    far_ends = [
        Window(join.peer.id) for socket in sockets for join in joiner.joins(socket) if join.certain or join.likely
    ]
    pages = reader.store.edges(Direction.FORWARD, far_ends, _EDGES_OF_A_CLIENT)
    # The listener only accepts. Its other children serve other clients.
    takers = reader.load(edge.target for page in pages for edge in page if edge.op in ("receive", "login"))
    return [member for it in takers if runs(it.facts, Program.LOGIN_SERVER) for member in _first_in_session(reader, it)]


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
