"""Replays the sorted events of a host's logs, which turns them into batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from backtrail_ingest import loading
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import SerialOrder
from backtrail_ingest.logs.boots import boots_of
from backtrail_ingest.logs.evidence.catalog import AUDIT, UNNUMBERED_AUDIT, Part, Role
from backtrail_ingest.logs.incremental.stretches import stretches_of
from backtrail_ingest.logs.ordering import TimeOrder
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.reconstruct.host import HostReconstructor
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.spool import BY_SERIAL, BY_TIME, merged
from backtrail_ingest.stream.events import Batch

if TYPE_CHECKING:
    from backtrail_ingest.logs.artifacts.join import Artifacts

_SERIALS = 2**32


class SensorLog:
    """All that one sensor logged of one host. All forms of an audit log are one log."""

    def __init__(self, files: dict[Part, ParsedFile], addresses: tuple[str, ...], numbered: list[Part]) -> None:
        """`numbered` are the parts of the host's real audit log."""
        self.files, self.addresses, self._numbered = files, addresses, numbered
        first = next(iter(files))
        self.host, self.name, self.kind, self.format = first.host.lower(), first.host, first.kind, first.format
        self.stretches = [list(files)] if self.kind == UNNUMBERED_AUDIT else list(stretches_of(list(files)))
        self.is_in_pieces = len({parsed.file.imported for parsed in files.values()}) > 1

    def events(self, stretch: list[Part]) -> Iterator[list[Any]]:
        parts = [self.files[part].parsed(part) for part in stretch]
        if self.kind == UNNUMBERED_AUDIT:
            return _numbered(parts, self._numbered)
        return _by_serial(parts) if self.kind == AUDIT else _by_time(parts)


class LogReplay:
    """Reconstructs a host's processes from one log. Set `emit` before feeding it; the rest is its state."""

    emit: Callable[[Batch], None]

    def __init__(self, log: SensorLog, earlier: EarlierImports | None) -> None:
        self._report = Report()
        self._held: list[Batch] = []
        self.expects_checkpoint = False
        self._host = HostReconstructor(log.name, log.format, self._pass_on, earlier, log.addresses)
        of_audit = log.kind in (AUDIT, UNNUMBERED_AUDIT)
        self._order = SerialOrder(self._host.take, self._report) if of_audit else TimeOrder(self._host.take)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "emit"}

    def _pass_on(self, batch: Batch) -> None:
        """Emits whole transactions before a checkpoint, which must not move their bounds, or tallies would vary."""
        self._held.append(batch)
        is_whole = sum(len(held.events) + 1 for held in self._held) >= loading.EVENTS_PER_TRANSACTION
        if is_whole or not self.expects_checkpoint:
            self._release()

    def _release(self) -> None:
        batches, self._held = self._held, []
        for batch in batches:
            self.emit(batch)

    @property
    def calls(self) -> int:
        return self._host.calls

    def feed(self, events: Iterable[list[Any]], tick: Callable[[int], None]) -> None:
        add: Callable[[Any], None] = self._order.add
        for some in events:
            for event in some:
                add(event)
            tick(len(some))

    def close(self, report: Report) -> None:
        self._order.close()
        self._host.close()
        self._release()
        report.events += self.calls
        report.add_skipped(self._report)


def sensor_logs(files: list[ParsedFile]) -> list[SensorLog]:
    grouped = _grouped(files, lambda part: part.role is Role.SENSOR)
    addresses: defaultdict[str, set[str]] = defaultdict(set)
    for file in (parsed.file for parsed in files if parsed.file.options.addresses):
        for host in file.hosts:
            addresses[host].update(file.options.addresses)
    return [
        SensorLog(parts, tuple(sorted(addresses[host])), list(grouped.get((host, AUDIT), ())))
        for (host, _), parts in grouped.items()
    ]


def service_records(files: list[ParsedFile], wanted: Collection[Part], tick: Callable[[int], None]) -> "Artifacts":
    """Gathers the records of services, shells and network sensors, for their join to the processes."""
    from backtrail_ingest.logs.artifacts.join import Artifacts  # which a sensor's log alone need not load

    artifacts = Artifacts(sorted({proxy for file in files for proxy in file.file.options.proxies}))
    for parts in _grouped(files, wanted.__contains__).values():
        first = next(iter(parts))
        records = chain.from_iterable(_ticking(_by_time([file.parsed(part) for part, file in parts.items()]), tick))
        for record in _without_overlap(records) if len(parts) > 1 else records:
            artifacts.add(first.host, first.format, record)
    return artifacts


def _grouped(files: list[ParsedFile], wanted: Callable[[Part], bool]) -> dict[tuple[str, str], dict[Part, ParsedFile]]:
    """Returns the logs by host and kind, in an order that does not depend on that of the files."""
    file_of = {part: file for file in files for part in file.file.parts if wanted(part)}
    parts = sorted(file_of, key=lambda it: (it.host.lower(), it.kind, it.first, it.last, it.format))
    grouped = groupby(parts, lambda it: (it.host.lower(), it.kind))
    return {key: {part: file_of[part] for part in alike} for key, alike in grouped}


def _by_time(parts: list[ParsedPart]) -> Iterator[list[Any]]:
    return merged((block for parsed in parts for block in parsed.blocks), BY_TIME)


def _by_serial(parts: list[ParsedPart]) -> Iterator[list[Any]]:
    blocks = [block for parsed in parts for block in parsed.blocks]
    wraps = max(block.high for block in blocks) - min(block.low for block in blocks) > _SERIALS * 0.99
    for boot in boots_of([parsed.stamps for parsed in parts]):
        if not wraps:
            yield from merged(blocks, BY_SERIAL, boot)
            continue
        for half in (range(_SERIALS // 2, _SERIALS), range(_SERIALS // 2)):
            yield from ([it for it in events if it.serial in half] for events in merged(blocks, BY_SERIAL, boot))


def _numbered(parts: list[ParsedPart], numbered: list[Part]) -> Iterator[list[Any]]:
    """Gives serials to the events that lack them, and drops those of a time for which a real audit log has calls."""
    covered = [part for part in numbered if part.has_calls]
    events: Iterator[AuditEvent] = _without_overlap(chain.from_iterable(_by_time(parts)))
    needed = (event for event in events if not any(it.first - 10**9 < event.time <= it.last for it in covered))
    for serial, event in enumerate(needed, 1):
        event.serial = serial
        yield [event]


def _ticking(stretches: Iterable[list[Any]], tick: Callable[[int], None]) -> Iterator[list[Any]]:
    for events in stretches:
        tick(len(events))
        yield events


def _without_overlap(events: Iterable[Any]) -> Iterator[Any]:
    """Drops what a second file repeats. Equal records within one file are real repeats, and stay."""
    for _, simultaneous in groupby(events, BY_TIME):
        group = list(simultaneous)
        files = [event.origin.rpartition(":")[0] for event in group]
        if len(set(files)) == 1:
            yield from group
            continue
        kept: Counter[str] = Counter()
        seen: Counter[tuple[str, str]] = Counter()
        for file, event in zip(files, group, strict=True):
            content = repr(replace(event, origin="", host=None))
            seen[file, content] += 1
            if seen[file, content] > kept[content]:
                kept[content] += 1
                yield event
