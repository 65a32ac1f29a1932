"""Collects events into self-contained batches that each fit in a frame. Times passed in are absolute."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from backtrail_graph.model.types import Facts
from backtrail_ingest.stream.events import (
    Batch,
    Description,
    DirectoryMove,
    Envelope,
    Event,
    Flow,
    Loss,
    Naming,
    Notice,
    Object,
)

_BATCH_BYTES = 900_000  # before compression, so that even incompressible data fits in a frame
_EVENT_BYTES = 150  # an upper bound for an event's numbers and its objects


class Batcher:
    """Writes the batches of one run. Each gets a copy of `envelope`, with the next sequence number."""

    def __init__(self, envelope: Envelope, emit: Callable[[Batch], None]) -> None:
        self.envelope = replace(envelope, lost=[])
        self._emit = emit
        self._objects: dict[Object, int] = {}
        self._events: list[Event] = []
        self._size = 0

    def flow(
        self,
        op: str,
        source: Object,
        target: Object,
        first: int,
        last: int | None,
        count: int = 1,
        thread: int = 0,
        inferred: bool = False,
        detail: str | None = None,
        origin: str | None = None,
        from_command: bool = False,
        attempted: bool = False,
    ) -> Flow:
        """Adds a flow and returns it; it may be changed until its batch is emitted. An open flow has no `last`."""
        # This is `_make_room` and `_index` written out, since an import spends a tenth of its time here.
        size = _EVENT_BYTES + (len(detail) if detail else 0) + (len(origin) if origin else 0)
        if self._size and self._size + size > _BATCH_BYTES:
            self.flush()
        self._size += size
        envelope, objects, end = self.envelope, self._objects, first if last is None else last
        if end > envelope.until:
            envelope.until = end
        tail, head = objects.setdefault(source, len(objects)), objects.setdefault(target, len(objects))
        span = None if last is None else last - first
        start = first - envelope.base
        flow = Flow(op, tail, head, start, span, count, thread, inferred, detail, origin, from_command, attempted)
        self._events.append(flow)
        return flow

    def describe(self, named: Object, at: int, facts: Facts) -> None:
        offset = self._make_room(at, len(msgspec.msgpack.encode(facts)))
        self._events.append(Description(self._index(named), offset, facts))

    def name(self, named: Object, at: int, path: bytes, *, gone: bool = False, namespace: int = 0) -> None:
        offset = self._make_room(at, len(path))
        self._events.append(Naming(self._index(named), offset, path, gone, namespace))

    def move(self, at: int, old: bytes, new: bytes, namespace: int = 0) -> None:
        offset = self._make_room(at, len(old) + len(new))
        self._events.append(DirectoryMove(offset, old, new, namespace))

    def notice(self, named: Object, at: int, rule: str, message: str) -> None:
        offset = self._make_room(at, len(rule) + len(message))
        self._events.append(Notice(self._index(named), offset, rule, message))

    def lose(self, loss: Loss) -> None:
        self._make_room(loss.last, len(loss.reason))
        self.envelope.lost.append(loss)

    def advance(self, time: int) -> None:
        """Extends the time span of the open batch up to `time`."""
        if time > self.envelope.until:
            self.envelope.until = time

    def flush(self, *, final: bool = False) -> None:
        """Emits the open batch, even if it is empty."""
        envelope = self.envelope
        batch = Batch(replace(envelope, final=final), list(self._objects), self._events)
        self.envelope = replace(envelope, seq=envelope.seq + 1, base=envelope.until, lost=[])
        self._objects, self._events, self._size = {}, [], 0
        self._emit(batch)

    def _make_room(self, at: int, size: int) -> int:
        """Starts a new batch if the event would not fit, and returns `at` as an offset from the batch's base."""
        if self._size and self._size + size > _BATCH_BYTES:
            self.flush()
        self._size += _EVENT_BYTES + size
        self.advance(at)
        return at - self.envelope.base

    def _index(self, named: Object) -> int:
        return self._objects.setdefault(named, len(self._objects))
