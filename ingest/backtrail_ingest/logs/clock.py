"""Turns the times of one file that lack a zone or a year into nanoseconds since the epoch."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.formats.values import BadLineError, checked_time

DAY = 86_400 * SECOND

_LEAP_CYCLE = 8  # the most years between two leap days


@dataclass
class Clock:
    """Reads local times in `zone`, or in this machine's, and notes what the file has left out."""

    zone: tzinfo | None = None
    latest: int = field(default_factory=lambda: time.time_ns() + DAY)  # no time that lacks a year is later
    lacks_zone: bool = False
    lacks_year: bool = False

    def local(self, year: int | None, month: int, day: int, hour: int, minute: int, second: int) -> int:
        """Converts a local time. One that has no year gets the last that does not put it after `latest`."""
        self.lacks_zone = True
        if year is not None:
            return checked_time(
                int(datetime(year, month, day, hour, minute, second, 0, self.zone).timestamp()) * SECOND
            )
        self.lacks_year = True
        newest = datetime.fromtimestamp((self.latest + DAY) // SECOND, UTC).year
        for candidate in range(newest, newest - _LEAP_CYCLE - 1, -1):
            with suppress(ValueError):
                if (when := self.local(candidate, month, day, hour, minute, second)) <= self.latest:
                    return when
        raise BadLineError("the date does not exist")

    def from_wall(self, wall: int) -> int:
        """Converts a local time that was read as if it were UTC."""
        seconds, fraction = divmod(wall, SECOND)
        return self.local(*datetime.fromtimestamp(seconds, UTC).timetuple()[:6]) + fraction
