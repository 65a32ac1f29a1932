"""Puts the default view together: the chosen nodes, their folds, and one edge for each pair and operation."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from backtrail_graph.model.types import Direction, Edge, Node
from backtrail_graph.ranking.entry_points import EntryPoint, entry_points
from backtrail_graph.ranking.folding import Fold
from backtrail_graph.ranking.selection import Selection, select
from backtrail_graph.ranking.visits import SearchResult

MIN_SHOWN_ENTRY_SCORE = 0.3


@dataclass
class Group:
    """A fold as the view shows it."""

    fold: Fold
    anchor: str
    edges: list[Edge]  # those that reached its members


@dataclass
class Story:
    found: SearchResult
    nodes: list[Node]
    groups: list[Group]
    edges: list[Edge] = field(default_factory=list)
    likely: set[Edge] = field(default_factory=set)
    spawns: set[tuple[str, str]] = field(default_factory=set)  # ends of the fork edges that include an exec
    hidden: dict[str, list[str]] = field(
        default_factory=dict
    )  # each node's neighbours that are neither shown nor folded
    left_out: int = 0
    entries: list[EntryPoint] = field(default_factory=list)  # the view holds some of them


def build_story(found: SearchResult, entries: int = 1) -> Story:
    """The view holds at least that many of the best entry points."""
    ranked = entry_points(found) if found.direction is Direction.BACKWARD else []
    chosen = select(
        found, (e.visit for rank, e in enumerate(ranked) if rank < entries or e.score >= MIN_SHOWN_ENTRY_SCORE)
    )
    groups = _groups(found, chosen)
    story = Story(found, [], groups, entries=ranked)
    real = [
        edge for near in chosen.nodes for edge in found.edges.get(near, ()) if edge.far(found.direction) in chosen.nodes
    ]
    skipped = (chosen.copies - chosen.busy) & {edge.target for edge in real if edge.op == "fork"}
    skipped &= {edge.source for edge in real if edge.op == "exec"}
    story.nodes = found.stepper.reader.load(node for node in chosen.nodes if node not in skipped)
    _merge(story, _without_copies(story, real, skipped))
    _count_hidden(story, chosen)
    return story


def _groups(found: SearchResult, chosen: Selection) -> list[Group]:
    reaching = defaultdict(list)
    for edges in found.edges.values():
        for edge in (edge for edge in edges if edge.source != edge.target):
            reaching[edge.far(found.direction)].append(edge)
    return [
        Group(fold, anchor, [edge for member in fold.members for edge in reaching[member]])
        for fold, anchor in chosen.folds
    ]


def _without_copies(story: Story, edges: list[Edge], skipped: set[str]) -> list[Edge]:
    """Draws each of these copies' fork and exec as one edge."""
    likely = story.found.likely
    forks = {edge.target: edge for edge in edges if edge.op == "fork"}
    result = [edge for edge in edges if edge.source not in skipped and edge.target not in skipped]
    for run in (edge for edge in edges if edge.op == "exec" and edge.source in skipped):
        fork = forks[run.source]
        result.append(replace(fork, target=run.target, last=run.last, detail="then exec"))
        story.spawns.add((fork.source, run.target))
        if fork in likely or run in likely:
            likely.add(result[-1])
    return result


def _merge(story: Story, edges: list[Edge]) -> None:
    found = story.found
    parallel = defaultdict(list)
    for edge in edges:
        parallel[edge.source, edge.target, edge.op].append(edge)
    taken = {visit.edge for visit in (*found.best.values(), *found.wires.values(), *found.believed.values())}
    for run in parallel.values():
        # On a connection that others share, only the story's own flow is drawn.
        causes = {edge.cause for edge in run}
        deciding = [edge for edge in run if edge.op == "send" and edge.cause and len(causes) > 1 and edge in taken]
        story.edges.append(_merged(deciding or run))
        if not found.likely.isdisjoint(run):
            story.likely.add(story.edges[-1])
    for group in story.groups:
        if not group.edges:
            continue  # its members are starts
        ((op, _),) = Counter(edge.op for edge in group.edges).most_common(1)
        ends = (group.fold.id, group.anchor) if found.direction is Direction.BACKWARD else (group.anchor, group.fold.id)
        whole = _merged(group.edges)
        story.edges.append(Edge(*ends, op, whole.first, whole.last, whole.count, inferred=whole.inferred))
    story.edges.sort(key=lambda edge: (edge.first, edge))


def _merged(edges: Iterable[Edge]) -> Edge:
    first, *rest = run = sorted(edges, key=lambda edge: (edge.first, edge))
    if not rest:
        return first
    return replace(
        first,
        last=max(edge.last for edge in run),
        count=sum(edge.count for edge in run),
        thread=first.thread if all(edge.thread == first.thread for edge in rest) else 0,
        inferred=all(edge.inferred for edge in run),
        from_command=all(edge.from_command for edge in run),
        attempted=all(edge.attempted for edge in run),
        interval=any(edge.interval for edge in run),
    )


def _count_hidden(story: Story, chosen: Selection) -> None:
    found = story.found
    accounted = {*chosen.nodes, *found.filtered, *(member for group in story.groups for member in group.fold.members)}
    for node in story.nodes:
        if hidden := [far for far in found.neighbours(node.id) if far not in accounted]:
            story.hidden[node.id] = hidden
    story.left_out = len({far for near in found.edges for far in found.neighbours(near)} - accounted)
