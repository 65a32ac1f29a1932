"""Settles the zone and the year of the times that lack them, from the rest of a host's evidence."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import islice
from typing import Any

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.clock import DAY, Clock
from backtrail_ingest.logs.evidence.catalog import NETWORK, Part, SourceFile
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.unwrap.layouts import parse_zone

_STEP = 900 * SECOND  # every zone's offset is a multiple of this
_MOST_STEPS = 26 * 4
_SAME_MOMENT = 3 * SECOND
_SAMPLE = 50_000  # events of each log
_TIMES_PER_KEY = 20
_ENOUGH = 50  # coincidences
_RUNS_ON = 120 * DAY  # how long a log without years may go on after the dated ones
_YEAR = 364 * DAY
_PRINTS_OFFSETS = ("syslog", "access-log")  # formats that print the host's own zone, if any
_OFFSET = re.compile(rb"\d\d:\d\d:\d\d(?:\.\d+)? ?([+-](?:0\d|1[0-4]):?[0-5]\d)\b")
_PLAUSIBLE = 946_684_800 * SECOND  # the year 2000; an earlier date on a file was never set

_Log = tuple[ParsedFile, Part]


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
        self._by_host: defaultdict[str, list[_Log]] = defaultdict(list)

    def settle(self) -> Iterator[tuple[Part, str]]:
        """Yields each log whose times rest on an assumption, with a sentence that says which."""
        guessed_years = [file for file in self._files if not self._settle_year(file)]
        for file in self._files:
            for part in file.file.parts:
                self._by_host[part.host.lower()].append((file, part))
        unzoned = [file for file in self._files if not file.clock.zone and _lacking(file, "lacks_zone")]
        zones = {host: self._zone_of(host) for host in {host for file in unzoned for host in file.file.hosts}}
        for file in unzoned:
            hosts = sorted(part.host.lower() for part in _lacking(file, "lacks_zone"))
            if zone := next(filter(None, map(zones.get, hosts)), None):
                file.parse(Clock(zone, file.clock.latest))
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
        elif not ends and file.clock.envelopes.latest:
            latest = file.clock.envelopes.latest + 2 * DAY
        elif not ends:
            return False
        elif max(ends) - _YEAR < file.clock.latest < max(ends) + _RUNS_ON:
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
        shift = _shift(local, exact)
        if shift is None:
            printed = _printed_offset(exact, local[0].part.last)
            return printed or next(filter(None, (parsed.clock.envelopes.zone() for parsed in local)), None)
        offset = (_local(local[0].part.last).utcoffset() or timedelta()) - timedelta(seconds=shift // SECOND)
        return timezone(offset) if abs(offset) <= timedelta(hours=14) else None


def _printed_offset(logs: list[_Log], near: int) -> tzinfo | None:
    """Returns the offset that is printed in the log that begins nearest to a time."""
    for file, part in sorted(logs, key=lambda log: abs(log[1].first - near)):
        if part.format in _PRINTS_OFFSETS and (offset := _OFFSET.search(file.start()[:500])):
            return parse_zone(offset[1].decode())
    return None


def _lacking(file: ParsedFile, what: str) -> list[Part]:
    return [part for part in file.file.parts if getattr(part, what)]


def _local(at: int) -> datetime:
    return datetime.fromtimestamp(at // SECOND, UTC).astimezone()


def _shift(local: list[ParsedPart], exact: list[_Log]) -> int | None:
    """Returns what to add to the local times so that the most processes and sign-ins coincide, if that is clear."""
    wanted: defaultdict[object, set[int]] = defaultdict(set)
    for event in (event for parsed in local for event in islice(parsed.events(), _SAMPLE)) if exact else ():
        for key in _keys(event):
            if len(wanted[key]) < _TIMES_PER_KEY:
                wanted[key].add(event.time)
    votes = Counter(_latest_coincidences(wanted, exact) if wanted else ())
    (best, most), (_, second), *_ = [*votes.most_common(2), (0, 0), (0, 0)]
    return best * _STEP if most > second else None


def _latest_coincidences(wanted: Mapping[object, set[int]], exact: list[_Log]) -> list[int]:
    """Returns the shift, in steps, of each of the latest moments that both kinds of log have. It parses few files."""
    times = [time for own in wanted.values() for time in own]
    first, last = min(times) - _MOST_STEPS * _STEP - _SAME_MOMENT, max(times) + _MOST_STEPS * _STEP + _SAME_MOMENT
    found: dict[tuple[int, object, int], int] = {}  # the exact time, by steps, key and local time
    for file, part in sorted(exact, key=lambda log: -log[1].last):
        if sum(time > part.last for time in found.values()) >= _ENOUGH:
            break
        for event in file.parsed(part).events() if part.last >= first and part.first <= last else ():
            for key in _keys(event):
                for at in wanted.get(key, ()):
                    steps = round((event.time - at) / _STEP)
                    if abs(steps) <= _MOST_STEPS and abs(event.time - at - steps * _STEP) <= _SAME_MOMENT:
                        found[steps, key, at] = max(event.time, found.get((steps, key, at), 0))
    latest = sorted(((time, steps) for (steps, _, _), time in found.items()), reverse=True)
    return [steps for _, steps in latest[:_ENOUGH]]


def _keys(event: Any) -> tuple[object, ...]:
    """Returns what two logs may both say of one moment: a pid, and the account and peer of a sign-in."""
    if actor := getattr(event, "actor", None):
        return (actor.pid, actor.ppid) if actor.ppid else (actor.pid,)
    pid, peer = getattr(event, "pid", None), getattr(event, "peer", None)
    return (*([pid] if pid else []), *([(getattr(event, "account", None), peer.ip)] if peer else []))
