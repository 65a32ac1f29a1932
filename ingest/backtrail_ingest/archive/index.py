"""The format of the archive's index, which says where a host's hour lies, and which nodes occur in it."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from backtrail_graph.model.index_keys import NODE_KEYS, Key, Value, digest, keys_of
from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.runs import Span
from backtrail_graph.model.types import Update
from backtrail_graph.summary.tallies import HOUR
from backtrail_ingest.stream.events import Envelope

SEARCHABLE = frozenset({Key.PATH, *NODE_KEYS}) - {Key.COMMAND, Key.PARENT, Key.SESSION, Key.OPENED}
"""The keys whose values the index holds."""

_PLACES = [place for place, key in enumerate(NODE_KEYS) if key in SEARCHABLE]
_BIRTHS = frozenset({*LINEAGE, "create"})

_Hex = Annotated[str, Meta(pattern="^[0-9a-f]{1,32}$")]


class Role(IntEnum):
    """How a node occurs in an hour."""

    SOURCE = 0
    TARGET = 1
    BORN = 2
    ENDED = 3  # a process exited, or a file lost a name


class Extent(NamedTuple):
    """Bytes of an object that hold all its frames of one part, and perhaps others between them."""

    name: str
    offset: int
    length: int


class Part(Struct, frozen=True, eq=False):
    """The frames of one host that began in one hour of stream time, within the objects of one manifest."""

    host: _Hex
    hour: Annotated[int, Meta(ge=0, lt=2**21)]
    tag: _Hex
    name: bytes
    runs: dict[str, list[Span]]
    addresses: list[str]  # that the host's own sockets had
    size: int  # of the frames, in bytes

    def includes(self, envelope: Envelope) -> bool:
        """Returns whether a frame of the part's objects belongs to it. One that carries a log's lines does not."""
        return (envelope.host.hex(), envelope.base // HOUR) == (self.host, self.hour) and not envelope.text

    @property
    def first(self) -> int:
        return min(span.first for spans in self.runs.values() for span in spans)

    @property
    def last(self) -> int:
        return max(span.last for spans in self.runs.values() for span in spans)


class Manifest(Struct):
    """Is written after the contents of its parts, so that an object is either indexed whole or not at all."""

    objects: list[str]
    parts: list[Part]


class Contents(Struct):
    extents: list[Extent]
    terms: bytes  # sorted signed 64-bit integers, little-endian

    def holding(self, terms: Iterable[int]) -> list[int]:
        """Returns those of the terms that occur in the part."""
        own = memoryview(self.terms).cast("q")
        return [term for term in terms if (place := bisect_left(own, term)) < len(own) and own[place] == term]


def pack_terms(terms: Iterable[int]) -> bytes:
    return array("q", sorted(set(terms))).tobytes()


def node_term(node: str, role: Role) -> int:
    """Returns the term of a node in a role. An id is a hash already, so a part of it serves."""
    return int(node[:15], 16) << 2 | role


def value_term(value: Value) -> int:
    return digest(value)


def terms_of(update: Update) -> set[int]:
    edges = update.edges
    terms = {node_term(node, Role.SOURCE) for node in {edge.source for edge in edges}}
    terms.update(node_term(node, Role.TARGET) for node in {edge.target for edge in edges})
    terms.update(node_term(edge.target, Role.BORN) for edge in edges if edge.op in _BIRTHS)
    for node in update.nodes:
        digests = keys_of(node)
        terms.update(digests[place] for place in _PLACES)
        terms.update(value_term(name.path) for name in node.names)
        if node.facts.ended or any(name.gone for name in node.names):
            terms.add(node_term(node.id, Role.ENDED))
    return terms
