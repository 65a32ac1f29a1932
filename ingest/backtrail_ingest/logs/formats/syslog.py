"""The prefix that a syslog daemon, or `journalctl`, puts before a message."""

import re

from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.formats.values import decimal_time, iso_time
from backtrail_ingest.logs.unwrap.prefixes import ENGLISH_MONTHS

_PREFIX = re.compile(
    rb"""(?:<\d{1,3}>(?:\d\ )?)?
    (?: (?P<month>[A-Z][a-z]{2})\ +(?P<day>\d{1,2})\ (?:(?P<year>\d{4})\ )?(?P<time>\d\d:\d\d:\d\d)(?P<fraction>\.\d+)?
      | (?P<iso>\d{4}-\d\d-\d\dT[\d:.,]+(?P<zone>Z|[+-][\d:]+)?) )
    \ +(?P<host>[^\s:]+(?=\ ))?""",
    re.VERBOSE,
)


def is_syslog(line: bytes) -> bool:
    return _PREFIX.match(line) is not None


def syslog_host(line: bytes) -> str | None:
    prefix = _PREFIX.match(line)
    return (
        first_sender(prefix["host"]).decode(errors="replace") if prefix and prefix["host"] not in (None, b"-") else None
    )


def first_sender(host: bytes) -> bytes:
    """Returns the first host of a chain such as `src@web1/10.0.0.5`, which syslog-ng may write."""
    return host.partition(b"/")[0].rpartition(b"@")[2] or host


def syslog_time(line: bytes, clock: Clock) -> int | None:
    if not (prefix := _PREFIX.match(line)):
        return None
    if prefix["iso"]:
        time = iso_time(prefix["iso"].decode())
        return time if prefix["zone"] else clock.from_wall(time)
    date = int(prefix["year"] or 0) or None, ENGLISH_MONTHS.index(prefix["month"]) + 1, int(prefix["day"])
    hour, minute, second = map(int, prefix["time"].split(b":"))
    return clock.local(*date, hour, minute, second) + decimal_time(b"0" + (prefix["fraction"] or b""))
