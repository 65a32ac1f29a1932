"""Chooses the matches of a selector from which a trace starts."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from backtrail_graph.errors import NoMatchError, OutOfTimeError
from backtrail_graph.hosts import hosts_named
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import TIME_MAX, Direction, Node
from backtrail_graph.store import Window
from backtrail_graph.tracking.find import find, images_of, matches, prevalence, selected_names
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Selector

_CANDIDATES = 200
_MOST_COUNTED = 10_000


class Starts(NamedTuple):
    nodes: list[Node]  # the match that was last active comes first
    others: int  # how many more nodes the selector matched


def choose_starts(
    reader: Reader, selector: Selector, direction: Direction, at: int | None, host: str | None, most: int
) -> Starts:
    """Return up to `most` matches, the latest first. Each of several selectors must match something."""
    if most == 1:
        return _last_match(reader, selector, direction, at, host)
    lasts = [_last_match(reader, part, direction, at, host).nodes[0] for part in selector.parts or [selector]]
    hosts = hosts_named(reader.store, host) if host else None
    born_by = at if at is not None and direction is Direction.BACKWARD else TIME_MAX
    found = list(islice(matches(reader, selector, hosts=hosts, born_by=born_by), most))
    nodes = list({node.id: node for node in lasts + found}.values())
    return Starts(nodes, max(_count(reader, selector, hosts) - len(nodes), 0) if len(found) == most else 0)


def _last_match(reader: Reader, selector: Selector, direction: Direction, at: int | None, host: str | None) -> Starts:
    """Return the match that was last active at or before `at`."""
    hosts = hosts_named(reader.store, host) if host else None
    page = find(reader, selector, _CANDIDATES, hosts=hosts, born_by=TIME_MAX if at is None else at)
    if page.nodes:
        node = _last_active(reader, page.nodes, selector, at)
    else:
        page = find(reader, selector, _CANDIDATES, hosts=hosts) if at is not None else page
        if not page.nodes and reader.cut_short:
            raise OutOfTimeError(f"the search for {selector.text!r} ran out of time; narrow it")
        if not page.nodes or at is None:
            raise NoMatchError(f"nothing matches {selector.text!r}" + (f" on {host}" if host else ""))
        node = min(page.nodes, key=lambda node: node.first_seen)
        # A forward trace may start before the node is first seen, since a file can exist long before its first use.
        if direction is Direction.BACKWARD:
            raise NoMatchError(f"{selector.text!r} is first seen at {format_time(node.first_seen)}, after that time")
    chosen = [node]
    if selector.kind == "pid":
        chosen = [image for image in images_of(reader, node) if image is node or at is None or image.first_seen <= at]
    others = (_count(reader, selector, hosts) if page.next else len(page.nodes)) - len(chosen)
    return Starts([chosen[-1 if direction is Direction.BACKWARD else 0]], max(others, 0))


def _last_active(reader: Reader, nodes: list[Node], selector: Selector, at: int | None) -> Node:
    active = {node.id: node.last_seen for node in nodes}
    if at is not None and len(nodes) > 1:
        windows = [Window(node.id, high=at) for node in nodes if node.last_seen > at]
        inflows = reader.store.edges(Direction.BACKWARD, windows, 1)
        outflows = reader.store.edges(Direction.FORWARD, windows, 1, farthest=True)
        for window, inflow, outflow in zip(windows, inflows, outflows, strict=True):
            ends = [edge.first if edge.last == TIME_MAX else min(edge.last, at) for edge in inflow + outflow]
            active[window.node] = max(ends, default=reader.node(window.node).first_seen)

    def recency(node: Node) -> tuple[int, int, int, str]:
        # A file counts as active under a name only while it bore that name.
        names = selected_names(node, selector) if selector.kind == "file" else []
        held_until = max((name.until if at is None or name.since <= at else 0 for name in names), default=TIME_MAX)
        return min(active[node.id], held_until), held_until, node.first_seen, node.id

    return max(nodes, key=recency)


def _count(reader: Reader, selector: Selector, hosts: Collection[str] | None) -> int:
    """Return how many nodes match, up to a number past which counting would cost more than the trace."""
    try:
        rows = prevalence(reader, selector, _MOST_COUNTED if hosts is None else TIME_MAX)
    except OutOfTimeError:
        return _CANDIDATES
    return sum(row.nodes for row in rows if hosts is None or row.host in hosts)
