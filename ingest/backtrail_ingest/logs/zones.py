"""Settles the zone and the year of the times that lack them, from the rest of a host's evidence."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import islice
from typing import Any

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.clock import DAY, Clock
from backtrail_ingest.logs.evidence.catalog import NETWORK, SourceFile
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.unwrap.layouts import parse_zone

_STEP = 900 * SECOND  # every zone's offset is a multiple of this
_MOST_STEPS = 26 * 4
_SAME_MOMENT = 3 * SECOND
_SAMPLE = 50_000  # events of each log
_TIMES_PER_KEY = 20
_RUNS_ON = 120 * DAY  # how long a log without years may go on after the dated ones
_YEAR = 364 * DAY
_PRINTS_OFFSETS = ("syslog", "access-log")  # formats that print the host's own zone, if any
_OFFSET = re.compile(rb"\d\d:\d\d:\d\d(?:\.\d+)? ?([+-](?:0\d|1[0-4]):?[0-5]\d)\b")
_PLAUSIBLE = 946_684_800 * SECOND  # the year 2000; an earlier date on a file was never set


def first_clock(file: SourceFile) -> Clock:
    """Returns the clock that follows from the file's own import, before other evidence is looked at."""
    zone = file.options.timezone or file.machine_zone
    written = file.modified if file.modified > _PLAUSIBLE else file.imported
    return Clock(parse_zone(zone) if zone else None, min(written, time.time_ns()) + 2 * DAY)


class TimeSettler:
    """Parses again the files whose zone or year the other logs of their hosts reveal."""

    def __init__(self, files: list[ParsedFile], catalog: list[SourceFile]) -> None:
        """`catalog` has the files of every host."""
        self._files, self._catalog = files, catalog
        self._by_host: defaultdict[str, list[tuple[ParsedFile, ParsedPart]]] = defaultdict(list)

    def settle(self) -> Iterator[tuple[ParsedPart, str]]:
        """Yields each log whose times rest on an assumption, with a sentence that says which."""
        guessed_years = [file for file in self._files if not self._settle_year(file)]
        for file in self._files:
            for parsed in file.parts:
                self._by_host[parsed.part.host.lower()].append((file, parsed))
        unzoned = [file for file in self._files if not file.clock.zone and _lacking(file, "lacks_zone")]
        zones = {host: self._zone_of(host) for host in {host for file in unzoned for host in file.file.hosts}}
        for file in unzoned:
            hosts = sorted(parsed.part.host.lower() for parsed in _lacking(file, "lacks_zone"))
            if zone := next(filter(None, map(zones.get, hosts)), None):
                file.parse(Clock(zone, file.clock.latest))
                continue
            for parsed in _lacking(file, "lacks_zone"):
                zone_name = _local(parsed.part.first).tzname()
                cure = "--timezone gives the host's"
                yield parsed, f"the times in {file.file.label} have no zone, and were taken as {zone_name}; {cure}"
        for file in guessed_years:
            for parsed in _lacking(file, "lacks_year"):
                year, cure = _local(parsed.part.last).year, "a dated log of the host, or --date, settles it"
                yield parsed, f"the dates in {file.file.label} have no year, and were taken to end in {year}; {cure}"

    def _settle_year(self, file: ParsedFile) -> bool:
        """Returns whether the file's years are now known."""
        if not (lacking := _lacking(file, "lacks_year")):
            return True
        ends = self._dated_ends(file.file)
        if day := file.file.options.day:
            latest = (int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()) * SECOND) + _YEAR - 30 * DAY
        elif not ends and file.clock.envelopes.latest:
            latest = file.clock.envelopes.latest + 2 * DAY
        elif not ends:
            return False
        elif max(ends) - _YEAR < file.clock.latest < max(ends) + _RUNS_ON:
            return True  # the file's own date fits the other logs, and is the closer bound
        else:
            latest = max(ends) + _RUNS_ON
        if any(not latest - _YEAR < parsed.part.first <= parsed.part.last <= latest for parsed in lacking):
            file.parse(Clock(file.clock.zone, latest))
        file.clock.latest = latest
        return True

    def _dated_ends(self, file: SourceFile) -> list[int]:
        """Returns when the dated logs of the file's host end, or else those that came with it."""
        hosts = file.hosts
        dated = [
            (it, part) for it in self._catalog for part in it.parts if not part.lacks_year and part.last > _PLAUSIBLE
        ]
        own = [part.last for _, part in dated if part.host.lower() in hosts - {NETWORK}]
        return own or [part.last for other, part in dated if other.imported == file.imported or NETWORK in hosts]

    def _zone_of(self, host: str) -> tzinfo | None:
        logs = self._by_host[host]
        if stated := next((file.clock.zone for file, _ in reversed(logs) if file.clock.zone), None):
            return stated
        zones = {zone for file in self._catalog if (zone := file.options.timezone or file.machine_zone)}
        if host == NETWORK and len(zones) == 1:
            return parse_zone(zones.pop())
        local = [parsed for _, parsed in logs if parsed.clock.lacks_zone]
        if not local:
            return None
        shift = _shift(local, [parsed for _, parsed in logs if not parsed.clock.lacks_zone])
        if shift is None:
            printed = _printed_offset([(file, it) for file, it in logs if not it.clock.lacks_zone], local[0].part.last)
            return printed or next(filter(None, (parsed.clock.envelopes.zone() for parsed in local)), None)
        offset = (_local(local[0].part.last).utcoffset() or timedelta()) - timedelta(seconds=shift // SECOND)
        return timezone(offset) if abs(offset) <= timedelta(hours=14) else None


def _printed_offset(logs: list[tuple[ParsedFile, ParsedPart]], near: int) -> tzinfo | None:
    """Returns the offset that is printed in the log that begins nearest to a time."""
    for file, parsed in sorted(logs, key=lambda log: abs(log[1].part.first - near)):
        if parsed.part.format in _PRINTS_OFFSETS and (offset := _OFFSET.search(file.start()[:500])):
            return parse_zone(offset[1].decode())
    return None


def _lacking(file: ParsedFile, what: str) -> list[ParsedPart]:
    return [parsed for parsed in file.parts if getattr(parsed.clock, what)]


def _local(at: int) -> datetime:
    return datetime.fromtimestamp(at // SECOND, UTC).astimezone()


def _shift(local: list[ParsedPart], exact: list[ParsedPart]) -> int | None:
    """Returns what to add to the local times so that the most processes and sign-ins coincide, if that is clear."""
    wanted: defaultdict[object, set[int]] = defaultdict(set)
    for event in (event for parsed in local for event in islice(parsed.events(), _SAMPLE)) if exact else ():
        for key in _keys(event):
            if len(wanted[key]) < _TIMES_PER_KEY:
                wanted[key].add(event.time)
    votes: defaultdict[int, set[object]] = defaultdict(set)
    for event in (event for parsed in exact for event in parsed.events()) if wanted else ():
        for key in _keys(event):
            for at in wanted.get(key, ()):
                steps = round((event.time - at) / _STEP)
                if abs(steps) <= _MOST_STEPS and abs(event.time - at - steps * _STEP) <= _SAME_MOMENT:
                    votes[steps].add((key, at))
    (most, best), (second, _), *_ = [*sorted(((len(it), n) for n, it in votes.items()), reverse=True), (0, 0), (0, 0)]
    return best * _STEP if most > second else None


def _keys(event: Any) -> tuple[object, ...]:
    """Returns what two logs may both say of one moment: a pid, and the account and peer of a sign-in."""
    if actor := getattr(event, "actor", None):
        return (actor.pid, actor.ppid) if actor.ppid else (actor.pid,)
    pid, peer = getattr(event, "pid", None), getattr(event, "peer", None)
    return (*([pid] if pid else []), *([(getattr(event, "account", None), peer.ip)] if peer else []))
