"""Exact tracking: every node and edge on a time-respecting path from the start."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_graph.model.types import TIME_MAX, Edge, Node
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.steps import Bound, Location, Step, Stepper

_STEPS_PER_LOAD = 2_000


class Trail(NamedTuple):
    """A time-respecting path, from its far end back to the start."""

    edge: Edge
    rest: "Trail | None"


@dataclass
class Reach:
    """The nodes and edges that exact tracking has reached."""

    bounds: dict[Location, Bound]
    edges: dict[tuple[str, str, str, int, int], Edge] = field(default_factory=dict)
    trails: dict[Location, Trail] = field(default_factory=dict)  # the path that gave each location its bound
    filtered: set[str] = field(default_factory=set)  # nodes that a filter kept out
    unexplored: set[str] = field(default_factory=set)  # nodes with edges that a budget left unread

    @property
    def nodes(self) -> list[str]:
        return list(dict.fromkeys(location.node for location in self.bounds))

    def take(self, step: Step, trail: Trail | None) -> bool:
        """Record the step, and return whether it raised a bound, so that its location must be expanded again."""
        self.edges[step.edge.key] = step.edge
        old = self.bounds.get(step.location)
        self.bounds[step.location] = new = old.merged(step.bound) if old else step.bound
        if new != old:
            self.trails[step.location] = Trail(step.edge, trail)
        return new != old


def track(
    stepper: Stepper,
    starts: Iterable[Node],
    at: int | None,
    filters: Filters,
    *,
    max_nodes: int = TIME_MAX,
    goals: Container[str] = (),
) -> Reach:
    """Return all that the starts reach. A location is expanded again whenever its bound rises."""
    reader = stepper.reader
    reach = Reach({location: bound for start in starts for location, bound in stepper.start(start, at).items()})
    edges = _EdgeCache(stepper)
    frontier = dict(reach.bounds)
    depth = 0
    while frontier and not any(location.node in goals for location in frontier):
        if edges.is_spent or len(reach.bounds) >= max_nodes:
            reach.unexplored |= {location.node for location in frontier}
            break
        edges.load(frontier)
        if edges.is_spent:  # some lists are incomplete, but what they hold is still part of the answer
            reach.unexplored |= {location.node for location in frontier}
        stepper.joiner.load(reader.load(location.node for location in frontier if location.on_wire))
        steps = [
            (step, reach.trails.get(location))
            for location, bound in frontier.items()
            for step in stepper.steps(location, bound, edges.of[location.node])
        ]
        raised = []
        for index in range(0, len(steps), _STEPS_PER_LOAD):
            if (index and reader.deadline.passed) or len(reach.bounds) >= max_nodes:
                reach.unexplored |= {step.edge.near(stepper.direction) for step, _ in steps[index:]}
                break
            reader.load(step.location.node for step, _ in steps[index : index + _STEPS_PER_LOAD])
            for step, trail in steps[index : index + _STEPS_PER_LOAD]:
                admitted = filters.admits_edge(step.edge) and filters.admits_node(reader.node(step.location.node))
                if not admitted or depth == filters.depth:
                    reach.filtered.add(step.location.node)
                elif reach.take(step, trail):
                    raised.append(step.location)
        frontier = {location: reach.bounds[location] for location in raised}
        depth += 1
    reach.filtered -= set(reach.nodes)
    return reach


class _EdgeCache:
    """Holds the edges that each node's bound admits, and fetches only those that a risen bound adds."""

    def __init__(self, stepper: Stepper) -> None:
        self.of: defaultdict[str, list[Edge]] = defaultdict(list)
        self._stepper = stepper
        self._fetched_to: defaultdict[str, int] = defaultdict(lambda: -TIME_MAX - 1)
        self._room = stepper.reader.most_edges

    @property
    def is_spent(self) -> bool:
        """Returns whether the question has no time or no room for more edges."""
        return self._room <= 0 or self._stepper.reader.deadline.passed

    def load(self, frontier: dict[Location, Bound]) -> None:
        wanted: dict[str, int] = {}
        for location, bound in frontier.items():
            if bound.time > wanted.get(location.node, self._fetched_to[location.node]):
                wanted[location.node] = bound.time
        windows = [self._stepper.window(node, time, self._fetched_to[node]) for node, time in wanted.items()]
        fetched = self._stepper.reader.all_edges(self._stepper.direction, windows, most=self._room)
        for node, edges in zip(wanted, fetched, strict=True):
            self.of[node] += edges
            self._room -= len(edges)
        self._fetched_to |= wanted
