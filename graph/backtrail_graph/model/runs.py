"""Which batches of a writer the store has applied, so that a repeat changes nothing and a hole is known."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from backtrail_graph.integrity.seal_status import SealChain
from backtrail_graph.model.types import SECOND, Gap, Update, Writer

LIVE = ""
"""The name of the dataset that holds everything that came through Kafka."""

BUILD_PREFIX = "build of logs "
"""Begins the name of each dataset that holds a replay of logs. One run may be divided among several of them."""

_CLOCK_STEP = 1_000_000
_SAME_STRETCH = 10 * SECOND
_MOST_STRETCHES = 32


class Span(NamedTuple):
    """Consecutive batches, and the time that they cover."""

    low: int
    high: int
    first: int
    last: int


def joined(spans: Iterable[Span]) -> list[Span]:
    """Merges spans that overlap or adjoin, and returns them in order."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.low <= result[-1].high + 1:
            low, high, first, last = result.pop()
            span = Span(low, max(high, span.high), min(first, span.first), max(last, span.last))
        result.append(span)
    return result


def _with_hidden(stretches: list[Gap], new: Gap) -> list[Gap]:
    """Merges a gap into a few long stretches, latest last. A host at a low level reports such a gap in every batch."""
    for old in stretches:
        if old.message == new.message and max(new.first - old.last, old.first - new.last) <= _SAME_STRETCH:
            return _with_hidden([other for other in stretches if other is not old], _spanning(old, new))
    if len(stretches) < _MOST_STRETCHES:
        return [*stretches, new]
    oldest, next_oldest, *rest = stretches
    if oldest.message != next_oldest.message:
        oldest = replace(oldest, reason="rules", message="rules, the level or the CPU budget hid operations")
    return [_spanning(oldest, next_oldest), *rest, new]


def _spanning(one: Gap, other: Gap) -> Gap:
    return replace(
        one, count=one.count + other.count, first=min(one.first, other.first), last=max(one.last, other.last)
    )


def run_key(writer: Writer, dataset: str) -> str:
    return f"{writer.host}/{writer.run}/{dataset}"


class Run(Struct):
    """What one dataset has received from one start of a collector or an importer."""

    writer: Writer
    dataset: str
    spans: list[Span] = []
    offsets: list[tuple[int, int]] = []  # (from this stream time on, add this to get UTC)
    blind: list[str] = []
    final: bool = False
    flows: int = 0
    applied_at: int = 0  # by ingest's clock
    custody: SealChain = field(default_factory=SealChain)
    hidden: list[Gap] = []

    @property
    def first(self) -> int:
        return min(span.first for span in self.spans)

    @property
    def last(self) -> int:
        return max(span.last for span in self.spans)

    def has(self, seq: int) -> bool:
        return any(span.low <= seq <= span.high for span in self.spans)

    def add(self, update: Update, now: int) -> None:
        self.writer = update.writer
        self.spans = joined([*self.spans, Span(update.seq, update.seq, update.first, update.last)])
        # A followed log shows ever more kinds of call, so its latest list holds.
        earlier = self.blind if update.writer.source == "collector" or not update.blind else []
        self.blind = list(dict.fromkeys(earlier + update.blind))
        self.final |= update.final
        self.flows += len(update.edges)
        self.applied_at = now
        self.custody.add(update)
        for gap in update.hidden:
            self.hidden = _with_hidden(self.hidden, gap)
        before = bisect_left(self.offsets, (update.first + 1,))
        if abs(update.utc_offset - (self.offsets[before - 1][1] if before else 0)) >= _CLOCK_STEP:
            insort(self.offsets, (update.first, update.utc_offset))


def undivided(runs: Iterable[Run]) -> list[Run]:
    """Returns the runs, with the pieces of each that is divided among builds put together."""
    whole: dict[tuple[str, str, str], Run] = {}
    for run in sorted(runs, key=lambda run: run.spans):
        key = run.writer.host, run.writer.run, BUILD_PREFIX if run.dataset.startswith(BUILD_PREFIX) else run.dataset
        before = whole.setdefault(key, run)
        if before is not run:
            spans, offsets = joined(before.spans + run.spans), before.offsets + run.offsets
            whole[key] = replace(run, spans=spans, offsets=offsets, flows=before.flows + run.flows)
    return list(whole.values())
