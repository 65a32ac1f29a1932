"""Replays a recording as operations in order of time, with processes and files as they were at each."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backtrail_graph.model.operations import DECISIONS, SIGN_INS, operation_of, target_acts
from backtrail_graph.model.types import Edge, Facts, Kind, Node
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.builder import build, node_id
from backtrail_ingest.stream.events import Batch, Description, ObjectKind

_KINDS = frozenset(ObjectKind)
_NOT_OPERATIONS = DECISIONS - {"refused"} | {"level"}


class Operation(NamedTuple):
    edge: Edge
    op: str  # the edge's, except that `exec` is the loading of the program and `start` the new image
    process: Node
    target: Node

    @property
    def at(self) -> int:
        return self.edge.first


class Replay:
    def __init__(self, batches: Iterable[Batch], scratch: Store) -> None:
        self.reader = Reader(scratch)
        self._edges: dict[object, Edge] = {}
        self._described: defaultdict[str, list[tuple[int, Facts]]] = defaultdict(list)
        for batch in batches:
            update, envelope = build(batch), batch.envelope
            scratch.apply([update], "trial")
            self._edges |= {edge.key: edge for edge in update.edges if edge.op not in _NOT_OPERATIONS}
            known = {index for index, named in enumerate(batch.objects) if named.kind in _KINDS}
            for event in batch.events:
                if isinstance(event, Description) and event.object in known:
                    node = node_id(envelope.host, envelope.boot, batch.objects[event.object])
                    self._described[node].append((envelope.base + event.at, event.facts))
        described = (facts for descriptions in self._described.values() for _, facts in descriptions)
        self.uids = {facts.user: facts.uid for facts in described if facts.user}
        for descriptions in self._described.values():
            descriptions.sort(key=lambda it: it[0])

    def operations(self) -> Iterator[Operation]:
        edges = sorted(self._edges.values(), key=lambda edge: edge.first)
        self.reader.load(end for edge in edges for end in (edge.source, edge.target))
        for edge in edges:
            op, source, target = edge.op, self.reader.node(edge.source), self.reader.node(edge.target)
            if op == "exec":
                yield Operation(edge, "start", target, target)
            elif op == "load" and edge.first < (target.facts.started or 0) and target.facts.parent:
                yield Operation(edge, "exec", self.reader.node(target.facts.parent), source)
            elif op in SIGN_INS:
                yield Operation(edge, op, target, source)
            elif target_acts(operation_of(op), source.kind):
                yield Operation(edge, "read" if op == "map" else op, target, source)
            elif source.kind is Kind.PROCESS:
                yield Operation(edge, "write" if op == "map" else op, source, target)

    def fact(self, node: Node, name: str, at: int) -> object:
        """Returns the fact's last value at that time, or else the first value that was recorded later."""
        descriptions = self._described[node.id]
        split = bisect_right(descriptions, at, key=lambda it: it[0])
        order = (index for part in (range(split - 1, -1, -1), range(split, len(descriptions))) for index in part)
        return next((value for index in order if (value := getattr(descriptions[index][1], name)) is not None), None)

    def lineage(self, process: Node) -> Iterator[Node]:
        """Yields the process image, and then its ancestors."""
        seen = set()
        while process.id not in seen:
            seen.add(process.id)
            yield process
            process = self.reader.node(process.facts.parent or process.id)
