"""Reduces a story's graph to what fits a printed page: its key nodes, joined as they led to each other."""

from itertools import chain, zip_longest

import networkx as nx

from backtrail_api.exports.story import Story
from backtrail_graph.model.operations import LINEAGE
from backtrail_query.schemas import EdgeView, NodeView

LED_TO = "led to"
"""The `op` of an edge that stands for a path whose nodes are not drawn."""

_MOST_NODES = 20
_KEY_EFFECTS = ("code_run", "persistence", "secret_read", "privilege_gained", "downloaded", "damaged", "file_left")
_NOT_LINEAGE = 4  # a process's path from the entry is taken through its parent, if there is one nearly as short


def outline(story: Story) -> tuple[list[NodeView], list[EdgeView]]:
    hidden = {node for frozen in story.contents.evidence for node in frozen.snapshot.hidden}
    flows = [edge for edge in story.edges if edge.source != edge.target]
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(story.nodes)
    for edge in sorted(flows, key=lambda edge: edge.op in LINEAGE):
        graph.add_edge(edge.source, edge.target, weight=1 if edge.op in LINEAGE else _NOT_LINEAGE)
    roots = [entry.node for entry in story.entries[:1]] or [frozen.trace.start for frozen in story.contents.evidence]
    paths = nx.multi_source_dijkstra_path(graph, set(roots)) if roots else {}

    kept = dict.fromkeys(roots)
    for nodes in _key_nodes(story):
        wanted = [node for node in nodes if node in story.nodes and node not in hidden]
        wanted += [path[1] for node in wanted if len(path := paths.get(node, [])) > 1]  # the program that took it in
        if len({*kept, *wanted}) <= _MOST_NODES:
            kept |= dict.fromkeys(wanted)
    edges = [edge for edge in flows if edge.source in kept and edge.target in kept]
    for node in kept:
        above = [step for step in paths.get(node, [])[:-1] if step in kept]
        if above and paths[node][-2] != above[-1]:
            time = story.nodes[node].first_seen or ""
            edges.append(EdgeView(source=above[-1], target=node, op=LED_TO, first=time, last=time, count=1))
    joined = {*roots, *story.marks, *(end for edge in edges for end in (edge.source, edge.target))}
    drawn = [story.nodes[node] for node in kept if node in joined]
    return drawn, _one_way(edges, paths, {it.node for it in story.of("downloaded")})


def _key_nodes(story: Story) -> list[tuple[str | None, ...]]:
    """Returns the nodes to draw together, the most telling first. The kinds of effect take turns."""
    kinds = [story.sent_outside, *map(story.of, _KEY_EFFECTS)]
    effects = [it for it in chain.from_iterable(zip_longest(*kinds)) if it and not it.installed]
    return [
        *((node,) for node, mark in story.marks.items() if mark == "malicious"),
        *((frozen.trace.start,) for frozen in story.contents.evidence),
        *((it.node, it.actor) for it in effects[: len(kinds)]),
        *((it.node.id,) for it in story.detections),
        *((it.node, it.actor) for it in effects[len(kinds) : _MOST_NODES]),
    ]


def _one_way(edges: list[EdgeView], paths: dict[str, list[str]], fetched: set[str]) -> list[EdgeView]:
    """Of flows both ways between two nodes, keeps a download, or else the one that leads away from the entry."""
    pairs = {(edge.source, edge.target) for edge in edges}
    return [
        edge
        for edge in edges
        if (edge.target, edge.source) not in pairs
        or (edge.op == "receive" and edge.source in fetched)
        or not (edge.target in fetched or edge.target in paths.get(edge.source, []))
    ]
