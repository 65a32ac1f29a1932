"""Counts a node's direct neighbours, and lists them by page."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, NamedTuple

from msgspec import Meta

from backtrail_graph.model.types import Direction, Edge, Integer, Kind, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader

MOST_COUNTED = 5_000

_EDGES_PER_READ = 500


class Position(NamedTuple):
    """Where a page ended: at this time, after that many of the edges that share it."""

    time: Integer
    served: Annotated[int, Meta(ge=0, lt=2**31)]


class Counts(NamedTuple):
    neighbours: Counter[tuple[str, Kind]]  # by operation and kind
    whole: bool


class Page(NamedTuple):
    edges: list[Edge]
    next: Position | None


def count_hop(reader: Reader, direction: Direction, window: Window) -> Counts:
    (edges,) = reader.store.edges(direction, [window], MOST_COUNTED)
    pairs = {(edge.op, edge.far(direction)) for edge in edges + _joins(reader, direction, reader.node(window.node))}
    reader.load(far for _, far in pairs)
    return Counts(Counter((op, reader.node(far).kind) for op, far in pairs), len(edges) < MOST_COUNTED)


def hop(
    reader: Reader,
    direction: Direction,
    window: Window,
    wanted: Callable[[Edge, Node], bool],
    limit: int,
    after: Position | None = None,
) -> Page:
    """Return a page of the node's edges, nearest in time first. `wanted` filters by edge and far node."""
    backward = direction is Direction.BACKWARD
    joins = [] if after else _joins(reader, direction, reader.node(window.node))
    found = [edge for edge in joins if wanted(edge, reader.node(edge.far(direction)))]
    while True:
        served = after.served if after else 0
        if after:
            window = window._replace(high=after.time) if backward else window._replace(low=after.time)
        edges = reader.store.edges(direction, [window], served + _EDGES_PER_READ)[0][served:]
        reader.load(edge.far(direction) for edge in edges)
        for edge in edges:
            if len(found) >= limit and after:
                return Page(found, after)
            time = edge.first if backward else edge.last
            after = Position(time, after.served + 1 if after and after.time == time else 1)
            if wanted(edge, reader.node(edge.far(direction))):
                found.append(edge)
        if len(edges) < _EDGES_PER_READ:
            return Page(found, None)
        if reader.deadline.passed:
            return Page(found, after)


def _joins(reader: Reader, direction: Direction, node: Node) -> list[Edge]:
    return [join.edge(node, direction) for join in Joiner(reader).joins(node)]
