"""Turns the times of one file that lack a zone or a year into nanoseconds since the epoch."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.formats.values import BadLineError, Document, checked_time
from backtrail_ingest.logs.unwrap.fields import stamp_of

DAY = 86_400 * SECOND

_LEAP_CYCLE = 8  # the most years between two leap days
_NEARLY_A_YEAR = 330 * DAY
_ZONE_STEP = 900  # seconds
_SHIPPED_WITHIN = 10  # seconds
_NEARLY_ALL = 0.8


class EnvelopeTimes:
    """Learns a log's year and zone from the times that a shipper put on the envelopes of its records."""

    def __init__(self) -> None:
        self.envelope: Document | None = None  # of the record that is being read
        self.latest = 0
        self._offsets: Counter[int | None] = Counter()

    def compare(self, month: int, day: int, seconds_of_day: int) -> None:
        """Compares a record's local time with that of its envelope."""
        try:
            stamp = stamp_of(self.envelope or {})
        except ValueError:
            return
        self.latest, sent = max(self.latest, stamp.time), stamp.time // SECOND
        ahead = (seconds_of_day - sent) % 86_400
        steps = round(ahead / _ZONE_STEP)
        is_prompt = stamp.has_zone and abs(ahead - steps * _ZONE_STEP) <= _SHIPPED_WITHIN
        fitting = (it for it in (ahead, ahead - 86_400) if time.gmtime(sent + it)[1:3] == (month, day))
        offset = next((round(it / _ZONE_STEP) * _ZONE_STEP for it in fitting if abs(it) < 15 * 3600), None)
        self._offsets[offset if is_prompt else None] += 1

    def zone(self) -> tzinfo | None:
        """Returns the offset by which nearly all records differ from their envelopes."""
        for offset, count in self._offsets.most_common(1):
            if offset is not None and count >= _NEARLY_ALL * self._offsets.total():
                return timezone(timedelta(seconds=offset))
        return None


@dataclass
class Clock:
    """Reads local times in `zone`, or in this machine's, and notes what the file has left out."""

    zone: tzinfo | None = None
    latest: int = field(default_factory=lambda: time.time_ns() + DAY)  # no time that lacks a year is later
    first_year: int | None = None  # of a log that spans over a year: how many years before `latest` its first line is
    lacks_zone: bool = False
    lacks_year: bool = False
    years_on: int = 0  # how often a line without a year was nearly a year before the one above it
    years_back: int = 0  # and how often nearly a year after it
    envelopes: EnvelopeTimes = field(default_factory=EnvelopeTimes)
    _previous: int = 0
    _previous_yearless: int = 0

    def local(self, year: int | None, month: int, day: int, hour: int, minute: int, second: int) -> int:
        """Converts a local time. One that has no year gets the last that does not put it after `latest`."""
        self.lacks_zone = True
        if self.envelopes.envelope:
            self.envelopes.compare(month, day, hour * 3600 + minute * 60 + second)
        if year is None:
            local = self._dated(month, day, hour, minute, second)
        else:
            local = datetime(year, month, day, hour, minute, second, 0, self.zone)
        when = _nanoseconds(local)
        if when < self._previous:  # when summer time ends, an hour comes twice
            when = min(when, _nanoseconds(local.replace(fold=1)), key=lambda it: abs(it - self._previous))
        self._previous = when
        return when

    def _dated(self, *date: int) -> datetime:
        self.lacks_year = True
        newest = time.gmtime((self.latest + DAY) // SECOND).tm_year
        for year in range(newest, newest - _LEAP_CYCLE - 1, -1):
            try:
                local = datetime(year, *date, tzinfo=self.zone)  # type: ignore[misc, arg-type]
            except ValueError:
                continue
            if (when := _nanoseconds(local)) <= self.latest:
                break
        else:
            raise BadLineError("the date does not exist")
        step, self._previous_yearless = when - (self._previous_yearless or when), when
        self.years_on += step < -_NEARLY_A_YEAR
        self.years_back += step > _NEARLY_A_YEAR
        if self.first_year is None:
            return local
        return local.replace(year=year - self.first_year + self.years_on - self.years_back)

    def of_document(self, document: Document) -> int:
        """Returns the time of a record that a shipper has parsed. Kibana's CSV shows it in the browser's zone."""
        stamp = stamp_of(document)
        return stamp.time if stamp.has_zone else self.from_wall(stamp.time)

    def from_wall(self, wall: int) -> int:
        """Converts a local time that was read as if it were UTC."""
        seconds, fraction = divmod(wall, SECOND)
        return self.local(*datetime.fromtimestamp(seconds, UTC).timetuple()[:6]) + fraction


def _nanoseconds(local: datetime) -> int:
    return checked_time(int(local.timestamp()) * SECOND)
