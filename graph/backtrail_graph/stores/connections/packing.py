"""Decides what a transaction packs, and moves a packed connection to the graph when more is reported of it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Protocol

from backtrail_graph.model.index_keys import digest, searchable
from backtrail_graph.model.types import TIME_MAX, Edge, Kind, Node
from backtrail_graph.stores.changes import Changes
from backtrail_graph.stores.connections.packs import LONGEST_SPAN, MOST_CONNECTIONS, Connection, Pack, pack_of
from backtrail_graph.stores.prevalence import CounterChange, counter_changes

REMOVED_AT_ONCE = 50  # packs

_FEWEST_CONNECTIONS = 3  # a smaller pack would save little
_LONGEST_TEXT = 400  # of a socket, so that a pack's text fits in Neo4j's index

GraphWriter = Callable[[dict[str, Node], Iterable[Edge], str], None]
"""Stores nodes, and edges between them, for a dataset."""


class PackWriter(Protocol):
    """What packing needs of a store, within one of its transactions."""

    write_graph: GraphWriter

    def in_graph(self, ids: Collection[str]) -> set[str]: ...

    def holding(self, digests: Collection[int]) -> list[Pack]: ...

    def add(self, packs: Sequence[tuple[Pack, Sequence[Connection]]]) -> None: ...

    def mark(self, marks: Sequence[tuple[Pack, str]]) -> None:
        """Adds each text to its pack's `moved`."""

    def count(self, changes: list[CounterChange]) -> None: ...


def counter_key(key: str) -> str:
    """Returns the key under which packed sockets are counted, apart from those in the graph."""
    return f"packed {key}"


def uncounted(sockets: Iterable[Node]) -> list[CounterChange]:
    """Returns what it does to the counters that these sockets are packed no longer."""
    return [it._replace(nodes=-it.nodes, first=TIME_MAX, last=-TIME_MAX) for it in _counted(sockets)]


def _counted(sockets: Iterable[Node]) -> list[CounterChange]:
    return [it._replace(key=counter_key(it.key)) for it in counter_changes(sockets, {})]


def pack_connections(writer: PackWriter, changes: Changes, dataset: str) -> None:
    """Stores the new short connections in packs, and takes them out of `changes`."""
    new = {node.id for node in changes.nodes.values() if node.kind is Kind.SOCKET}
    new -= writer.in_graph(new) if new else set()
    if not new:
        return
    new -= _move_to_graph(writer, new)
    # A log's sockets are few, and other logs add to them.
    hosts = {update.writer.host for update in changes.batches if update.writer.source == "collector"}
    by_process = _short_connections(changes, {it for it in new if changes.nodes[it].host in hosts})
    packs = [
        (pack_of(dataset, process, group), group)
        for process, connections in by_process.items()
        for group in _groups(connections)
        if len(group) >= _FEWEST_CONNECTIONS
    ]
    if not packs:
        return
    packed = [connection for _, group in packs for connection in group]
    writer.add(packs)
    writer.count(_counted(connection.socket for connection in packed))
    for socket, edges in packed:
        del changes.nodes[socket.id]
        for edge in edges:
            del changes.edges[edge.key]


def _move_to_graph(writer: PackWriter, ids: set[str]) -> set[str]:
    """Returns those of the ids that were packed."""
    moves = [
        (pack, moving)
        for pack in writer.holding([digest(it) for it in ids])
        if (moving := [pack.connection(it) for it in pack.entries() if it.id in ids])
    ]
    for dataset in {pack.dataset for pack, _ in moves}:
        own = [(pack, moving) for pack, moving in moves if pack.dataset == dataset]
        sockets = [connection.socket for _, moving in own for connection in moving]
        nodes = {node.id: node for node in (*sockets, *(_process_of(pack) for pack, _ in own))}
        writer.write_graph(nodes, [edge for _, moving in own for it in moving for edge in it.edges], dataset)
        writer.mark([(pack, "".join(f" {it.socket.id}" for it in moving)) for pack, moving in own])
        writer.count(uncounted(sockets))
    return {connection.socket.id for _, moving in moves for connection in moving}


def _process_of(pack: Pack) -> Node:
    """Returns a report of the pack's process that tells the graph nothing new."""
    return Node(pack.process, Kind.PROCESS, pack.host, pack.boot, pack.last, pack.last)


def _short_connections(changes: Changes, ids: set[str]) -> dict[str, list[Connection]]:
    """Returns, by process, those of the sockets that only one process used, and only briefly."""
    edges: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in changes.edges.values() if ids else ():
        for end in (edge.source, edge.target):
            if end in ids:
                edges[end].append(edge)
    by_process: defaultdict[str, list[Connection]] = defaultdict(list)
    for socket_id, own in edges.items():
        socket = changes.nodes[socket_id]
        other, *more = {edge.target if edge.source == socket_id else edge.source for edge in own}
        if not more and changes.nodes[other].kind is Kind.PROCESS and _is_short(socket, own):
            by_process[other].append(Connection(socket, own))
    return by_process


def _is_short(socket: Node, edges: list[Edge]) -> bool:
    """A socket must end with its last flow, so that retention never removes its process before it."""
    facts = socket.facts
    is_plain = facts.remote_ip and not socket.names and not facts.sha256
    if not is_plain or len((searchable(facts) or "").encode(errors="replace")) > _LONGEST_TEXT:
        return False
    return max(edge.last for edge in edges) == socket.last_seen <= socket.first_seen + LONGEST_SPAN


def _groups(connections: list[Connection]) -> Iterator[list[Connection]]:
    group: list[Connection] = []
    for connection in sorted(connections, key=lambda it: it.socket.first_seen):
        is_late = group and connection.socket.last_seen > group[0].socket.first_seen + LONGEST_SPAN
        if is_late or len(group) == MOST_CONNECTIONS:
            yield group
            group = []
        group.append(connection)
    yield group
