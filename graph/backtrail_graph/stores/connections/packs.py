"""A pack: up to sixty of one process's connections, each a socket with all its edges, compressed together.

A connection is either in a pack or in the graph. One that is reported again moves to the graph, and its pack marks it.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import zstandard
from msgspec.structs import astuple

from backtrail_graph.model.index_keys import SOCKET_VALUES, digest, searchable
from backtrail_graph.model.types import SECOND, Edge, Facts, Kind, Node

MOST_CONNECTIONS = 60

LONGEST_SPAN = 10 * SECOND
"""No pack lasts longer, so a search for a time need not look further than this past it."""

_ROWS = msgspec.msgpack.Decoder(list[tuple[bytes, int, int, msgspec.Raw, msgspec.Raw]])
_EDGES = msgspec.msgpack.Decoder(list[list[Any]])
_FACTS = msgspec.msgpack.Decoder(Facts)


class Connection(NamedTuple):
    socket: Node
    edges: Sequence[Edge]


class Entry(NamedTuple):
    """A connection in a pack, whose facts and edges have not been decoded."""

    id: str
    first_seen: int
    last_seen: int
    facts: msgspec.Raw
    edges: msgspec.Raw


class Pack(NamedTuple):
    dataset: str
    host: str
    boot: str
    process: str
    first: int
    last: int
    size: int
    ops: str  # those of its edges, each between spaces
    packed: bytes
    moved: str = ""  # the ids of the sockets that have moved to the graph, each after a space
    handle: int | str = 0  # by which its store finds it

    def entries(self, *, even_moved: bool = False) -> list[Entry]:
        return [it for it in _unpack(self.packed, self.first).values() if even_moved or it.id not in self.moved]

    def edges_of(self, node: str) -> Iterator[Edge]:
        """Yields the edges of the process, or of one socket."""
        if node == self.process:
            yield from (edge for entry in self.entries() for edge in self.edges(entry))
        elif node not in self.moved and (entry := _unpack(self.packed, self.first).get(node)):
            yield from self.edges(entry)

    def edges(self, entry: Entry) -> list[Edge]:
        ends, began = ((entry.id, self.process), (self.process, entry.id)), entry.first_seen
        rows = _EDGES.decode(entry.edges)
        return [Edge(*ends[out], op, began + at, began + at + lasted, *rest) for out, op, at, lasted, *rest in rows]

    def connection(self, entry: Entry) -> Connection:
        return Connection(self.socket(entry), self.edges(entry))

    def socket(self, entry: Entry) -> Node:
        facts = _FACTS.decode(entry.facts)
        return Node(entry.id, Kind.SOCKET, self.host, self.boot, entry.first_seen, entry.last_seen, facts)

    def sockets(self) -> Iterator[Node]:
        return map(self.socket, self.entries())


FIELDS = Pack._fields[:-1]
"""The names of what a store keeps of a pack."""


def pack_of(dataset: str, process: str, connections: Sequence[Connection]) -> Pack:
    sockets = [connection.socket for connection in connections]
    first, last = min(it.first_seen for it in sockets), max(it.last_seen for it in sockets)
    rows = [
        (
            bytes.fromhex(socket.id),
            socket.first_seen - first,
            socket.last_seen - socket.first_seen,
            socket.facts,
            [
                (it.source == process, it.op, it.first - socket.first_seen, it.last - it.first, *astuple(it)[5:])
                for it in edges
            ],
        )
        for socket, edges in connections
    ]
    ops = " ".join(sorted({edge.op for connection in connections for edge in connection.edges}))
    packed = zstandard.compress(msgspec.msgpack.encode(rows))
    return Pack(dataset, sockets[0].host, sockets[0].boot, process, first, last, len(rows), f" {ops} ", packed)


@lru_cache(maxsize=512)  # a trace reads the same packs for their edges and then for their sockets
def _unpack(packed: bytes, first: int) -> dict[str, Entry]:
    rows = _ROWS.decode(zstandard.decompress(packed))
    entries = (Entry(raw.hex(), first + offset, first + offset + span, *rest) for raw, offset, span, *rest in rows)
    return {entry.id: entry for entry in entries}


def cause_digest(process: str, cause: int) -> int:
    return digest(f"{process} {cause}")


def digests_of(connections: Sequence[Connection]) -> set[int]:
    """Returns the digests by which their pack is found: of each id, each value of a key, and each cause."""
    sockets = [connection.socket for connection in connections]
    values = {value_of(socket) for socket in sockets for value_of in SOCKET_VALUES.values()}
    causes = {cause_digest(it.source, it.cause) for connection in connections for it in connection.edges if it.cause}
    return {digest(value) for value in (*values, *(it.id for it in sockets)) if value is not None} | causes


def text_of(connections: Sequence[Connection]) -> str:
    """Returns the text in which a free search looks for their pack."""
    return " ".join(searchable(connection.socket.facts) or "" for connection in connections)
