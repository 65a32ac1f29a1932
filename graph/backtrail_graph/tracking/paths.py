"""Finds a time-respecting path from one node to another."""

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Direction, Edge, Node
from backtrail_graph.ranking.search import search
from backtrail_graph.tracking.exact import Trail, track
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.steps import Stepper

_MOST_NODES = 100_000


def find_path(reader: Reader, sources: list[Node], target: Node, at: int | None, filters: Filters) -> list[Edge]:
    """Return the edges, from cause to effect, of the best-ranked path, or else of one that exact tracking finds."""
    stepper = Stepper(reader, Direction.BACKWARD)
    best = search(stepper, target, at, filters).best
    if visits := [best[source.id] for source in sources if source.id in best]:
        return [visit.edge for visit in max(visits, key=lambda visit: visit.weight).path() if visit.edge]
    goals = {source.id for source in sources}
    reach = track(stepper, target, at, filters, max_nodes=_MOST_NODES, goals=goals)
    trail: Trail | None = next((trail for location, trail in reach.trails.items() if location.node in goals), None)
    if trail is None:
        ends = f"from {short_name(sources[0])} to {short_name(target)}"
        if reach.unexplored:
            raise NoMatchError(f"no path {ends} was found within the budget; narrow the search with a time filter")
        raise NoMatchError(f"no time-respecting path leads {ends}")
    edges = []
    while trail:
        edges.append(trail.edge)
        trail = trail.rest
    return edges
