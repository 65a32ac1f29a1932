"""Draws a graph as SVG, with causes above their effects."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

import networkx as nx

from backtrail_api.exports.contents import ExportContents, description
from backtrail_api.exports.templating import MARKUP
from backtrail_graph.model.operations import Actor, OperationClass, operation_of
from backtrail_graph.model.text import escape_controls
from backtrail_query.schemas import EdgeView, NodeView

_WIDTH, _HEIGHT, _PITCH_X, _PITCH_Y, _MARGIN = 220, 44, 240, 88, 24
_PER_ROW = 5
_MAX_NODES = 500
_TELLING = (OperationClass.LINEAGE, OperationClass.DATA)
_COLOURS = {"process": "#15803d", "file": "#0369a1", "socket": "#7e22ce", "group": "#a16207"}


class _Card(NamedTuple):
    x: int
    y: int
    title: str
    subtitle: str
    tooltip: str
    colour: str
    mark: str
    start: bool


class _Line(NamedTuple):
    path: str
    x: float
    y: float
    label: str
    dashed: bool


def svg(contents: ExportContents) -> str:
    starts = {frozen.trace.start for frozen in contents.evidence}
    nodes = list(contents.nodes().values())
    return draw(contents.title, nodes, contents.edges(), starts, contents.marks(), escape_controls)


def draw(
    title: str,
    nodes: list[NodeView],
    edges: list[EdgeView],
    starts: Collection[str],
    marks: Mapping[str, str],
    shown: Callable[[str], str],
    per_row: int = _PER_ROW,
) -> str:
    best_first = sorted(nodes, key=lambda node: (node.id not in starts, node.id not in marks, -(node.score or 0)))
    drawn = {node.id: node for node in best_first[:_MAX_NODES]}
    links: defaultdict[tuple[str, str], list[EdgeView]] = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: edge.first):
        if edge.source != edge.target and edge.source in drawn and edge.target in drawn:
            links[edge.source, edge.target].append(edge)
    rows = _rows(drawn, list(links), per_row)
    columns = max([2, *map(len, rows)])
    cards, many_hosts = {}, len({node.host for node in nodes}) > 1
    for row, members in enumerate(rows):
        for column, node in enumerate(drawn[member] for member in members):
            x = _MARGIN + (2 * column + columns - len(members)) * _PITCH_X // 2
            texts = *_captions(node, shown, many_hosts), shown(description(node))
            style = _COLOURS.get(node.kind, "#475569"), marks.get(node.id, ""), node.id in starts
            cards[node.id] = _Card(x, _MARGIN + row * _PITCH_Y, *texts, *style)
    return MARKUP.get_template("figure.svg").render(
        title=shown(title),
        width=2 * _MARGIN + (columns - 1) * _PITCH_X + _WIDTH,
        height=2 * _MARGIN + max(len(rows), 1) * _PITCH_Y - _HEIGHT // 2,
        card_width=_WIDTH,
        card_height=_HEIGHT,
        cards=cards.values(),
        lines=[_line(cards[source], cards[target], alike, cards.values()) for (source, target), alike in links.items()],
        undrawn=len(nodes) - len(drawn),
    )


def _captions(node: NodeView, shown: Callable[[str], str], many_hosts: bool) -> tuple[str, str]:
    """Returns a card's two lines. An address is never cut; the template squeezes a long one."""
    if node.kind == "socket":
        return shown(node.name), shown(node.dns if node.dns and node.remote else f"seen on {node.host}")
    user = f", as {node.user}" if node.user else ""
    where = f"pid {node.pid}{user}" if node.pid else posixpath.dirname(node.path or "")
    return _cut(shown(node.name), 26), _cut(shown(f"{node.host}: {where}" if many_hosts else where), 34)


def _rows(nodes: Mapping[str, NodeView], links: list[tuple[str, str]], per_row: int) -> list[list[str]]:
    """Assigns the nodes to rows, so that most flows point downward."""
    # Flows form cycles. Taking the links in order of time, each that would close one is left to point upward.
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(nodes)
    for source, target in links:
        if not nx.has_path(graph, target, source):
            graph.add_edge(source, target)
    depth = {node: level for level, layer in enumerate(nx.topological_generations(graph)) for node in layer}
    for node in nodes:
        if not graph.in_degree(node):  # a node with no cause goes just above its first use
            depth[node] = min((depth[user] for user in graph.successors(node)), default=1) - 1
    rows: list[list[str]] = []
    place: dict[str, float] = {}
    for level in sorted(set(depth.values())):
        above = {n: [place[p] for p in graph.predecessors(n)] for n in nodes if depth[n] == level}
        layer = sorted(above, key=lambda node: (mean(above[node] or [per_row]), nodes[node].first_seen or ""))
        for start in range(0, len(layer), per_row):
            rows.append(layer[start : start + per_row])
            place |= {node: column - len(rows[-1]) / 2 for column, node in enumerate(rows[-1])}
    return rows


def _line(source: _Card, target: _Card, edges: list[EdgeView], cards: Collection[_Card]) -> _Line:
    down = target.y > source.y
    aside = 0 if down else _WIDTH // 3  # keeps an upward line clear of the downward one
    start = source.x + _WIDTH // 2 + aside, source.y + _HEIGHT * down
    end = target.x + _WIDTH // 2 + aside, target.y + _HEIGHT * (not down)
    points = [start]
    for y in sorted(
        {it.y for it in cards if min(source.y, target.y) < it.y < max(source.y, target.y)}, reverse=not down
    ):
        x = _clear_of([card for card in cards if card.y == y], (start[0] + end[0]) // 2)
        points += [(x, y + _HEIGHT * (not down)), (x, y + _HEIGHT * down)]
    points.append(end)
    bend = 22 if down else -22
    path = "".join(f"C{x1} {y1 + bend} {x2} {y2 - bend} {x2} {y2}" for (x1, y1), (x2, y2) in pairwise(points))
    label = escape_controls(_verb(min(edges, key=lambda edge: operation_of(edge.op).category not in _TELLING)))
    doubtful = all(edge.likely or edge.inferred for edge in edges)
    (x1, y1), (x2, y2) = points[-2:]
    return _Line(f"M{start[0]} {start[1]}{path}", (x1 + x2) / 2, (y1 + y2) / 2 + 3, label, doubtful)


def _clear_of(row: list[_Card], x: int) -> int:
    """Returns the nearest place at which a line passes the row between its cards, and not behind one."""
    gap = (_PITCH_X - _WIDTH) // 2
    in_the_way = next((card for card in row if card.x - gap < x < card.x + _WIDTH + gap), None)
    return x if not in_the_way else min((in_the_way.x - gap, in_the_way.x + _WIDTH + gap), key=lambda it: abs(it - x))


def _verb(edge: EdgeView) -> str:
    """Returns the words that read along the arrow, as in "run.sh, read by, bash"."""
    operation = operation_of(edge.op, then_exec=edge.then_exec)
    return operation.passive if operation.actor is Actor.TARGET else operation.active


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"
