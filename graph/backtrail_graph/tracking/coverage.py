"""Says what a trace could not see: the holes in each host's record."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from backtrail_graph.hosts import Host
from backtrail_graph.model.runs import LIVE, Run, Span, joined
from backtrail_graph.model.types import SECOND, TIME_MAX, Gap
from backtrail_graph.tracking.reader import Reader

SILENCE = 15 * SECOND
"""An idle collector sends a batch every 5 s, so a live host that is silent for longer than this is behind."""


@dataclass(frozen=True)
class Omission:
    reason: str
    count: int
    message: str
    host: str | None = None
    first: int | None = None
    last: int | None = None


def omissions(reader: Reader, spans: Mapping[str, tuple[int, int]]) -> list[Omission]:
    """Return the gaps that overlap each host's span of time, one entry for each host and cause."""
    earliest, latest = min(first for first, _ in spans.values()), max(last for _, last in spans.values())
    gaps = reader.store.gaps(list(spans), max(earliest, -TIME_MAX), min(latest, TIME_MAX))
    gaps += [gap for host in spans for gap in holes(reader.host(host))]
    grouped: defaultdict[tuple[str, str, str], list[Gap]] = defaultdict(list)
    for gap in gaps:
        first, last = spans[gap.host]
        if gap.last >= first and gap.first <= last:
            grouped[gap.host, gap.reason, gap.message].append(gap)
    return [
        Omission(
            reason, sum(g.count for g in alike), message, host, min(g.first for g in alike), max(g.last for g in alike)
        )
        for (host, reason, message), alike in sorted(grouped.items())
    ]


def holes(host: Host) -> Iterator[Gap]:
    """Yield the gaps that no batch reports: missing batches, stopped collectors, and what was hidden on purpose."""
    by_run: defaultdict[str, list[Run]] = defaultdict(list)
    for run in host.runs:
        by_run[run.writer.run].append(run)
        yield from (Gap(host.id, "not_logged", 0, -TIME_MAX, TIME_MAX, note) for note in run.blind)
    watched = []
    for copies in by_run.values():
        spans = joined(span for run in copies for span in run.spans)
        yield from _missing_batches(host, spans)
        yield from dict.fromkeys(gap for run in copies for gap in run.hidden)
        if copies[0].writer.source == "collector":
            watched.append((spans[0].first, spans[-1].last))
    watched.sort()
    for (_, stopped), (started, _) in pairwise(watched):
        if started > stopped:
            yield Gap(host.id, "collector_down", 1, stopped, started, "the collector was not running")
    yield from _open_end(host, by_run[host.writer.run])


def _missing_batches(host: Host, spans: list[Span]) -> Iterator[Gap]:
    for before, after in pairwise([Span(-1, -1, -TIME_MAX, -TIME_MAX), *spans]):
        if missing := after.low - before.high - 1:
            yield Gap(host.id, "missing_batches", missing, before.last, after.first, "batches never arrived")


def _open_end(host: Host, newest: list[Run]) -> Iterator[Gap]:
    final = any(run.final for run in newest)
    if any(run.dataset == LIVE for run in newest):
        if final:
            yield Gap(host.id, "collector_down", 1, host.last, TIME_MAX, "the collector has stopped")
        elif time.time_ns() - host.to_utc(host.last) > SILENCE:
            yield Gap(host.id, "ingest_lag", 1, host.last, TIME_MAX, "nothing newer has arrived yet")
    elif not final and host.writer.source == "collector":
        yield Gap(host.id, "missing_batches", 1, host.last, TIME_MAX, "the recording ends without a clean stop")
