"""The prefix that a syslog daemon, or `journalctl`, puts before a message."""

import re

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.times import ZONE_OFFSETS
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.formats.values import BadLineError, decimal_time, iso_time
from backtrail_ingest.logs.unwrap.prefixes import ENGLISH_MONTHS

STAMP = rb"""(?:
    (?:(?P<year_first>\d{4})\ )?(?P<month>[A-Z][a-z]{2})\ +(?P<day>\d\d?)\ (?:(?P<year>\d{4})\ )?
        (?P<time>\d\d:\d\d:\d\d)(?P<fraction>\.\d{1,9})?
  | (?:[A-Z][a-z]{2}\ )?(?P<iso>\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d)(?P<iso_fraction>[.,]\d{1,9})?
        (?:\ ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)|\ (?P<zone_name>[A-Z]{3,4})(?=\ \S+\ \S+:))?
  | (?P<epoch>\d{9,10}\.\d{1,9})
)"""
"""A time in any of their forms, as part of a verbose expression."""

USUAL_PREFIX = re.compile(
    rb"(?:[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT[\d:.+Z-]+) [\w.-]+ ([^\s:\[]+)(?:\[\d+\])?: "
)
"""The two forms of nearly all lines, up to the message. Its group is the tag."""

# Many other logs begin with a date and a space, or with seconds, so those count only before a host and a tag.
_PREFIX = re.compile(
    rb"(?:<\d{1,3}>(?:\d\ )?|1\ )?(?:(?![\d.]{11}|[\d-]{10}\ )|(?=(?:\S+\ ){2,4}\S+:\ ))"
    + STAMP
    + rb"\ +(?P<host>(?!std(?:out|err)\ )[^\s:=]+(?=\ ))?",
    re.VERBOSE,
)


def is_syslog(line: bytes) -> bool:
    return _PREFIX.match(line) is not None


def syslog_host(line: bytes) -> str | None:
    prefix = _PREFIX.match(line)
    return first_sender(prefix["host"]) if prefix else None


def first_sender(host: bytes | None) -> str | None:
    """Returns the host, or the first of a chain such as `src@web1/10.0.0.5`, which syslog-ng may write."""
    return decode_escaped(host.partition(b"/")[0].rpartition(b"@")[2] or host) if host and host != b"-" else None


def syslog_time(line: bytes, clock: Clock) -> int | None:
    prefix = _PREFIX.match(line)
    return time_of(prefix, clock) if prefix else None


def time_of(stamp: re.Match[bytes], clock: Clock, year: bytes | None = None) -> int:
    """Returns the time that `STAMP` has matched. `year` is one that stands elsewhere in the line."""
    if stamp["epoch"]:
        return decimal_time(stamp["epoch"])
    digits = stamp["fraction"] or stamp["iso_fraction"]
    fraction = decimal_time(b"0." + digits[1:]) if digits else 0
    if stamp["iso"]:
        zone = (stamp["zone"] or stamp["zone_name"] or b"").decode()
        if offset := ZONE_OFFSETS.get(zone) if zone.isalpha() else zone:
            return iso_time(stamp["iso"].decode() + offset) + fraction
        return clock.local(*map(int, re.findall(rb"\d+", stamp["iso"]))) + fraction
    if stamp["month"] not in ENGLISH_MONTHS:
        raise BadLineError("the month's name is of no known language; use `journalctl -o short-iso`")
    year = stamp["year"] or stamp["year_first"] or year
    date = int(year) if year else None, ENGLISH_MONTHS.index(stamp["month"]) + 1, int(stamp["day"])
    return clock.local(*date, *map(int, stamp["time"].split(b":"))) + fraction
