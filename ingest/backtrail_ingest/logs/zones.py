"""Settles the zone and the year of the times that lack them, from the rest of a host's evidence."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.clock import DAY, Clock
from backtrail_ingest.logs.evidence.catalog import NETWORK, Part, Role, SourceFile
from backtrail_ingest.logs.formats.values import iso_time
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.unwrap.layouts import parse_zone

_STEP = 900 * SECOND  # every zone's offset is a multiple of this
_MOST_STEPS = 26 * 4
_SAME_MOMENT = 3 * SECOND
_SAMPLE = 50_000  # events of each log
_TIMES_PER_KEY = 20
_ENOUGH = 50  # coincidences
_MOST_DAYS = 200  # on which a zone is tried
_RUNS_ON = 120 * DAY  # how long a log without years may go on after the dated ones
_YEAR = 364 * DAY
_PRINTS_OFFSETS = ("syslog", "access-log")  # formats that print the host's own zone, if any
_OFFSET = re.compile(rb"\d\d:\d\d:\d\d(?:\.\d+)? ?([+-](?:0\d|1[0-4]):?[0-5]\d)\b")
_ROTATED = re.compile(r"(?:[._]log|secure|messages|syslog|cron)-(20\d{6})(?:-?\d{2,10})?(?:\.\w{2,3})?\Z")
_QUIET = 9 * DAY  # a file whose own date is this close to its last line was not given it by a copy
_HOUR = timedelta(hours=1)
_PLAUSIBLE = 946_684_800 * SECOND  # the year 2000; an earlier date on a file was never set

_Log = tuple[ParsedFile, Part]
_Offset = tuple[int, timedelta]  # a time, and how far local time was then ahead of UTC


def first_clock(file: SourceFile) -> Clock:
    """Returns the clock that follows from the file's own import, before other evidence is looked at."""
    zone = file.options.timezone or file.machine_zone
    written = _rotated(file) or (file.modified if file.modified > _PLAUSIBLE else file.imported)
    return Clock(parse_zone(zone) if zone else None, min(written, time.time_ns()) + 2 * DAY)


def _rotated(file: SourceFile) -> int | None:
    """Returns the day that logrotate put in a file's name, which outlasts a copy as the file's own date does not."""
    with suppress(ValueError):
        return iso_time(found[1]) if (found := _ROTATED.search(file.path)) else None
    return None


class TimeSettler:
    """Parses again the files whose zone or year the other logs of their hosts reveal."""

    def __init__(self, files: list[ParsedFile], catalog: list[SourceFile]) -> None:
        """`catalog` has the files of every host."""
        self._files, self._catalog = files, catalog
        self._by_host: defaultdict[str, list[_Log]] = defaultdict(list)

    def settle(self) -> Iterator[tuple[Part, str]]:
        """Yields each log whose times rest on an assumption, with a sentence that says which."""
        guessed_years = [file for file in self._files if not self._settle_year(file)]
        for file in self._files:
            _count_years(file)
            for part in file.file.parts:
                self._by_host[part.host.lower()].append((file, part))
        unzoned = [file for file in self._files if not file.clock.zone and _lacking(file, "lacks_zone")]
        zones = {host: self._zone_of(host) for host in {host for file in unzoned for host in file.file.hosts}}
        for file in unzoned:
            hosts = sorted(part.host.lower() for part in _lacking(file, "lacks_zone"))
            if zone := next(filter(None, map(zones.get, hosts)), None):
                if time.tzname != ("UTC", "UTC") or zone != UTC:  # or they have been read in it
                    file.parse(Clock(zone, file.clock.latest, file.clock.first_year))
                file.clock.zone = zone
                continue
            for part in _lacking(file, "lacks_zone"):
                zone_name, cure = _local(part.first).tzname(), "--timezone gives the host's"
                yield part, f"the times in {file.file.label} have no zone, and were taken as {zone_name}; {cure}"
        for file in guessed_years:
            for part in _lacking(file, "lacks_year"):
                year, cure = _local(part.last).year, "a dated log of the host, or --date, settles it"
                yield part, f"the dates in {file.file.label} have no year, and were taken to end in {year}; {cure}"

    def _settle_year(self, file: ParsedFile) -> bool:
        """Returns whether the file's years are now known."""
        if not (lacking := _lacking(file, "lacks_year")):
            return True
        ends = self._dated_ends(file.file)
        if day := file.file.options.day:
            latest = (int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()) * SECOND) + _YEAR - 30 * DAY
        elif _rotated(file.file):
            return True
        elif not ends and file.clock.envelopes.latest:
            latest = file.clock.envelopes.latest + 2 * DAY
        elif not ends:
            return False
        elif file.clock.latest < max(ends) + _RUNS_ON and (
            max(ends) - _YEAR < file.clock.latest or max(part.last for part in lacking) > file.clock.latest - _QUIET
        ):
            return True  # the file's own date fits the other logs, and is the closer bound
        else:
            latest = max(ends) + _RUNS_ON
        if any(not latest - _YEAR < part.first <= part.last <= latest for part in lacking):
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
        local = [file.parsed(part) for file, part in logs if part.lacks_zone]
        if not local:
            return None
        exact = [(file, part) for file, part in logs if not part.lacks_zone]
        offsets = _coinciding_offsets(local, exact) or _printed_offsets(exact, local[0].part.last)
        if offsets:
            return _zone_with(offsets)
        return next(filter(None, (parsed.clock.envelopes.zone() for parsed in local)), None)


def _count_years(file: ParsedFile) -> None:
    """Parses a log again if it is in order, and runs through the same date more than once."""
    clocks = [file.parsed(part).clock for part in _lacking(file, "lacks_year")]
    on, back = max((it.years_on for it in clocks), default=0), max((it.years_back for it in clocks), default=0)
    if bool(on) != bool(back):
        file.parse(Clock(file.clock.zone, file.clock.latest, -back if file.file.options.day else on))


def _zone_with(offsets: list[_Offset]) -> tzinfo:
    """Returns the first offset or, if others show summer time beginning or ending, a zone that does the same."""
    usual = offsets[0][1]
    zones: list[tzinfo] = [timezone(usual)]
    if any(abs(offset - usual) == _HOUR for _, offset in offsets):
        zones += map(ZoneInfo, sorted(available_timezones()))
    daily = list({(at // DAY, offset): (at // SECOND, offset) for at, offset in offsets}.values())
    sample = daily[:: len(daily) // _MOST_DAYS + 1]
    return max(zones, key=lambda zone: sum(datetime.fromtimestamp(at, zone).utcoffset() == it for at, it in sample))


def _printed_offsets(logs: list[_Log], near: int) -> list[_Offset]:
    """Returns the offset with which each log begins, from the one that is nearest to a time."""
    offsets = []
    for file, part in sorted(logs, key=lambda log: abs(log[1].first - near)):
        if part.format in _PRINTS_OFFSETS and (found := _OFFSET.search(file.start()[:500])):
            offsets.append((part.first, parse_zone(found[1].decode()).utcoffset(None) or timedelta()))
    return offsets


def _lacking(file: ParsedFile, what: str) -> list[Part]:
    return [part for part in file.file.parts if getattr(part, what)]


def _local(at: int) -> datetime:
    return datetime.fromtimestamp(at // SECOND, UTC).astimezone()


def _coinciding_offsets(local: list[ParsedPart], exact: list[_Log]) -> list[_Offset]:
    """Returns the offset at which the most processes and sign-ins coincide, if that is clear, and then each one's."""
    wanted: defaultdict[object, set[int]] = defaultdict(set)
    for event in (event for parsed in local for event in islice(parsed.events(), _SAMPLE)) if exact else ():
        for key in _keys(event):
            if len(wanted[key]) < _TIMES_PER_KEY:
                wanted[key].add(event.time)
    found = _coincidences(wanted, exact) if wanted else []
    votes = Counter(offset for _, offset in found[:_ENOUGH]).most_common()
    if not votes or abs(best := votes[0][0]) > 14 * _HOUR:
        return []
    if any(count == votes[0][1] and abs(offset - best) != _HOUR for offset, count in votes[1:]):
        return []
    totals = Counter(offset for _, offset in found)  # one alone may be chance
    return sorted((it for it in found if it[1] == best or totals[it[1]] > 1), key=lambda it: it[1] != best)


def _coincidences(wanted: Mapping[object, set[int]], exact: list[_Log]) -> list[_Offset]:
    """Returns the moments that both kinds of log have, the latest first. It parses few of a sensor's files."""
    times = [time for own in wanted.values() for time in own]
    first, last = min(times) - _MOST_STEPS * _STEP - _SAME_MOMENT, max(times) + _MOST_STEPS * _STEP + _SAME_MOMENT
    found: dict[tuple[int, object, int], int] = {}  # the exact time, by steps, key and local time
    for file, part in sorted(exact, key=lambda log: -log[1].last):
        if part.role is Role.SENSOR and sum(time > part.last for time in found.values()) >= _ENOUGH:
            continue
        for event in file.parsed(part).events() if part.last >= first and part.first <= last else ():
            for key in _keys(event):
                for at in wanted.get(key, ()):
                    steps = round((event.time - at) / _STEP)
                    if abs(steps) <= _MOST_STEPS and abs(event.time - at - steps * _STEP) <= _SAME_MOMENT:
                        found[steps, key, at] = max(event.time, found.get((steps, key, at), 0))
    # The local times were read in this machine's zone.
    moments = (
        (time, (_local(at).utcoffset() or timedelta()) - timedelta(seconds=steps * _STEP // SECOND))
        for (steps, _, at), time in found.items()
    )
    return sorted(moments, reverse=True)


def _keys(event: Any) -> tuple[object, ...]:
    """Returns what two logs may both say of one moment: a pid, and the account and peer of a sign-in."""
    if actor := getattr(event, "actor", None):
        return (actor.pid, actor.ppid) if actor.ppid else (actor.pid,)
    pid, peer = getattr(event, "pid", None), getattr(event, "peer", None)
    return (*([pid] if pid else []), *([(getattr(event, "account", None), peer.ip)] if peer else []))
