"""Forward: the stretch of a server's work in which something reached it."""

from collections.abc import Container, Sequence
from enum import Enum, auto
from typing import NamedTuple

from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.inflows import COARSE_TICK
from backtrail_graph.ranking.scorer import Expansion
from backtrail_graph.ranking.visits import Neighbour, Visit, main_step
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Step

_INPUTS_AROUND = 32


class Timing(Enum):
    """How one of a server's outflows stands to a request."""

    ANSWER = auto()
    DURING = auto()
    LATE = auto()  # the thread had heard from another connection, but this one was still open
    ANOTHER_REQUEST = auto()
    ROUTINE = auto()  # only an interval holds it


class Request(NamedTuple):
    connection: str
    thread: int
    since: int
    until: int  # when that thread turned to another connection
    held_until: int  # when the cause was last seen to act
    clients: set[str]

    def timing_of(self, link: Neighbour) -> tuple[Step, Timing]:
        if link.node == self.connection:
            return link.steps[0], Timing.ANSWER
        if link.node in self.clients:
            return link.steps[0], Timing.ANOTHER_REQUEST
        own = [step for step in link.steps if not (self.thread and step.edge.thread) or step.edge.thread == self.thread]
        until = self.until
        if not self.thread and "fork" in link.ops:
            until = max(until, self.since + COARSE_TICK)  # such a log cannot order the threads' calls
        if within := [step for step in own if step.edge.first < until]:
            return main_step(within), Timing.DURING
        step = main_step(own or link.steps)
        return step, Timing.LATE if own and step.edge.first <= self.held_until else Timing.ANOTHER_REQUEST


def find_requests(reader: Reader, expansions: Sequence[Expansion], peers: Container[str]) -> dict[Visit, Request]:
    """For those of the processes that take turns between connections, and were busy with one.

    Where a log names no threads, an open connection from one of the story's own `peers` is taken to be the one.
    """
    if not expansions:
        return {}
    moments = [(visit.node, -visit.bound.time) for visit, _ in expansions]
    before = reader.store.edges(Direction.BACKWARD, [Window(node, high=at) for node, at in moments], _INPUTS_AROUND)
    later = [Window(node, low=at + 1) for node, at in moments]
    after = reader.store.edges(Direction.BACKWARD, later, _INPUTS_AROUND, farthest=True)
    heard = [[edge for edge in a + b if edge.op in ("accept", "receive")] for a, b in zip(before, after, strict=True)]
    reader.load(edge.source for edges in heard for edge in edges)
    found = ((it.visit, _request(reader, it, edges, peers)) for it, edges in zip(expansions, heard, strict=True))
    return {visit: request for visit, request in found if request}


def _request(reader: Reader, expansion: Expansion, heard: list[Edge], peers: Container[str]) -> Request | None:
    """`heard` holds the network inputs before the moment, nearest first, and then those after it."""
    visit, links = expansion
    assert visit.edge
    now, cause = -visit.bound.time, reader.node(visit.edge.source)
    fetching = cause.facts.role == "client"  # as a package manager takes turns between downloads
    rivals = [e for e in heard if fetching != (e.op == "accept" or roles.is_inbound(reader.node(e.source)))]
    own = [edge for edge in rivals if edge.thread == visit.thread] or rivals
    served = [] if fetching else [link for link in links if roles.is_inbound(reader.node(link.node))]
    # A thread that was long busy has no input among those read, but its answers show whom it served.
    answered = [reader.node(link.node) for link in served if link.own_thread]
    candidates = [
        *([cause.id] if cause.kind is Kind.SOCKET else []),
        *(edge.source for edge in own if edge.first <= now),
        *(client.id for client in answered if client.first_seen <= now),
        *(edge.source for edge in rivals if edge.first <= now),
    ]
    if not candidates or len({edge.source for edge in rivals} | {candidates[0]}) < (4 if fetching else 2):
        return None
    known = (it for it in map(reader.node, candidates) if it.facts.remote_ip in peers and it.last_seen >= now)
    current = candidates[0] if visit.thread else next((it.id for it in known), candidates[0])
    turns = [edge.first for edge in own if edge.source != current]
    turns += [client.first_seen for client in answered]
    until = min((turn for turn in turns if turn > now), default=TIME_MAX)
    lasted = visit.edge.last + (reader.host(cause.host).delta if visit.edge.count > 1 else 0)
    held_until = max(lasted, reader.node(current).last_seen)
    return Request(current, visit.thread, now, until, held_until, {link.node for link in served})
