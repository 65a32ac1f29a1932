"""Says what a trace could not see: the holes in each host's record."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from backtrail_graph.hosts import Host
from backtrail_graph.model.blind_spots import GRAVE
from backtrail_graph.model.imports import unfinished_imports
from backtrail_graph.model.restored import is_restored
from backtrail_graph.model.runs import LIVE, Run, Span, joined
from backtrail_graph.model.types import SECOND, TIME_MAX, Gap
from backtrail_graph.summary.tallies import HOUR
from backtrail_graph.tracking.reader import Reader

SILENCE = 15 * SECOND
"""An idle collector sends a batch every 5 s, so a live host that is silent for longer than this is behind."""

_NEAR = 3_600 * SECOND
_ALWAYS_MATTERS = ("assumed_time", "missing_logs", "retention")

Period = tuple[int, int]


@dataclass(frozen=True)
class Omission:
    reason: str
    count: int
    message: str
    host: str | None = None
    first: int | None = None
    last: int | None = None
    source: str | None = None  # the kind of log of which it holds
    minor: bool = False  # it is unlikely to change the answer


def omissions(reader: Reader, spans: Mapping[str, Period], story: Mapping[str, Period]) -> list[Omission]:
    """Return what each host's record lacks, one entry for each host and cause.

    A gap within the host's span could change the answer. It is minor unless it is also near the story's own period.
    """
    earliest, latest = min(first for first, _ in spans.values()), max(last for _, last in spans.values())
    gaps = reader.store.gaps(list(spans), max(earliest, -TIME_MAX), min(latest, TIME_MAX))
    gaps += [gap for host in spans for gap in holes(reader.host(host))]
    grouped: defaultdict[tuple[str, str, str], list[Gap]] = defaultdict(list)
    for gap in gaps:
        if _overlap((gap.first, gap.last), spans[gap.host]):
            grouped[gap.host, gap.reason, gap.message].append(gap)
    found = [Omission("incomplete_import", 0, sentence) for sentence in unfinished_imports(reader.store.metadata)]
    for (host, reason, message), alike in sorted(grouped.items()):
        first, last = story.get(host, spans[host])
        near = any(_overlap((gap.first, gap.last), (first - _NEAR, last + _NEAR)) for gap in alike)
        period = min(gap.first for gap in alike), max(gap.last for gap in alike)
        minor = not near and reason not in _ALWAYS_MATTERS
        restored = reason == "retention" and any(is_restored(run.dataset) for run in reader.host(host).runs)
        said = f"{message}, and only some hours were restored from the archive" if restored else message
        found.append(Omission(reason, sum(gap.count for gap in alike), said, host, *period, minor=minor))
    return found + [note for host, period in story.items() for note in _not_logged(reader.host(host), period)]


def _overlap(one: Period, other: Period) -> bool:
    return one[1] >= other[0] and one[0] <= other[1]


def _not_logged(host: Host, story: Period) -> Iterator[Omission]:
    """Yield what the sources of the story's period cannot show, unless a collector or a like log then could."""
    runs = [run for run in host.runs if _overlap((run.first, run.last), story)]
    lacking: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        source, period = run.writer.source, (max(run.first, story[0]), min(run.last, story[1]))
        covering = [it for it in runs if it.first <= period[0] and it.last >= period[1]]
        for note in run.blind:
            if all(note in it.blind or it.writer.source not in (source, "collector") for it in covering):
                lacking[source, note].append(run)
    for (source, note), own in lacking.items():
        period = min(run.first for run in own), max(run.last for run in own)
        alone = source == "collector" or all(len(run.blind) == 1 for run in runs)
        said = note.removesuffix(f" ({source})")  # as the last release stored it
        yield Omission("not_logged", 0, said, host.id, *period, source, minor=not (alone or note.startswith(GRAVE)))


def holes(host: Host) -> Iterator[Gap]:
    """Yield the gaps that no batch reports: missing batches, stopped collectors, and what was hidden on purpose."""
    by_run: defaultdict[str, list[Run]] = defaultdict(list)
    for run in host.runs:
        by_run[run.writer.run].append(run)
    watched = []
    for copies in by_run.values():
        spans = joined(span for run in copies for span in run.spans)
        # Of a run that is only restored, the hours between those that were loaded are retention's gap.
        in_part = all(is_restored(run.dataset) for run in copies)
        missing = _missing_batches(host, spans)
        yield from (gap for gap in missing if not in_part or gap.first // HOUR == gap.last // HOUR)
        yield from dict.fromkeys(gap for run in copies for gap in run.hidden)
        if copies[0].writer.source == "collector" and not in_part:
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
    elif all(is_restored(run.dataset) for run in newest):
        yield Gap(host.id, "retention", 1, -TIME_MAX, TIME_MAX, "its events are not kept in the graph")
    elif not final and host.writer.source == "collector":
        yield Gap(host.id, "missing_batches", 1, host.last, TIME_MAX, "the recording ends without a clean stop")
