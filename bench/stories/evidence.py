"""Loads all that a run recorded as one graph without time, and finds the nodes that play the truth's roles."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

import networkx as nx

from backtrail_graph.store import Store
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.builder import build
from backtrail_query.schemas import NodeView
from backtrail_query.serializers import node_views
from bench.stories.runs import Run, read_batches
from bench.stories.truth import Role, Step

Link = tuple[str, str]


class Evidence:
    def __init__(self, run: Run, store: Store) -> None:
        """Loads the run into the store."""
        updates = [build(batch) for path in run.recordings for batch in read_batches(path)]
        store.apply(updates, run.folder.name)
        reader, truth = Reader(store), run.truth
        nodes = reader.load(node.id for update in updates for node in update.nodes)
        edges = [edge for update in updates for edge in update.edges]
        joiner = Joiner(reader)
        joiner.load(nodes)

        self.nodes = {view.id: view for view in node_views(reader, nodes)}
        self.graph = graph_of(self.nodes, ((edge.source, edge.target) for edge in edges))
        self.graph.add_edges_from((node.id, join.peer.id) for node in nodes for join in joiner.joins(node))
        self._copies = {edge.target for edge in edges if edge.op == "fork" and not self.nodes[edge.target].preexisting}
        self.cast = {
            name: {node.id for node in self.nodes.values() if node.id not in self._copies and _fits(node, role)}
            for name, role in truth.roles.items()
        }
        self._narrow_cast(list(dict.fromkeys(step for trace in truth.traces for step in trace.steps)))

    def shows(self, view: "nx.DiGraph[str]", step: Step) -> bool:
        return any(self._links(view, step))

    def _narrow_cast(self, steps: list[Step]) -> None:
        """Keeps in each role only the nodes that took part in all of its recorded steps."""
        links = {step: list(self._links(self.graph, step)) for step in steps}
        before = None
        while before != self.cast:
            before = dict(self.cast)
            for step in steps:
                sources, targets = self.cast[step.source], self.cast[step.target]
                if taken := [
                    (source, target) for source, target in links[step] if source in sources and target in targets
                ]:
                    self.cast[step.source], self.cast[step.target] = map(set, zip(*taken, strict=True))

    def _links(self, view: "nx.DiGraph[str]", step: Step) -> Iterator[Link]:
        """Yields the pairs of nodes between which the view shows the step."""
        for source in self.cast[step.source] & view.nodes:
            reached, frontier = set[str](), [source]
            while frontier:
                new = view[frontier.pop()].keys() - reached
                reached |= new
                frontier += (node for node in new if self._only_carries(node, step))
            yield from ((source, target) for target in reached & self.cast[step.target])

    def _only_carries(self, node_id: str, step: Step) -> bool:
        node = self.nodes[node_id]
        program = (node.exe or "").rpartition("/")[2]
        return node.kind == "pipe" or node.protocol == "unix" or node_id in self._copies or program in step.through


def graph_of(nodes: Iterable[str], links: Iterable[Link]) -> "nx.DiGraph[str]":
    """Returns a graph of the nodes, with those of the links that lie between them."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from((source, target) for source, target in links if source in graph and target in graph)
    return graph


def _fits(node: NodeView, role: Role) -> bool:
    remote, local = node.remote, node.local
    texts = (role.path, node.paths or []), (role.exe, [node.exe or ""]), (role.command, [" ".join(node.argv or [])])
    values = (
        (role.kind, node.kind),
        (role.pid, node.pid),
        (role.remote_ip, remote and remote.ip),
        (role.remote_port, remote and remote.port),
        (role.local_port, local and local.port),
    )
    return all(wanted in (None, value) for wanted, value in values) and all(
        pattern is None or any(fnmatchcase(text, pattern) for text in found) for pattern, found in texts
    )
