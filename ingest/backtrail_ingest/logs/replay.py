"""Replays the sorted events of a host's logs, which turns them into batches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from msgspec.structs import replace

from backtrail_ingest.logs.artifacts.join import Artifacts
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import SerialOrder
from backtrail_ingest.logs.boots import boots_of
from backtrail_ingest.logs.evidence.catalog import AUDIT, UNNUMBERED_AUDIT, Role
from backtrail_ingest.logs.ordering import TimeOrder
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.reconstruct.host import HostReconstructor
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.spool import BY_SERIAL, BY_TIME, merged
from backtrail_ingest.stream.events import Batch

_SERIALS = 2**32


def replay_sensors(
    files: list[ParsedFile],
    outlet_for: Callable[[str], Callable[[Batch], None]],
    earlier: EarlierImports | None,
    report: Report,
    tick: Callable[[int], None],
) -> None:
    """Reconstructs the processes of each host from each of its sensors. All forms of an audit log are one log.

    `outlet_for` is called with the host's name as each log begins, and returns what takes that log's batches.
    """
    logs = _grouped(files, (Role.SENSOR,))
    for (host, kind), parts in logs.items():
        given = (ip for file in files if host in file.file.hosts for ip in file.file.options.addresses)
        part, emit = parts[0].part, outlet_for(host)
        reconstructor = HostReconstructor(part.host, part.format, emit, earlier, tuple(sorted(set(given))))
        of_audit = kind in (AUDIT, UNNUMBERED_AUDIT)
        order = SerialOrder(reconstructor.take, report) if of_audit else TimeOrder(reconstructor.take)
        add: Callable[[Any], None] = order.add
        if kind == UNNUMBERED_AUDIT:
            stretches = _numbered(parts, logs.get((host, AUDIT), []))
        else:
            stretches = _by_serial(parts) if of_audit else _by_time(parts)
        for events in stretches:
            for event in events:
                add(event)
            tick(len(events))
        order.close()
        reconstructor.close()
        report.events += reconstructor.calls


def service_records(files: list[ParsedFile], tick: Callable[[int], None]) -> Artifacts:
    """Gathers the records of services, shells and network sensors, for their join to the processes."""
    artifacts = Artifacts(sorted({proxy for file in files for proxy in file.file.options.proxies}))
    for parts in _grouped(files, (Role.SERVICE, Role.NETWORK)).values():
        part = parts[0].part
        records = chain.from_iterable(_ticking(_by_time(parts), tick))
        for record in _without_overlap(records) if len(parts) > 1 else records:
            artifacts.add(part.host, part.format, record)
    return artifacts


def _grouped(files: list[ParsedFile], roles: tuple[Role, ...]) -> dict[tuple[str, str], list[ParsedPart]]:
    """Returns the logs by host and kind, in an order that does not depend on that of the files."""
    parts = [parsed for file in files for parsed in file.parts if parsed.part.role in roles]
    parts.sort(key=lambda it: (it.part.host.lower(), it.part.kind, it.part.first, it.part.last, it.part.format))
    return {key: list(alike) for key, alike in groupby(parts, lambda it: (it.part.host.lower(), it.part.kind))}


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


def _numbered(parts: list[ParsedPart], numbered: list[ParsedPart]) -> Iterator[list[Any]]:
    """Gives serials to the events that lack them, and drops those of a time for which a real audit log has calls."""
    covered = [it.part for it in numbered if any(event.syscall for event in it.events())]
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
