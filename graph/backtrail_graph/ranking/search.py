"""A best-first search along time-respecting paths, in rounds, so that each call to the store serves many nodes."""

import heapq
from collections import defaultdict
from itertools import count

from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.ranking.backward import BackwardScorer
from backtrail_graph.ranking.forward import ForwardScorer
from backtrail_graph.ranking.inflows import is_daemon
from backtrail_graph.ranking.moments import telling_moments
from backtrail_graph.ranking.sampling import Sampler
from backtrail_graph.ranking.scorer import Expansion
from backtrail_graph.ranking.visits import BELIEVED, Choice, Neighbour, SearchResult, Visit, neighbours_of
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.steps import Location, Stepper

MIN_PATH_WEIGHT = 0.2  # a path believed less than this is not followed
MOST_EFFECTS = 20_000
_PER_STEP = 0.99  # so that the shorter of two equal paths wins; a parent is as sure a cause as its child
_AS_STRONG = 0.8
_HEARING = ("accept", "receive", "login")
_MOST_VISITS = 1_500
_MOST_WEAK_VISITS = 120
_VISITS_PER_ROUND = 400
_VISITS_PER_LOCATION = 8
_CONNECTIONS_WEIGHED = 12  # of a server's thousands, the nearest


def search(
    stepper: Stepper, starts: list[Node], at: int | None, filters: Filters, effects: int = MOST_EFFECTS
) -> SearchResult:
    """Forward, the story's own processes are read whole until that many of their edges have been read."""
    return _Search(stepper, starts, filters, effects).run(at)


class _Search:
    def __init__(self, stepper: Stepper, starts: list[Node], filters: Filters, effects: int) -> None:
        self._stepper = stepper
        self._reader = stepper.reader
        self._filters = filters
        self._forward = stepper.direction is Direction.FORWARD
        self._scorer = (ForwardScorer if self._forward else BackwardScorer)(stepper, starts)
        self._sampler = Sampler(self._reader.store, stepper.direction, effects)
        self._found = SearchResult(stepper, self._scorer.rarity, starts)
        self._waiting: list[tuple[bool, float, int, Visit]] = []
        self._order = count()
        self._expanded: defaultdict[Location, list[Visit]] = defaultdict(list)
        self._pinned: set[Visit] = set()  # followed whatever the budget of visits
        self._visits = self._weak_visits = 0

    def run(self, at: int | None) -> SearchResult:
        found = self._found
        self._start(at)
        while not self._reader.deadline.passed and (visits := self._next_round()):
            for visit in self._expand(visits):
                self._enqueue(visit)
        found.unexplored |= {visit.node for *_, visit in self._waiting if visit.location not in self._expanded}
        found.unexplored |= self._scorer.unread
        found.filtered -= found.best.keys()
        return found

    def _start(self, at: int | None) -> None:
        visits = [
            Visit(location, bound, 1.0, in_service=self._forward and is_daemon(start))
            for start in self._found.starts
            for location, bound in self._stepper.start(start, at).items()
        ]
        for visit in visits:
            self._arrive(visit)
            self._expanded[visit.location].append(visit)
        arrivals = self._expand(visits)
        if self._forward and len(self._found.starts) > 1:
            heard = [visit for visit in arrivals if visit.op in _HEARING]
            decisive = [visit for visit in heard if self._scorer.is_decisive(visit)]
            self._pinned.update(telling := list(dict.fromkeys(decisive + telling_moments(self._reader.store, heard))))
            arrivals = [visit for visit in arrivals if visit.op not in _HEARING] + telling
        for visit in arrivals:
            self._enqueue(visit)

    def _is_own(self, visit: Visit) -> bool:
        return self._found.own.get(visit.node) is visit

    def _next_round(self) -> list[Visit]:
        visits: dict[Visit, None] = {}
        later = []
        while self._waiting and len(visits) < _VISITS_PER_ROUND:
            item = heapq.heappop(self._waiting)
            visit = item[-1]
            earlier = self._expanded.get(visit.location, [])
            exempt = visit in self._pinned or (self._is_own(visit) and self._sampler.effects_left > 0)
            weak = visit.weight < BELIEVED
            if earlier and earlier[0] in visits:
                later.append(item)  # the first visit will show whether this is a server
            elif self._adds_nothing(visit, earlier):
                continue
            elif not exempt and (self._visits >= _MOST_VISITS or (weak and self._weak_visits >= _MOST_WEAK_VISITS)):
                self._found.unexplored |= set() if earlier else {visit.node}
            else:
                self._visits += not exempt
                self._weak_visits += weak
                self._expanded[visit.location].append(visit)
                visits[visit] = None
        for item in later:
            heapq.heappush(self._waiting, item)
        return list(visits)

    def _adds_nothing(self, visit: Visit, earlier: list[Visit]) -> bool:
        stronger = [
            it for it in earlier if it.weight >= visit.weight * _AS_STRONG and it.in_service <= visit.in_service
        ]
        if visit.node in self._scorer.servers:
            covered = any((other.bound.time, other.thread) == (visit.bound.time, visit.thread) for other in stronger)
        else:
            covered = any(other.bound.time >= visit.bound.time for other in stronger)
        return covered or (len(earlier) >= _VISITS_PER_LOCATION and visit not in self._pinned)

    def _expand(self, visits: list[Visit]) -> list[Visit]:
        """Weighs the ways on from the visits, and returns the visits to which they lead."""
        stepper, found = self._stepper, self._found
        stepper.joiner.load(self._reader.node(visit.node) for visit in visits if visit.location.on_wire)
        windows = [stepper.window(visit.node, visit.bound.time) for visit in visits]
        pairs = list(zip(visits, windows, strict=True))
        samples = self._sampler.complete([window for visit, window in pairs if self._is_own(visit)])
        samples |= self._sampler.study([it for visit, it in pairs if visit.weight >= BELIEVED and it not in samples])
        samples |= self._sampler.glance([it for it in windows if it not in samples], farthest=not self._forward)
        for visit, window in pairs:
            if not samples[window].whole and not visit.location.on_wire:
                found.sampled.setdefault(visit.node, window)
        edges = {visit: samples[window].edges for visit, window in pairs}
        self._scorer.sharpen(edges)
        expansions = [Expansion(visit, self._links(visit, edges[visit])) for visit in visits]
        self._reader.load(link.node for _, links in expansions for link in links)
        expansions = [Expansion(visit, self._admitted(links)) for visit, links in expansions]
        for edge in self._scorer.prepare(expansions):
            if self._filters.admits_edge(edge):
                found.edges[edge.near(stepper.direction)][edge] = None
        for visit in [visit for visit in visits if visit.in_service and self._is_own(visit)]:
            del found.own[visit.node]
        taken = (self._take(it.visit, choice) for it in expansions if it.links for choice in self._scorer.choose(it))
        return [visit for visit in taken if visit]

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
        if self._forward or self._filters.exclude:
            return links
        if any(edge.interval or edge.cause for edge in (*edges, *filter(None, [visit.edge]))):
            cause = visit.edge and visit.edge.cause
            links.sort(key=lambda it: (it.steps[0].edge.first == cause, it.own_thread, it.heard), reverse=True)
        connections = count(1)
        return [link for link in links if not link.on_wire or next(connections) <= _CONNECTIONS_WEIGHED]

    def _admitted(self, links: list[Neighbour]) -> list[Neighbour]:
        barred = {link.node for link in links if not self._filters.admits_node(self._reader.node(link.node))}
        self._found.filtered |= barred
        return [link for link in links if link.node not in barred]

    def _take(self, parent: Visit, choice: Choice) -> Visit | None:
        step = choice.step
        if step.location.on_wire and any(it.node == step.location.node and it.op == "transfer" for it in parent.path()):
            return None  # back over the join that this path crossed
        weight = parent.weight * choice.weight * (1 if step.edge.op in LINEAGE else _PER_STEP)
        visit = Visit(step.location, step.bound, weight, step.edge, parent, parent.depth + 1, *choice[2:])
        self._arrive(visit)
        return visit

    def _arrive(self, visit: Visit) -> None:
        found = self._found
        tables = [found.best, found.wires] if visit.location.on_wire else [found.best]
        acts = self._forward and visit.weight >= BELIEVED and not (visit.in_service or visit.location.only_tried)
        if acts and found.node(visit.node).kind is Kind.PROCESS:
            tables.append(found.own)
        for table in tables:
            if visit.node not in table or visit.weight > table[visit.node].weight:
                table[visit.node] = visit
        # A connection that the host opened is an entry point only by what came of it, even if the trace starts there.
        opened = visit.location.on_wire and found.node(visit.node).facts.role == "client"
        if opened and found.wires[visit.node].parent is None:
            found.wires[visit.node] = visit
        if visit.likely and visit.edge:
            found.likely.add(visit.edge)
        if self._forward and visit.parent and visit.weight >= BELIEVED:
            found.believed[visit.parent.node, visit.node] = visit

    def _enqueue(self, visit: Visit) -> None:
        unchanged = self._found.rarity.was_there(self._found.node(visit.node), visit.bound.time)
        if visit.weight >= MIN_PATH_WEIGHT and not unchanged:
            if self._scorer.is_decisive(visit):
                self._pinned.add(visit)
            heapq.heappush(self._waiting, (not self._is_own(visit), -visit.weight, next(self._order), visit))
