"""Answers a trace question: picks the starts, tracks from them, and says what the answer leaves out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Node
from backtrail_graph.ranking.impact.footprint import Impact
from backtrail_graph.ranking.impact.listing import Effects, doubted_changes, grouped, impact
from backtrail_graph.ranking.search import MOST_EFFECTS, search
from backtrail_graph.ranking.view import Story, build_story
from backtrail_graph.tracking.coverage import Omission, Period, omissions
from backtrail_graph.tracking.exact import track
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Selector
from backtrail_graph.tracking.starts import choose_starts
from backtrail_graph.tracking.steps import Bound, Location, Stepper

MOST_STARTS = 5_000
"""The default view starts from this many of the latest matches."""

_EVERY_EFFECT = 5_000_000


@dataclass(frozen=True)
class Question:
    selector: Selector
    direction: Direction
    at: int | None = None
    host: str | None = None
    exact: bool = False
    filters: Filters = field(default_factory=Filters)
    entries: int = 1  # how many of the best entry points the default view must hold
    every: bool | None = None  # whether to start from every match; by default the selector decides
    list_each: bool = False  # read every effect and list each singly, as an exact trace does


@dataclass
class Trace:
    starts: list[Node]  # the match that was last active comes first
    other_matches: int
    nodes: list[Node]
    edges: list[Edge]
    blind_spots: set[str]
    omitted: list[Omission]
    impact: list[Impact]
    story: Story | None = None  # unless the trace is exact

    @property
    def start(self) -> Node:
        return self.starts[0]


def trace(reader: Reader, question: Question) -> Trace:
    every = question.selector.names_many if question.every is None else question.every
    most = 1 if not every else TIME_MAX if question.exact else MOST_STARTS
    starts, others = choose_starts(reader, question.selector, question.direction, question.at, question.host, most)
    stepper = Stepper(reader, question.direction)
    forward, list_each = question.direction is Direction.FORWARD, question.exact or question.list_each
    most_effects = _EVERY_EFFECT if list_each else MOST_EFFECTS
    story, effects = None, Effects([], set())
    if forward or not question.exact:
        found = search(stepper, starts, question.at, question.filters, most_effects)
        effects = impact(found, most_effects) if forward else effects
    if question.exact:
        reach = track(stepper, starts, question.at, question.filters)
        nodes, bounds = reader.load(reach.nodes), list(reach.bounds.items())
        edges = sorted(reach.edges.values(), key=lambda edge: (edge.first, edge))
        cut = _search_limits(reach.unexplored, reach.filtered)
        effects.items.extend(doubted_changes(reader, edges, effects.items, found) if forward else ())
    else:
        story = build_story(found, question.entries)
        nodes, edges = story.nodes, story.edges
        visits = (visit for node in nodes for visit in (found.best[node.id], found.wires.get(node.id)) if visit)
        bounds = [(visit.location, visit.bound) for visit in visits]
        unshown = "nodes ranked too low to show, with all that lies behind them"
        cut = [
            Omission("budget", story.left_out, unshown, minor=True),
            *_search_limits(found.unexplored, found.filtered),
        ]
    cut.append(
        Omission("budget", len(effects.unread), "processes did more than the impact list holds; --all reads it all")
    )
    wires = reader.load(location.node for location, _ in bounds if location.on_wire)
    stepper.joiner.load(wires)
    joined = {end for edge in edges if edge.op == "transfer" for end in (edge.source, edge.target)}
    blind_spots = {socket.id for socket in wires if stepper.joiner.is_blind_spot(socket)} - joined
    cut.append(
        Omission("unmonitored_peer", len(blind_spots), "connections lead to a peer that is not monitored", minor=True)
    )
    omitted = [omission for omission in cut if omission.count] + omissions(
        reader, _spans(stepper, bounds), _periods(reader, starts, edges)
    )
    items = effects.items if list_each else list(grouped(effects.items))
    return Trace(starts, others, nodes, edges, blind_spots, omitted, items, story)


def _search_limits(unexplored: set[str], filtered: set[str]) -> list[Omission]:
    return [
        Omission("budget", len(unexplored), "nodes have flows that the time and node budget left unread"),
        Omission("filter", len(filtered), "nodes were kept out by a filter, with all that lies behind them"),
    ]


def _spans(stepper: Stepper, bounds: Iterable[tuple[Location, Bound]]) -> dict[str, Period]:
    """Return, for each host, the span of time in which a missing record could change the answer."""
    latest: dict[str, int] = {}
    for location, bound in bounds:
        host = stepper.reader.node(location.node).host
        latest[host] = max(latest.get(host, bound.time), bound.time)
    backward = stepper.direction is Direction.BACKWARD
    return {host: (-TIME_MAX, time) if backward else (-time, TIME_MAX) for host, time in latest.items()}


def _periods(reader: Reader, starts: list[Node], edges: list[Edge]) -> dict[str, Period]:
    """Return, for each host, the time from the answer's first flow to its last."""
    hosts = {node.id: node.host for node in reader.load(edge.target for edge in edges)}
    times: defaultdict[str, list[int]] = defaultdict(list)
    for start in starts:
        times[start.host].append(start.last_seen)
    for edge in edges:
        if edge.target in hosts:
            times[hosts[edge.target]].append(edge.first)
    return {host: (min(own), max(own)) for host, own in times.items()}
