"""RFC 3339 times with nanoseconds, which `datetime` alone would round to microseconds."""

import re
from datetime import UTC, datetime, timedelta

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import unquote
from backtrail_graph.model.types import SECOND, TIME_MAX

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r"(?<=\d\d)[.,](\d+)")
_FRACTION_OF_SECONDS = re.compile(r"(\d\d:\d\d:\d\d|[T ]\d{6})[.,]\d")
_AUDIT_STAMP = re.compile(r"(?:(?:MSG=)?AUDIT\()?(\d{9,10})(?:\.\d+)?(?::\d+)?\)?:?")
_ACCESS_STAMP = re.compile(r"\[?(\d\d/[A-Z]{3}/\d{4}(?::\d\d){3} [+-]\d{4})\]?")
_UNITS = (("d", 86_400 * SECOND), ("h", 3_600 * SECOND), ("min", 60 * SECOND), ("s", SECOND), ("ms", 1_000_000))


def parse_time(text: str) -> int:
    """Parses an RFC 3339 time, or the stamp of an audit or access log, into nanoseconds. One without a zone is UTC."""
    try:
        moment = _moment(unquote(text).upper().removesuffix("UTC").rstrip())
    except ValueError:
        raise BadInputError(f"{text!r} is not a time; write it like 2026-01-21T10:34:02Z") from None
    whole = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC)
    fraction = _FRACTION.search(text)
    nanoseconds = (whole - _EPOCH) // timedelta(seconds=1) * SECOND
    nanoseconds += int(fraction[1][:9].ljust(9, "0")) if fraction else 0
    if not 0 <= nanoseconds < TIME_MAX - SECOND:
        raise BadInputError(f"{text!r} is outside the years 1970 to 2262")
    return nanoseconds


def _moment(text: str) -> datetime:
    if stamp := _AUDIT_STAMP.fullmatch(text):
        return _EPOCH + timedelta(seconds=int(stamp[1]))
    if stamp := _ACCESS_STAMP.fullmatch(text):
        return datetime.strptime(stamp[1], "%d/%b/%Y:%H:%M:%S %z")
    if _FRACTION.search(text) and not _FRACTION_OF_SECONDS.search(text):
        raise ValueError(text)  # Python reads 10.34 as a fraction of a second past ten
    return datetime.fromisoformat(text)


def parse_end(text: str) -> int:
    """Parses the end of a span. A time in whole milliseconds, as logs print it, includes that millisecond."""
    fraction = _FRACTION.search(text)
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
