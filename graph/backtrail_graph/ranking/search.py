"""A best-first search along time-respecting paths, in rounds, so that each call to the store serves many nodes."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from backtrail_graph.model.types import Direction, Edge, Node
from backtrail_graph.ranking.backward import BackwardScorer
from backtrail_graph.ranking.forward import ForwardScorer
from backtrail_graph.ranking.rarity import Rarity
from backtrail_graph.ranking.sampling import Sampler
from backtrail_graph.ranking.scorer import Expansion
from backtrail_graph.ranking.visits import Choice, Neighbour, Visit, neighbours_of
from backtrail_graph.store import Window
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.steps import Location, Stepper

MIN_PATH_WEIGHT = 0.2  # a path believed less than this is not followed
_STRONG = 0.5
_MOST_VISITS = 1_500
_MOST_WEAK_VISITS = 120
_VISITS_PER_ROUND = 400
_VISITS_PER_LOCATION = 8
_CONNECTIONS_WEIGHED = 12  # of a server's thousands, the nearest


@dataclass
class SearchResult:
    """All that the search saw. Every node in it is in the exact trace too."""

    stepper: Stepper
    rarity: Rarity
    starts: list[Node]
    best: dict[str, Visit] = field(default_factory=dict)  # the most believed path to each node that was weighed
    wires: dict[str, Visit] = field(default_factory=dict)  # the same, to sockets on their way to the peer
    edges: defaultdict[str, dict[Edge, None]] = field(default_factory=lambda: defaultdict(dict))  # by their near end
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


def search(stepper: Stepper, starts: list[Node], at: int | None, filters: Filters) -> SearchResult:
    return _Search(stepper, starts, filters).run(at)


class _Search:
    def __init__(self, stepper: Stepper, starts: list[Node], filters: Filters) -> None:
        self._stepper = stepper
        self._reader = stepper.reader
        self._filters = filters
        self._scorer = (BackwardScorer if stepper.direction is Direction.BACKWARD else ForwardScorer)(self._reader)
        self._sampler = Sampler(self._reader.store, stepper.direction)
        self._found = SearchResult(stepper, self._scorer.rarity, starts)
        self._waiting: list[tuple[float, int, Visit]] = []
        self._order = count()
        self._expanded: defaultdict[Location, list[Visit]] = defaultdict(list)
        self._visits = self._weak_visits = 0

    def run(self, at: int | None) -> SearchResult:
        for start in self._found.starts:
            for location, bound in self._stepper.start(start, at).items():
                self._arrive(Visit(location, bound, 1.0))
        while not self._reader.deadline.passed and (visits := self._next_round()):
            self._expand(visits)
        self._found.unexplored |= {visit.node for _, _, visit in self._waiting if visit.location not in self._expanded}
        self._found.filtered -= self._found.best.keys()
        return self._found

    def _next_round(self) -> list[Visit]:
        visits: list[Visit] = []
        later = []
        while self._waiting and len(visits) < _VISITS_PER_ROUND and self._visits < _MOST_VISITS:
            item = heapq.heappop(self._waiting)
            visit = item[2]
            earlier = self._expanded.get(visit.location, [])
            if earlier and earlier[0] in visits:
                later.append(item)  # the first visit will show whether this is a server
            elif self._adds_nothing(visit, earlier):
                continue
            elif visit.weight < _STRONG and self._weak_visits >= _MOST_WEAK_VISITS:
                self._found.unexplored.add(visit.node)
            else:
                self._visits += 1
                self._weak_visits += visit.weight < _STRONG
                self._expanded[visit.location].append(visit)
                visits.append(visit)
        for item in later:
            heapq.heappush(self._waiting, item)
        return visits

    def _adds_nothing(self, visit: Visit, earlier: list[Visit]) -> bool:
        stronger = [other for other in earlier if other.weight >= visit.weight * 0.8]
        if visit.node in self._scorer.servers:
            covered = any((other.bound.time, other.thread) == (visit.bound.time, visit.thread) for other in stronger)
        else:
            covered = any(other.bound.time >= visit.bound.time for other in stronger)
        return covered or len(earlier) >= _VISITS_PER_LOCATION

    def _expand(self, visits: list[Visit]) -> None:
        stepper, found = self._stepper, self._found
        stepper.joiner.load(self._reader.node(visit.node) for visit in visits if visit.location.on_wire)
        windows = [stepper.window(visit.node, visit.bound.time) for visit in visits]
        strong = [window for visit, window in zip(visits, windows, strict=True) if visit.weight >= _STRONG]
        samples = self._sampler.study(strong)
        weak = [window for window in windows if window not in samples]
        samples |= self._sampler.glance(weak, farthest=stepper.direction is Direction.BACKWARD)
        expansions = []
        for visit, window in zip(visits, windows, strict=True):
            sample = samples[window]
            if not sample.whole and not visit.location.on_wire:
                found.sampled.setdefault(visit.node, window)
            expansions.append(Expansion(visit, self._links(visit, sample.edges)))
        self._reader.load(link.node for _, links in expansions for link in links)
        expansions = [Expansion(visit, self._admitted(links)) for visit, links in expansions]
        for edge in self._scorer.prepare(expansions):
            if self._filters.admits_edge(edge):
                found.edges[edge.near(stepper.direction)][edge] = None
        for expansion in expansions:
            for choice in self._scorer.choose(expansion) if expansion.links else ():
                self._take(expansion.visit, choice)

    def _links(self, visit: Visit, edges: list[Edge]) -> list[Neighbour]:
        """Notes every step, and returns those worth weighing."""
        steps = []
        for step in self._stepper.steps(visit.location, visit.bound, edges):
            if visit.depth >= self._filters.depth or not self._filters.admits_edge(step.edge):
                self._found.filtered.add(step.location.node)
                continue
            self._found.edges[visit.node][step.edge] = None
            if step.location.node != visit.node:
                steps.append(step)
        links = neighbours_of(steps, visit.thread)
        if self._stepper.direction is Direction.FORWARD or self._filters.exclude:
            return links
        connections = count(1)
        return [link for link in links if not link.on_wire or next(connections) <= _CONNECTIONS_WEIGHED]

    def _admitted(self, links: list[Neighbour]) -> list[Neighbour]:
        barred = {link.node for link in links if not self._filters.admits_node(self._reader.node(link.node))}
        self._found.filtered |= barred
        return [link for link in links if link.node not in barred]

    def _take(self, parent: Visit, choice: Choice) -> None:
        step = choice.step
        if step.location.on_wire and any(
            visit.node == step.location.node and visit.op == "transfer" for visit in parent.path()
        ):
            return  # back over the join that this path crossed
        weight = parent.weight * choice.weight
        self._arrive(Visit(step.location, step.bound, weight, step.edge, parent, parent.depth + 1, *choice[2:]))

    def _arrive(self, visit: Visit) -> None:
        found = self._found
        for table in (found.best, found.wires) if visit.location.on_wire else (found.best,):
            if visit.node not in table or visit.weight > table[visit.node].weight:
                table[visit.node] = visit
        if visit.likely and visit.edge:
            found.likely.add(visit.edge)
        if visit.weight >= MIN_PATH_WEIGHT and not found.rarity.was_there(found.node(visit.node), visit.bound.time):
            heapq.heappush(self._waiting, (-visit.weight, next(self._order), visit))
