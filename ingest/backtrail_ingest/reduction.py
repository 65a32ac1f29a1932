"""The reduction stage that all importers share: it folds repeated flows into runs.

It follows the kernel's rules (docs/development/architecture.md), but can go back to a run and lengthen it. So `last`
and `count` are exact, Δ is 0, and whatever the order of its input, no path is lost. For no path to be gained either,
feed it calls in the order in which they returned, and of a call that reads and writes, the read first.
"""

from collections.abc import Callable
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from backtrail_graph.model.types import SECOND
from backtrail_ingest.stream.batching import Batcher
from backtrail_ingest.stream.events import Batch, Envelope, Flow, Object, ObjectKind

_DATA_FLOWS = frozenset({"read", "write", "send", "receive", "transfer", "load"})
_MAX_RECEIVE_RUN = SECOND
_MAX_REMEMBERED = 30_000  # each takes half a kilobyte, and as much again while a checkpoint is written

_Key = tuple[Object, Object, str, int, bool]


class _LastReport(Struct, gc=False):
    """The newest report of one (source, target, op, thread)."""

    version: int  # of its source
    first: int
    last: int
    flow: Flow
    seq: int  # of the batch that holds `flow`


class Reducer:
    """Reduces the flows of one boot of one host. Descriptions and names go straight to `batcher`."""

    def __init__(self, envelope: Envelope, emit: Callable[[Batch], None]) -> None:
        self.batcher = Batcher(replace(envelope, delta=0), emit)
        self._new_version = count(1).__next__
        self._versions: dict[Object, int] = {}
        self._runs: dict[_Key, _LastReport] = {}
        self._open_inflows: dict[Object, set[tuple[_Key, int]]] = {}  # each node's open inflows

    def flow(
        self,
        op: str,
        source: Object,
        target: Object,
        first: int,
        last: int | None,
        *,
        thread: int = 0,
        inferred: bool = False,
        detail: str | None = None,
        origin: str | None = None,
        from_command: bool = False,
        attempted: bool = False,
    ) -> None:
        """Reports a flow. One that is still open has no `last`; report it again with the same `first` to end it."""
        key = (source, target, op, thread, inferred)
        can_repeat = op in _DATA_FLOWS and not from_command
        if last is None or self._open_inflows:
            is_open = (last is None or target in self._open_inflows) and self._track_open(key, first, last)
            can_repeat = can_repeat and not is_open and source not in self._open_inflows
        batcher, versions, runs = self.batcher, self._versions, self._runs
        if can_repeat and last is not None:
            version = versions.get(source, 0)
            if (run := runs.get(key)) and _repeats(run, source, version, first):
                self._lengthen(run, key, last)
                return
        flow = batcher.flow(
            op, source, target, first, last, 1, thread, inferred, detail, origin, from_command, attempted
        )
        if can_repeat and last is not None:
            runs[key] = _LastReport(version, first, last, flow, batcher.envelope.seq)
        new = self._new_version()
        # A process that reads back what it has just written learns nothing new, so that read stays a repeat.
        read = runs.get((target, source, "read", thread, inferred)) if op == "write" else None
        if read and read.version == versions.get(target, 0):
            read.version = new
        versions[target] = new
        if len(versions) > _MAX_REMEMBERED or len(runs) > _MAX_REMEMBERED:
            self.forget()

    def _track_open(self, key: _Key, first: int, last: int | None) -> bool:
        """Notes which inflows of a node are open, and returns whether this report begins or ends one."""
        target = key[1]
        inflows = self._open_inflows.setdefault(target, set())
        if last is None:
            inflows.add((key, first))
            return True
        ends = (key, first) in inflows
        inflows.discard((key, first))
        if not inflows:
            del self._open_inflows[target]
        return ends

    def _lengthen(self, run: _LastReport, key: _Key, last: int) -> None:
        run.last = max(run.last, last)
        flow = run.flow
        if run.seq == self.batcher.envelope.seq:
            flow.span, flow.count = run.last - run.first, flow.count + 1
            self.batcher.advance(last)
        else:
            source, target, op, thread, inferred = key
            run.flow = self.batcher.flow(
                op, source, target, run.first, run.last, flow.count + 1, thread, inferred, flow.detail, flow.origin
            )
            run.seq = self.batcher.envelope.seq

    def forget(self) -> None:
        """Drops what has been reported, so that each flow's next report is a new one."""
        self._versions.clear()
        self._runs.clear()


def _repeats(run: _LastReport, source: Object, version: int, first: int) -> bool:
    """Returns whether a flow carries nothing new since its last report."""
    if run.version != version or first < run.first:
        return False
    # A remote peer has no version, so data from a socket counts as new once a second.
    return source.kind != ObjectKind.SOCKET or first - run.first < _MAX_RECEIVE_RUN
