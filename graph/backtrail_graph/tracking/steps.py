"""The rule of one step along a time-respecting path, which every kind of trace shares.

It is written for backward traces. A forward trace is a backward one in negated time.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from backtrail_graph.model.operations import ATTEMPTS, SIGN_INS
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader

_ONTO_THE_WIRE = {Direction.BACKWARD: ("receive", "accept", *SIGN_INS), Direction.FORWARD: ("send", "connect")}


class Location(NamedTuple):
    """The node at which a path stands, and how it may go on from there.

    What a process sends into a socket reaches only the other end. So a path that enters a socket from its own process
    stands on the wire, from where only a transfer leads on.
    """

    node: str
    on_wire: bool = False
    only_tried: bool = False  # an attempt led here, and nothing leads on


class Bound(NamedTuple):
    """The latest time at which a flow into a location can begin and still be on the path."""

    time: int
    strict: int  # what it would be if no join had added slack
    slack: int = 0  # the most that a join on the way has added

    def merged(self, other: "Bound") -> "Bound":
        return Bound(max(self.time, other.time), max(self.strict, other.strict), max(self.slack, other.slack))


class Step(NamedTuple):
    edge: Edge
    location: Location
    bound: Bound


class Stepper:
    def __init__(self, reader: Reader, direction: Direction) -> None:
        self.reader = reader
        self.direction = direction
        self.joiner = Joiner(reader)
        self._backward = direction is Direction.BACKWARD
        self._starts: set[str] = set()

    def signed(self, time: int) -> int:
        """Convert between stream time and the trace's time, which a forward trace negates."""
        return time if self._backward else -time

    def span(self, edge: Edge) -> tuple[int, int]:
        return (edge.first, edge.last) if self._backward else (-edge.last, -edge.first)

    def start(self, node: Node, at: int | None) -> dict[Location, Bound]:
        time = TIME_MAX
        self._starts.add(node.id)
        if at is not None:
            host = self.reader.host(node.host)
            # A flow that went on at that time was reported at most Δ before it.
            time = host.from_utc(at) if self._backward else host.delta - host.from_utc(at)
        sides = (False, True) if node.kind is Kind.SOCKET else (False,)
        return {Location(node.id, on_wire): Bound(time, time) for on_wire in sides}

    def window(self, node: str, time: int, after: int = -TIME_MAX - 1) -> Window:
        """Return the window of the edges that a bound of `time` admits and one of `after` does not."""
        low, high = max(after + 1, -TIME_MAX), max(min(time, TIME_MAX), -TIME_MAX)
        return Window(node, low, high) if self._backward else Window(node, -high, -low)

    def steps(self, location: Location, bound: Bound, edges: Iterable[Edge]) -> Iterator[Step]:
        """Yield the steps from a location: over the edges that the bound admits, and to a connection's other end."""
        if location.only_tried:
            return
        onto_the_wire = _ONTO_THE_WIRE[self.direction]
        for stored in edges:
            edge = stored if stored.last < TIME_MAX else self._ended(stored, location)
            first, last = self.span(edge)
            if first <= bound.time and (edge.op == "transfer") == location.on_wire:
                reached = Location(edge.far(self.direction), edge.op in onto_the_wire)
                if edge.op in ATTEMPTS:
                    # An attempt is an effect of the process, but no cause of what its target went on to do.
                    if self._backward and location.node != edge.source and location.node not in self._starts:
                        continue
                    reached = Location(reached.node, only_tried=not self._backward)
                yield Step(edge, reached, Bound(min(last, bound.time), min(last, bound.strict), bound.slack))
        if location.on_wire:
            socket = self.reader.node(location.node)
            for join in self.joiner.joins(socket):
                # Slack is added to the strict bound, so it never adds up, however many joins a path crosses.
                slack = max(bound.slack, join.slack)
                strict = bound.strict + self.signed(join.shift)
                time = strict + slack if join.slack else bound.time
                yield Step(join.edge(socket, self.direction), Location(join.peer.id), Bound(time, strict, slack))

    def _ended(self, edge: Edge, near: Location) -> Edge:
        host = self.reader.host(self.reader.node(near.node).host)
        return replace(edge, last=max(edge.first, host.end_of(edge)))
