"""Writes one host's new nodes and flows, beside and between the nodes that sensors recorded."""

import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.types import SECOND, Facts, Node
from backtrail_ingest.logs.artifacts.joins.recorded import Recorded
from backtrail_ingest.stream.batching import Batcher
from backtrail_ingest.stream.events import Batch, Envelope, KnownObject, Object, ObjectKind, named_id

_BOOTING = 120 * SECOND  # the logs of one boot note it at different moments


class Basis(NamedTuple):
    """The line that shows a flow, what there is to say of it, and whether the flow is a guess."""

    origin: str
    detail: str | None = None
    inferred: bool = False


def known(node: Node) -> Object:
    return KnownObject(ObjectKind[node.kind.name], node.id.encode(), True, node.facts.pid, node.id)


class HostGraph:
    def __init__(
        self,
        name: str,
        source: str,
        recorded: Recorded,
        start: int,
        boots: Sequence[int],
        emit: Callable[[Batch], None],
    ) -> None:
        """`start` is the time of the first dated record, and `boots` are the times at which the host started."""
        self.recorded, self._start = recorded, start
        self._name, self._source, self._emit = name, source, emit
        self._host = named_id(f"host {name.lower()}")
        self._boots = [at for at, before in zip(boots, [-_BOOTING, *boots], strict=False) if at - before >= _BOOTING]
        self._runs = sorted((run for host in recorded.hosts for run in host.runs), key=lambda run: run.first)
        self._batchers: dict[str, Batcher] = {}
        self._files: dict[bytes, Object] = {}

    def boot_at(self, at: int) -> tuple[str, str]:
        """Returns the ids of the host and of its boot at a time. They are a sensor's, if one saw that boot."""
        index, booted = bisect_right(self._boots, at), self._booted_before(at)
        ends = self._boots[index] - _BOOTING if index < len(self._boots) else float("inf")
        runs = [run for run in self._runs if run.last >= booted and run.first < ends]
        if runs:
            writer = next((run for run in reversed(runs) if run.first <= at), runs[0]).writer
            return writer.host, writer.boot
        return self._host.hex(), named_id(f"boot {self._name.lower()} {booted}").hex()

    def process(self, key: object, at: int, facts: Facts) -> Object:
        return self._new(Object(ObjectKind.PROCESS, b"%d %r" % (at, key), True, facts.pid), at, facts)

    def socket(self, key: object, at: int, facts: Facts) -> Object:
        return self._new(Object(ObjectKind.SOCKET, b"%d %r" % (at, key), True), at, facts)

    def pipe(self, key: object, at: int) -> Object:
        return Object(ObjectKind.PIPE, b"%d %r" % (at, key), True)

    def file(self, paths: Sequence[bytes], at: int) -> Object:
        """Returns the file that a sensor knew by one of the paths at that time, or else one with the first path."""
        named = [
            node
            for node in self.recorded.having(Key.PATH, paths)
            if any(name.path in paths and at <= name.until for name in node.names)
            and (node.facts.started or 0) <= at + SECOND
        ]
        if named:
            return known(next((node for node in reversed(named) if node.first_seen <= at + SECOND), named[0]))
        if paths[0] not in self._files:
            self._files[paths[0]] = Object(ObjectKind.FILE, b"logged " + paths[0], True)
        self._batcher(at).name(self._files[paths[0]], at, paths[0])
        return self._files[paths[0]]

    def describe(self, node: Object, at: int, facts: Facts) -> None:
        self._batcher(at).describe(node, at, facts)

    def flow(
        self,
        op: str,
        source: Object,
        target: Object,
        first: int,
        basis: Basis,
        *,
        last: int | None = None,
        count: int = 1,
        stated: bool = False,
    ) -> None:
        """Adds a flow. A `stated` one is only what a command line says that it will do."""
        origin, detail, inferred = basis
        end = max(last or 0, first)
        self._batcher(first).flow(op, source, target, first, end, count, 0, inferred, detail, origin, stated, stated)

    def close(self, blind_spot: str | None) -> None:
        """Emits what is left. `blind_spot` is said of a host that no sensor recorded."""
        for batcher in self._batchers.values():
            batcher.envelope.blind = [blind_spot] if blind_spot and not self.recorded else []
            batcher.flush(final=True)

    def _booted_before(self, at: int) -> int:
        index = bisect_right(self._boots, at)
        return self._boots[index - 1] if index else 0

    def _new(self, node: Object, at: int, facts: Facts) -> Object:
        self.describe(node, at, facts)
        return node

    def _batcher(self, at: int) -> Batcher:
        boot = self.boot_at(at)[1]
        if boot not in self._batchers:
            # The host's id is never a collector's, whose batches count as forged unless they are sealed.
            run = self._host, bytes.fromhex(boot), os.urandom(16)
            first = min(at, max(self._start, self._booted_before(at)))
            envelope = Envelope(*run, 0, first, at, self._name.encode(), delta=0, source=self._source)
            if self._runs:
                envelope.name = self._runs[0].writer.name
            self._batchers[boot] = Batcher(envelope, self._emit)
        return self._batchers[boot]
