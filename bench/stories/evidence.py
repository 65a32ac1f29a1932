"""Loads all that the collector recorded of a run as one graph without time, and finds who plays the truth's roles.

Answers from any source are judged by this graph: a node of an audit log plays the roles of its counterparts here.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx

from backtrail_graph.stores import open_store
from backtrail_graph.tracking.joins import Joiner
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.builder import build
from backtrail_query.schemas import NodeView, TraceView
from backtrail_query.serializers import node_views
from bench.stories.guest.machine import HOSTS
from bench.stories.runs import Run, read_batches
from bench.stories.truth import Role, Step, file

Link = tuple[str, str]


class Evidence:
    def __init__(self, run: Run) -> None:
        self.truth = run.truth
        updates = [build(batch) for path in run.recordings for batch in read_batches(path)]
        edges = [edge for update in updates for edge in update.edges]
        with TemporaryDirectory() as data, open_store(Path(data)) as store:
            store.apply(updates, run.folder.name)
            reader = Reader(store)
            nodes = reader.load(node.id for update in updates for node in update.nodes)
            joiner = Joiner(reader)
            joiner.load(nodes)
            joins = [(node.id, join.peer.id) for node in nodes for join in joiner.joins(node)]
            self.nodes = {view.id: view for view in node_views(reader, nodes)}
        self.graph = graph_of(self.nodes.values(), [*((edge.source, edge.target) for edge in edges), *joins])
        starts = [(edge.source, edge.target) for edge in edges if edge.op in ("fork", "exec")]
        self.lineage = graph_of(self.nodes.values(), starts)
        self._copies = {edge.target for edge in edges if edge.op == "fork" and not self.nodes[edge.target].preexisting}
        self._images: defaultdict[tuple[str, int | None], list[NodeView]] = defaultdict(list)
        for node in self.nodes.values():
            self._images[node.host, node.pid].append(node)
        self.cast = {
            name: {node.id for node in self.nodes.values() if node.id not in self._copies and fits(node, role)}
            for name, role in self.truth.roles.items()
        }
        self._narrow_cast(list(dict.fromkeys(step for trace in self.truth.traces for step in trace.steps)))

    def players(self, role: str) -> list[NodeView]:
        """Returns the recorded nodes that play the role, the earliest first."""
        return sorted((self.nodes[node] for node in self.cast[role]), key=lambda node: (node.first_seen, node.id))

    def plays(self, node: NodeView, role: str) -> bool:
        """Says whether a node of any source plays the role."""
        if node.id in self.nodes or node.kind == "process":
            return any(twin.id in self.cast[role] for twin in self.counterparts(node))
        wanted = self.truth.roles[role]
        if node.kind == "socket":
            return wanted.kind == "socket" and any(_is_same_connection(node, twin) for twin in self.players(role))
        names = {path for twin in self.players(role) for path in twin.paths or []}
        return fits(node, wanted) or (node.kind == "file" and not names.isdisjoint(node.paths or []))

    def counterparts(self, node: NodeView) -> list[NodeView]:
        """Returns the recorded nodes that a process stands for. A log may know no more of it than its pid."""
        if node.id in self.nodes:
            return [self.nodes[node.id]]
        images = self._images[node.host, node.pid] if node.pid else []
        return [image for image in images if image.exe == node.exe] or images

    def shows(self, view: "nx.DiGraph[str]", step: Step) -> bool:
        return any(self.links(view, step))

    def links(self, view: "nx.DiGraph[str]", step: Step) -> Iterator[Link]:
        """Yields the pairs of nodes between which the view shows the step."""
        nodes: dict[str, NodeView] = nx.get_node_attributes(view, "node")
        for source in (source for source, node in nodes.items() if self.plays(node, step.source)):
            reached, frontier = set[str](), [source]
            while frontier:
                new = view[frontier.pop()].keys() - reached
                reached |= new
                frontier += (node for node in new if self._only_carries(nodes[node], step))
            yield from ((source, target) for target in reached if self.plays(nodes[target], step.target))

    def is_leftover(self, node: NodeView) -> bool:
        return any(self.plays(node, role) for role in self.truth.leftovers)

    def is_intruders(self, node: NodeView) -> bool:
        """Says whether the intruder made or changed this file, or started this process."""
        if node.kind == "process":
            return any(twin.id in self._intruders_processes for twin in self.counterparts(node))
        return self.is_leftover(node) or any(fits(node, file(pattern)) for pattern in self.truth.by_products)

    @cached_property
    def _intruders_processes(self) -> set[str]:
        """The players of process roles that began in the story, later runs of their commands, and their offspring."""
        own: set[str] = set()
        for name, role in self.truth.roles.items():
            is_older = any(player.preexisting for player in self.players(name))
            if role.kind == "process" and not is_older and name not in self.truth.unwitting:
                own |= self.cast[name] | {node.id for node in self.nodes.values() if role.command and fits(node, role)}
        return own.union(*(nx.descendants(self.lineage, process) for process in own))

    def _narrow_cast(self, steps: list[Step]) -> None:
        """Keeps in each role only the nodes that took part in all of its recorded steps."""
        links = {step: list(self.links(self.graph, step)) for step in steps}
        before = None
        while before != self.cast:
            before = dict(self.cast)
            for step in steps:
                sources, targets = self.cast[step.source], self.cast[step.target]
                if taken := [
                    (source, target) for source, target in links[step] if source in sources and target in targets
                ]:
                    self.cast[step.source], self.cast[step.target] = map(set, zip(*taken, strict=True))

    def _only_carries(self, node: NodeView, step: Step) -> bool:
        if node.kind != "process":
            return node.kind == "pipe" or node.protocol == "unix"
        return any(
            twin.id in self._copies or any(fnmatchcase(program(twin), name) for name in step.through)
            for twin in self.counterparts(node)
        )


def program(process: NodeView) -> str:
    return (process.exe or "").rpartition("/")[2]


def graph_of(nodes: Iterable[NodeView], links: Iterable[Link]) -> "nx.DiGraph[str]":
    """Returns a graph of the nodes, with those of the links that lie between them."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from((node.id, {"node": node}) for node in nodes)
    graph.add_edges_from((source, target) for source, target in links if source in graph and target in graph)
    return graph


def unfolded_part(view: TraceView) -> "nx.DiGraph[str]":
    """Returns what the view shows without opening a group."""
    return graph_of((node for node in view.nodes if node.kind != "group"), ((e.source, e.target) for e in view.edges))


def fits(node: NodeView, role: Role) -> bool:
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


def _is_same_connection(logged: NodeView, recorded: NodeView) -> bool:
    """Compares what the log knows of a connection, which may be only its peer's address or name."""
    if logged.host != recorded.host or not recorded.remote:
        return False
    peer = logged.remote
    if peer and peer.port not in (None, recorded.remote.port):
        return False
    return bool(peer and peer.ip == recorded.remote.ip) or logged.dns in peer_names(recorded)


def peer_names(socket: NodeView) -> set[str]:
    """Returns the address and the names by which a command line could state a recorded connection's peer."""
    address = socket.remote and socket.remote.ip
    return {name for name in (address, socket.dns, *(host for host in HOSTS if HOSTS[host] == address)) if name}
