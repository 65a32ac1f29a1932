"""Draws a graph as SVG, with causes above their effects."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from statistics import mean
from typing import NamedTuple

import networkx as nx

from backtrail_api.exports.contents import ExportContents, description
from backtrail_api.exports.templating import MARKUP
from backtrail_graph.model.text import escape_controls
from backtrail_query.schemas import EdgeView, NodeView

_WIDTH, _HEIGHT, _PITCH_X, _PITCH_Y, _MARGIN = 220, 44, 240, 88, 24
_PER_ROW = 5
_MAX_NODES = 500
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
) -> str:
    best_first = sorted(nodes, key=lambda node: (node.id not in starts, node.id not in marks, -(node.score or 0)))
    drawn = {node.id: node for node in best_first[:_MAX_NODES]}
    links: defaultdict[tuple[str, str], list[EdgeView]] = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: edge.first):
        if edge.source != edge.target and edge.source in drawn and edge.target in drawn:
            links[edge.source, edge.target].append(edge)
    rows = _rows(drawn, list(links))
    columns = max([2, *map(len, rows)])
    cards = {}
    for row, members in enumerate(rows):
        for column, node in enumerate(drawn[member] for member in members):
            x = _MARGIN + (2 * column + columns - len(members)) * _PITCH_X // 2
            where = f"{node.host}, pid {node.pid}" if node.pid else node.path or node.dns or node.host
            texts = _cut(shown(node.name), 24), _cut(shown(where), 32), shown(description(node))
            style = _COLOURS.get(node.kind, "#475569"), marks.get(node.id, ""), node.id in starts
            cards[node.id] = _Card(x, _MARGIN + row * _PITCH_Y, *texts, *style)
    return MARKUP.get_template("figure.svg").render(
        title=shown(title),
        width=2 * _MARGIN + (columns - 1) * _PITCH_X + _WIDTH,
        height=2 * _MARGIN + max(len(rows), 1) * _PITCH_Y - _HEIGHT // 2,
        card_width=_WIDTH,
        card_height=_HEIGHT,
        cards=cards.values(),
        lines=[_line(cards[source], cards[target], alike) for (source, target), alike in links.items()],
        undrawn=len(nodes) - len(drawn),
    )


def _rows(nodes: Mapping[str, NodeView], links: list[tuple[str, str]]) -> list[list[str]]:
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
        layer = sorted(above, key=lambda node: (mean(above[node] or [_PER_ROW]), nodes[node].first_seen or ""))
        for start in range(0, len(layer), _PER_ROW):
            rows.append(layer[start : start + _PER_ROW])
            place |= {node: column - len(rows[-1]) / 2 for column, node in enumerate(rows[-1])}
    return rows


def _line(source: _Card, target: _Card, edges: list[EdgeView]) -> _Line:
    down = target.y > source.y
    aside = 0 if down else _WIDTH // 3  # keeps an upward line clear of the downward one
    x1, x2 = source.x + _WIDTH // 2 + aside, target.x + _WIDTH // 2 + aside
    y1, y2 = source.y + _HEIGHT * down, target.y + _HEIGHT * (not down)
    bend = 30 if down else -30
    label = _cut(escape_controls(", ".join(dict.fromkeys(edge.op for edge in edges))), 24)
    doubtful = all(edge.likely or edge.inferred for edge in edges)
    path = f"M{x1} {y1}C{x1} {y1 + bend} {x2} {y2 - bend} {x2} {y2}"
    return _Line(path, (x1 + x2) / 2, (y1 + y2) / 2 + 3, label, doubtful)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"
