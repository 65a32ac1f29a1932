"""The states of the search. A server is visited once for each moment that matters, since each has its own cause."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_graph.model.operations import METADATA
from backtrail_graph.model.types import Direction, Edge, Node
from backtrail_graph.ranking.rarity import Rarity
from backtrail_graph.store import Window
from backtrail_graph.tracking.steps import Bound, Location, Step, Stepper

BELIEVED = 0.45
"""A path of this weight is taken to be part of the story."""


@dataclass(eq=False, slots=True)
class Visit:
    """The end of one time-respecting path from the start."""

    location: Location
    bound: Bound
    weight: float  # how far the path is believed to be causal, from 0 to 1
    edge: Edge | None = None
    parent: "Visit | None" = None
    depth: int = 0
    reasons: tuple[str, ...] = ()  # why its last step lost weight
    likely: bool = False
    shared_since: int | None = None  # when the path entered a long-lived process that has other business too
    in_service: bool = False  # the story only passes through this process

    @property
    def node(self) -> str:
        return self.location.node

    @property
    def thread(self) -> int:
        return self.edge.thread if self.edge else 0

    @property
    def op(self) -> str | None:
        return self.edge.op if self.edge else None

    def path(self) -> Iterator["Visit"]:
        """From this visit back to the start."""
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


class Neighbour(NamedTuple):
    """All the steps from a visit to one neighbour: those of the visit's own thread first, then nearest first."""

    steps: list[Step]
    own_thread: bool

    @property
    def node(self) -> str:
        return self.steps[0].location.node

    @property
    def on_wire(self) -> bool:
        return self.steps[0].location.on_wire

    @property
    def time(self) -> int:
        """As the trace counts it: greater is nearer."""
        return self.steps[0].bound.time

    @property
    def heard(self) -> int:
        """Backward, the last time at which data surely came. An interval or a guess only shows when it began."""
        return max(it.edge.first if it.edge.inferred or it.edge.interval else it.bound.time for it in self.steps)

    @property
    def ops(self) -> set[str]:
        return {step.edge.op for step in self.steps}


class Choice(NamedTuple):
    """How much of a visit's weight passes over one step."""

    step: Step
    weight: float
    reasons: tuple[str, ...]
    likely: bool = False
    shared_since: int | None = None
    in_service: bool = False


@dataclass
class SearchResult:
    """All that the search saw. Every node in it is in the exact trace too."""

    stepper: Stepper
    rarity: Rarity
    starts: list[Node]
    best: dict[str, Visit] = field(default_factory=dict)  # the most believed path to each node that was weighed
    wires: dict[str, Visit] = field(default_factory=dict)  # the same, to sockets on their way to the peer
    edges: defaultdict[str, dict[Edge, None]] = field(default_factory=lambda: defaultdict(dict))  # by their near end
    own: dict[str, Visit] = field(default_factory=dict)  # forward: the processes that act for the story alone
    believed: dict[tuple[str, str], Visit] = field(default_factory=dict)  # forward: each such step, by its ends
    likely: set[Edge] = field(default_factory=set)
    sampled: dict[str, Window] = field(default_factory=dict)  # hubs, of whose edges only some were read
    filtered: set[str] = field(default_factory=set)
    unexplored: set[str] = field(default_factory=set)  # worth following, but past the budget or the deadline

    @property
    def direction(self) -> Direction:
        return self.stepper.direction

    @property
    def start(self) -> Node:
        return self.starts[0]

    def node(self, node_id: str) -> Node:
        return self.stepper.reader.node(node_id)

    def neighbours(self, node_id: str) -> list[str]:
        return list(dict.fromkeys(edge.far(self.direction) for edge in self.edges.get(node_id, ())))


def neighbours_of(steps: Iterable[Step], thread: int) -> list[Neighbour]:
    """In the order of their first steps."""
    grouped: dict[Location, list[Step]] = {}
    for step in sorted(
        steps, key=lambda s: (bool(thread) and s.edge.thread == thread, s.bound.time, s.edge), reverse=True
    ):
        grouped.setdefault(step.location, []).append(step)
    return [Neighbour(own, bool(thread) and own[0].edge.thread == thread) for own in grouped.values()]


def main_step(steps: list[Step]) -> Step:
    """The nearest that does more than change a file's attributes."""
    return max(steps, key=lambda step: (step.edge.op not in METADATA, step.bound.time))


def shares(saliences: list[float], room: int) -> list[float]:
    """Up to `room` equal rivals are all believed in full; more must divide that between them."""
    total = sum(saliences)
    return [min(1.0, room * salience / total) for salience in saliences]
