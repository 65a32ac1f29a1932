"""The states of the search. A server is visited once for each moment that matters, since each has its own cause."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from backtrail_graph.model.operations import METADATA
from backtrail_graph.model.types import Edge
from backtrail_graph.tracking.steps import Bound, Location, Step


@dataclass(eq=False, slots=True)
class Visit:
    """The end of one time-respecting path from the start."""

    location: Location
    bound: Bound
    weight: float  # how far the path is believed to be causal, from 0 to 1
    edge: Edge | None = None
    parent: "Visit | None" = None
    depth: int = 0
    likely: bool = False
    shared_process_since: int | None = None  # when the path entered a long-lived process that has other business too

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
    def ops(self) -> set[str]:
        return {step.edge.op for step in self.steps}


class Choice(NamedTuple):
    """How much of a visit's weight passes over one step."""

    step: Step
    weight: float
    likely: bool = False
    shared_process_since: int | None = None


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
