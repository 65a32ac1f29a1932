"""Tells from their records whether two logs of about the same time are of one host."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from itertools import islice
from typing import TypeVar

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.evidence.catalog import AUDIT
from backtrail_ingest.logs.parsed_file import ParsedPart

_SAMPLE = 100_000  # events
_NEXT_EVENT = 60 * SECOND
_ZONE_STEP = 900 * SECOND
_MOST_STEPS = 26 * 4
_SAME_MOMENT = 2 * SECOND
_FEWEST_SHARED = 3  # processes

Host = TypeVar("Host")


class Kinship(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNKNOWN = auto()


def kinship(one: ParsedPart, other: ParsedPart) -> Kinship:
    if one.part.kind == AUDIT and (_ends_before(one, other) or _ends_before(other, one)):
        return Kinship.UNKNOWN
    smaller, larger = sorted((one, other), key=lambda parsed: sum(block.count for block in parsed.blocks))
    first, last = larger.part.first - _NEXT_EVENT, larger.part.last + _NEXT_EVENT
    sample = list(islice((event for event in smaller.events() if first <= event.time <= last), _SAMPLE))
    if one.part.kind == AUDIT:
        return _by_serials(sample, larger)
    known = {(event.time, event.actor) for event in sample}
    return Kinship.SAME if any((event.time, event.actor) in known for event in larger.events()) else Kinship.UNKNOWN


def sharing_processes(sensors: Iterable[ParsedPart], services: Mapping[Host, list[ParsedPart]]) -> Host | None:
    """Returns the one host whose services logged pids at the moments at which the sensors saw them, in any one zone."""
    logged: defaultdict[int, dict[Host, int]] = defaultdict(dict)
    for host, parts in services.items():
        for record in (record for parsed in parts for record in islice(parsed.events(), _SAMPLE)):
            if pid := getattr(record, "pid", None):
                logged[pid].setdefault(host, record.time)
    shared: defaultdict[tuple[Host, int], set[int]] = defaultdict(set)
    for event in (event for parsed in sensors for event in parsed.events() if event.actor) if logged else ():
        for pid in (event.actor.pid, event.actor.ppid):
            for host, time in logged[pid].items() if pid in logged else ():
                steps = round((event.time - time) / _ZONE_STEP)
                if abs(steps) <= _MOST_STEPS and abs(event.time - time - steps * _ZONE_STEP) <= _SAME_MOMENT:
                    shared[host, steps].add(pid)
    hosts = {host for (host, _), pids in shared.items() if len(pids) >= _FEWEST_SHARED}
    counts = sorted(map(len, shared.values()))
    # In long logs some coincide by chance, and as often in one zone as in another.
    return hosts.pop() if len(hosts) == 1 and (len(counts) == 1 or counts[-1] > 2 * counts[-2]) else None


def _ends_before(one: ParsedPart, other: ParsedPart) -> bool:
    """Returns whether every serial of one log lies below the other's, with a gap between them."""
    return max(block.high for block in one.blocks) + 1 < min(block.low for block in other.blocks)


def _by_serials(sample: list[AuditEvent], log: ParsedPart) -> Kinship:
    """One host's logs share stamps or continue each other's serials, and never give one stamp to two calls."""
    times = {event.serial: event.time for event in sample}
    calls = {(event.time, event.serial): _call(event) for event in sample if event.syscall}
    shares = adjoins = clashes = False
    for event in log.events():
        if event.syscall and calls.get((event.time, event.serial), _call(event)) != _call(event):
            return Kinship.DIFFERENT
        if (time := times.get(event.serial)) is not None:
            shares |= time == event.time
            clashes |= time != event.time
            if time != event.time and log.part.first <= time <= log.part.last and len(log.stamps.boots) == 1:
                return Kinship.DIFFERENT
        elif not adjoins:
            before, after = times.get(event.serial - 1), times.get(event.serial + 1)
            adjoins = any(time is not None and abs(time - event.time) < _NEXT_EVENT for time in (before, after))
    if shares or (adjoins and not clashes):
        return Kinship.SAME
    return Kinship.DIFFERENT if clashes else Kinship.UNKNOWN


def _call(event: AuditEvent) -> tuple[object, ...]:
    return event.syscall, event.actor and (event.actor.pid, event.actor.ppid, event.actor.exe)
