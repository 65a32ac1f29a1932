"""Finds the nodes that a selector names, and the one from which a trace starts."""

from collections.abc import Collection
from typing import NamedTuple

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.hosts import hosts_named
from backtrail_graph.model.directory_moves import former_paths
from backtrail_graph.model.index_keys import Key, Value
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import TIME_MAX, Direction, Name, Node
from backtrail_graph.store import Match, Prevalence, Window
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import Selector

_CANDIDATES = 200


class Page(NamedTuple):
    nodes: list[Node]
    next: Match | None


class Start(NamedTuple):
    node: Node
    others: int  # how many more nodes the selector matched


def find(
    reader: Reader,
    selector: Selector,
    limit: int,
    *,
    hosts: Collection[str] | None = None,
    born_by: int = TIME_MAX,
    after: Match | None = None,
) -> Page:
    """Return a page of the selector's matches, the most recently active first."""
    if not selector.keys:
        nodes = reader.load(map(str, selector.values))
        return Page([node for node in nodes if hosts is None or node.host in hosts], None)
    values = stored_values(reader, selector)
    matches = {
        match
        for key in selector.keys
        for match in reader.store.lookup(key, values, limit + 1, hosts=hosts, born_by=born_by, after=after)
    }
    page = sorted(matches, reverse=True)[:limit]
    nodes = reader.load(match.id for match in page)
    if selector.kind == "file":
        nodes = [node for node in nodes if _selected_names(node, selector)]
    return Page(nodes, page[-1] if len(matches) > limit else None)


def stored_values(reader: Reader, selector: Selector) -> Collection[Value]:
    if selector.kind == "file":
        return former_paths(reader.store, (value for value in selector.values if isinstance(value, bytes)))
    return selector.values


def prevalence(reader: Reader, selector: Selector) -> list[Prevalence]:
    """Return how many nodes match on each host and when, the host with the most matches first."""
    if not selector.keys:
        raise BadInputError("an id names one node; ask about its path, program, hash or peer")
    values = stored_values(reader, selector)
    by_host: dict[str, Prevalence] = {}
    for row in (row for key in selector.keys for row in reader.store.prevalence(key, values)):
        host, nodes, first, last = by_host.get(row.host, row._replace(nodes=0))
        by_host[host] = Prevalence(host, nodes + row.nodes, min(first, row.first), max(last, row.last))
    return sorted(by_host.values(), key=lambda row: (-row.nodes, row.host))


def choose_start(
    reader: Reader, selector: Selector, direction: Direction, at: int | None = None, host: str | None = None
) -> Start:
    """Return the match that was last active at or before `at`."""
    hosts = hosts_named(reader.store, host) if host else None
    page = find(reader, selector, _CANDIDATES, hosts=hosts, born_by=TIME_MAX if at is None else at)
    if page.nodes:
        node = _last_active(reader, page.nodes, selector, at)
    else:
        page = find(reader, selector, _CANDIDATES, hosts=hosts) if at is not None else page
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
    return Start(chosen[-1 if direction is Direction.BACKWARD else 0], max(others, 0))


def images_of(reader: Reader, image: Node) -> list[Node]:
    """Return the images of the programs that one process ran in turn, oldest first."""
    if image.facts.pid is None:
        return [image]
    matches = reader.store.lookup(Key.PID, [image.facts.pid], _CANDIDATES * 50, hosts=[image.host])
    same_pid = {node.id: node for node in reader.load(match.id for match in matches)}
    successor = {node.facts.parent: node for node in same_pid.values()}
    images = {image.id: image}
    first = last = image
    while (earlier := same_pid.get(first.facts.parent or "")) and earlier.id not in images:
        images, first = {earlier.id: earlier} | images, earlier
    while (later := successor.get(last.id)) and later.id not in images:
        images[later.id] = last = later
    return list(images.values())


def _selected_names(node: Node, selector: Selector) -> list[Name]:
    return [name for name in node.names if name.path in selector.values]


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
        names = _selected_names(node, selector) if selector.kind == "file" else []
        held_until = max((name.until if at is None or name.since <= at else 0 for name in names), default=TIME_MAX)
        return min(active[node.id], held_until), held_until, node.first_seen, node.id

    return max(nodes, key=recency)


def _count(reader: Reader, selector: Selector, hosts: Collection[str] | None) -> int:
    return sum(row.nodes for row in prevalence(reader, selector) if hosts is None or row.host in hosts)
