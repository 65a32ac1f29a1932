"""Finds a time-respecting path from one node to another."""

from typing import NamedTuple

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.ranking.search import search
from backtrail_graph.tracking.exact import track
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Stepper

_MOST_NODES = 100_000
_MOST_RANKED = 200


class Path(NamedTuple):
    source: str
    edges: list[Edge]  # from cause to effect; none if the source is itself a target


def find_path(reader: Reader, sources: list[Node], targets: list[Node], at: int | None, filters: Filters) -> Path:
    """Returns a path from any source to any target.

    A file that only a command line names cannot stand for one whose creation another host recorded.
    """
    path = _any_path(reader, sources, targets, at, filters)
    end = reader.node(path.edges[-1].target) if path.edges and path.edges[-1].attempted else None
    if not end or end.kind is not Kind.FILE or end.facts.inode or end.facts.started:
        return path
    created = [it for it in targets if it.facts.started]
    if not created or any(it.host == end.host for it in created):
        return path
    try:
        return _any_path(reader, sources, [it for it in targets if it.host != end.host], at, filters)
    except NoMatchError as error:
        recorded, stated = reader.host(created[0].host).name, reader.host(end.host).name
        raise NoMatchError(
            f"{error} on {recorded}, which recorded its creation; on {stated} a command only attempted to write "
            f"such a file, which `--host {stated}` shows"
        ) from error


def _any_path(reader: Reader, sources: list[Node], targets: list[Node], at: int | None, filters: Filters) -> Path:
    """Returns the best-ranked path, or else one that exact tracking finds."""
    stepper = Stepper(reader, Direction.BACKWARD)
    best = search(stepper, targets[:_MOST_RANKED], at, filters).best
    if visits := [best[source.id] for source in sources if source.id in best]:
        end = max(visits, key=lambda visit: (visit.edge is not None, visit.weight))
        return Path(end.node, [visit.edge for visit in end.path() if visit.edge])
    goals = {source.id for source in sources}
    reach = track(stepper, targets, at, filters, max_nodes=len(targets) + _MOST_NODES, goals=goals)
    reached = next((location for location in reach.bounds if location.node in goals), None)
    if reached is None:
        ends = f"from {short_name(sources[0])} to {short_name(targets[0])}"
        if reach.unexplored:
            raise NoMatchError(f"no path {ends} was found within the budget; narrow the search with a time filter")
        raise NoMatchError(f"no time-respecting path leads {ends}" + (" within the filters" * bool(reach.filtered)))
    edges, trail = [], reach.trails.get(reached)
    while trail:
        edges.append(trail.edge)
        trail = trail.rest
    return Path(reached.node, edges)
