"""Reads the fields of a document that a shipper or a SIEM has parsed, whichever way it was exported."""

import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from backtrail_graph.model.times import ZONE_OFFSETS
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.formats.values import BadLineError, Document, checked_time, decimal_time, dig, iso_time

ORIGINALS = ("event.original", "_raw", "full_log")
"""The fields that hold a record untouched."""

_TIMES = ("@timestamp", "_time", "TimeGenerated", "timestamp", "timereported", "time", "date")
_UTC_TIME = "TimeGenerated [UTC]"  # a column of Sentinel's CSV
_EPOCH = re.compile(r"(\d{10})(?:\.?(\d{1,9}))?")
_ISO = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(?:([A-Z]{1,5})|([+-][\d:]{2,5}))?")
_SHOWN = ("%b %d, %Y @ %H:%M:%S.%f", "%m/%d/%Y, %I:%M:%S.%f %p", "%m/%d/%Y, %I:%M:%S %p")  # by Kibana and Sentinel


class Stamp(NamedTuple):
    """A document's time. One that has no zone is read as if it were UTC."""

    time: int
    has_zone: bool


def field(document: Document, *paths: str) -> Any:
    """Returns the value at the first of the paths that has one. A key may hold the dots of its path."""
    for path in paths:
        value = document.get(path)
        if value is None and path.partition(".")[0] in document:
            value = dig(document, *path.split("."))
        if value is not None and value not in ("", "-") and not isinstance(value, dict):
            return int(value) if isinstance(value, float) and value.is_integer() else value  # as pandas exports it
    return None


def text_field(document: Document, *paths: str) -> str | None:
    value = field(document, *paths)
    value = value[0] if isinstance(value, list) and value else value
    return str(value) if isinstance(value, str | int | float) else None


def stamp_of(document: Document) -> Stamp:
    """Returns the time that the shipper gave a document."""
    text = (text_field(document, _UTC_TIME, *_TIMES) or "").strip()
    if epoch := _EPOCH.fullmatch(text):
        return Stamp(decimal_time(f"{epoch[1]}.{epoch[2] or 0}"), True)
    if iso := _ISO.fullmatch(text):
        offset = iso[3] or ZONE_OFFSETS.get(iso[2], "")
        return Stamp(iso_time(iso[1] + offset), bool(offset) or _UTC_TIME in document)
    for form in _SHOWN:
        try:
            shown = datetime.strptime(text, form).replace(tzinfo=UTC)
        except ValueError:
            continue
        return Stamp(checked_time(int(shown.timestamp()) * SECOND + shown.microsecond * 1000), _UTC_TIME in document)
    raise BadLineError("a document has no time of a known form; export it with @timestamp, as ISO 8601")
