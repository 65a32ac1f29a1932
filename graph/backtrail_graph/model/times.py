"""RFC 3339 times with nanoseconds, which `datetime` alone would round to microseconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import unquote
from backtrail_graph.model.types import SECOND, TIME_MAX

ZONE_OFFSETS = {
    name: offset
    for offset, names in {
        "+00": "Z UTC GMT WET",
        "+01": "CET WEST BST WAT",
        "+02": "CEST EET SAST CAT",
        "+03": "EEST MSK EAT IDT",
        "+05": "PKT",
        "+07": "WIB",
        "+08": "HKT AWST",
        "+09": "JST KST",
        "+09:30": "ACST",
        "+10": "AEST",
        "+10:30": "ACDT",
        "+11": "AEDT",
        "+12": "NZST",
        "+13": "NZDT",
        "-04": "EDT",
        "-05": "EST",
        "-06": "MDT",
        "-07": "MST PDT",
        "-08": "AKDT",
        "-09": "AKST",
        "-10": "HST",
    }.items()
    for name in names.split()
}
"""The abbreviations that have one meaning in the tz database, which CST, CDT, IST and PST do not."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r"(?<=\d\d)[.,](\d+)")
_FRACTION_OF_SECONDS = re.compile(r"(\d\d:\d\d:\d\d|[T ]\d{6})[.,]\d")
_AUDIT_STAMP = re.compile(r"(?:(?:MSG=)?AUDIT\()?(\d{9,10})(?:\.\d+)?(?::\d+)?\)?:?")
_FINER_EPOCH = re.compile(r"^(\d{10})(\d{3}|\d{6}|\d{9})$")
_WEEKDAY = re.compile(r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN),? ")
_ZONE_NAME = re.compile(r" ?(?<![A-Z])([A-Z]{3,4})( \d{4})?$")
_PRINTED = (
    "%d/%b/%Y:%H:%M:%S",  # access logs
    "%Y/%m/%d %H:%M:%S",  # nginx's errors
    "%b %d %H:%M:%S %Y",  # Apache's errors, `date` and `last -F`
    "%b %d, %Y @ %H:%M:%S",  # Kibana
    "%d %b %Y %H:%M:%S",  # mail and HTTP
)
_UNITS = (("d", 86_400 * SECOND), ("h", 3_600 * SECOND), ("min", 60 * SECOND), ("s", SECOND), ("ms", 1_000_000))


def parse_time(text: str) -> int:
    """Parses an RFC 3339 time, or one as logs and their viewers print it. One without a zone is in UTC."""
    spelled = _respelled(text)
    try:
        moment = _moment(spelled)
    except ValueError:
        raise BadInputError(f"{text!r} is not a time; write it like 2026-01-21T10:34:02Z") from None
    whole = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC)
    fraction = _FRACTION.search(spelled)
    nanoseconds = (whole - _EPOCH) // timedelta(seconds=1) * SECOND
    nanoseconds += int(fraction[1][:9].ljust(9, "0")) if fraction else 0
    if not 0 <= nanoseconds < TIME_MAX - SECOND:
        raise BadInputError(f"{text!r} is outside the years 1970 to 2262")
    return nanoseconds


def _respelled(text: str) -> str:
    """Returns a time without its weekday, with an offset for its zone's name, and with a point after its seconds."""
    text = _FINER_EPOCH.sub(r"\1.\2", _WEEKDAY.sub("", unquote(text).upper().strip("[]")))
    if (zone := _ZONE_NAME.search(text)) and (offset := ZONE_OFFSETS.get(zone[1])):
        return f"{text[: zone.start()]}{zone[2] or ''} {(offset + ':00')[:6]}"
    return text


def _moment(text: str) -> datetime:
    if stamp := _AUDIT_STAMP.fullmatch(text):
        return _EPOCH + timedelta(seconds=int(stamp[1]))
    if _FRACTION.search(text) and not _FRACTION_OF_SECONDS.search(text):
        raise ValueError(text)  # Python reads 10.34 as a fraction of a second past ten
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    whole = _FRACTION.sub("", text)
    for form, zoned in product(_PRINTED, (whole, f"{whole} +0000")):
        with suppress(ValueError):
            return datetime.strptime(zoned, f"{form} %z")
    raise ValueError(text)


def parse_end(text: str) -> int:
    """Parses the end of a span. A time in whole milliseconds, as logs print it, includes that millisecond."""
    fraction = _FRACTION.search(_respelled(text))
    return parse_time(text) + (0 if fraction and len(fraction[1]) > 3 else 999_999)


def format_time(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, SECOND)
    return f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.{fraction:09d}Z"


def format_duration(nanoseconds: int) -> str:
    """Returns a rough length of time, such as `3 ms` or `9 d`."""
    for unit, size in _UNITS:
        if nanoseconds >= size:
            return f"{nanoseconds // size} {unit}"
    return "under 1 ms"
