"""Splits what a sensor posted into records, and hands each to the module of its sensor.

A body may hold JSON objects (one to a line, indented, or in an array), fast.log lines and Zeek tables, in any mix.
"""

import json
import re
from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple

from pydantic import ValidationError

from backtrail_api.alerts.schemas import Rejection
from backtrail_api.alerts.sensors import falco, native, suricata, wazuh, zeek
from backtrail_api.fields import storable
from backtrail_query.alerts.model import Alert

MAX_RECORD = 2**20

_MOST_FAULTS = 1000
_JSON = json.JSONDecoder(parse_float=str, strict=False)  # a float cannot hold a time to the nanosecond
_BETWEEN = re.compile(r"[\s,\0\x1a\ufeff]*")
_ARRAY = re.compile(r"\[\s*(?=[{\]])")
_LINE = re.compile(r"[^\r\n]*")
_SYSLOG = re.compile(r'[^{\t\r\n]{1,200}: (?=\{")')
_KNOWN = "Falco's JSON, Suricata's EVE or fast.log, a Zeek notice, a Wazuh alert, or an object with a `rule`"


class Reading(NamedTuple):
    alert: Alert
    raw: str


Outcome = Reading | Rejection | None
"""None for a record that is no alert."""


def read_alerts(body: bytes, zone: tzinfo | None = None) -> Iterator[Outcome]:
    body, faults = body.lstrip(b"\0"), 0  # a log that was truncated under its writer begins with a hole
    for outcome in _Scanner(body.decode(json.detect_encoding(body), "replace"), zone):
        yield outcome
        faults += isinstance(outcome, Rejection)
        if faults == _MOST_FAULTS and isinstance(outcome, Rejection):
            yield Rejection(line=outcome.line, detail=f"after {faults:,} bad records, the rest was not read")
            return


class _Scanner:
    def __init__(self, text: str, zone: tzinfo | None) -> None:
        self._text = text
        self._zone = zone
        self._position = 0
        self._in_array = False
        self._table = zeek.Table()

    def __iter__(self) -> Iterator[Outcome]:
        line, counted = 1, 0
        while self._to_next_record():
            start = self._position
            line, counted = line + self._text.count("\n", counted, start), start
            try:
                alert = self._json() if self._text[start] == "{" or self._in_array else self._line()
                if self._position - start > MAX_RECORD:
                    raise ValueError("the record is longer than 1 MiB")
                yield Reading(alert, self._text[start : self._position]) if alert else None
            except (ValueError, RecursionError) as error:
                yield Rejection(line=line, detail=storable(_cause(error)))

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._position)
        self._position = found.end() if found else self._position
        return found[0] if found else ""

    def _to_next_record(self) -> bool:
        while True:
            self._take(_BETWEEN)
            if self._take(_ARRAY):
                self._in_array = True
            elif self._text.startswith("]", self._position):
                self._position, self._in_array = self._position + 1, False
            elif self._text.startswith("#", self._position):
                self._table.take_header(self._take(_LINE))
            else:
                if not self._in_array:
                    self._take(_SYSLOG)
                return self._position < len(self._text)

    def _json(self) -> Alert | None:
        start = self._position
        try:
            record, self._position = _JSON.raw_decode(self._text, start)
        except (ValueError, RecursionError):
            self._skip_damaged(start)
            raise
        if not isinstance(record, dict):
            raise ValueError("an alert must be a JSON object")
        return _read_object(record, self._zone)

    def _skip_damaged(self, start: int) -> None:
        """To the next line, or from an indented object to the next that begins no deeper."""
        if self._take(_LINE).strip() == "{":
            depth = min(start - self._text.rfind("\n", 0, start) - 1, 100)
            following = re.compile(rf"\n[ \t]{{0,{depth}}}\{{").search(self._text, self._position)
            self._position = following.start() if following else len(self._text)

    def _line(self) -> Alert | None:
        line = self._take(_LINE)
        if suricata.is_fast(line):
            return suricata.read_fast(line, self._zone)
        if self._table.has_row(line):
            return zeek.read(self._table.record(line))
        if re.match(r"\d{10}\.\d+\t", line):
            raise ValueError("a row of a Zeek log needs the log's #fields line before it")
        if re.match(r"\d\d:\d\d:\d\d\.\d{9}: ", line):
            raise ValueError("Falco's text output has no date; set json_output: true")
        raise ValueError(f"{line[:60]!r} is not {_KNOWN}")


def _read_object(record: dict[str, object], zone: tzinfo | None) -> Alert | None:
    if isinstance(document := record.get("_source"), dict):  # as copied from Elasticsearch or Wazuh's dashboard
        record = document
    if isinstance(record.get("rule"), dict) or {"agent", "manager"} <= record.keys():
        return wazuh.read(record, zone)
    if "event_type" in record:
        return suricata.read(record)
    if record.keys() & {"output_fields", "output", "priority"}:
        return falco.read(record)
    if record.keys() & {"ts", "note"}:
        return zeek.read(record)
    if record.keys() & {"rule", "process", "file", "flow"}:
        return native.read(record)
    raise ValueError(
        f"an object with the fields {', '.join(map(ascii, list(record)[:5]))[:200] or '(none)'} is not {_KNOWN}"
    )


def _cause(error: Exception) -> str:
    match error:
        case ValidationError():
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
            return "; ".join(faults).replace("Value error, ", "")[:1000]
        case json.JSONDecodeError():
            return f"not valid JSON: {error.msg}, line {error.lineno} column {error.colno}"
        case RecursionError():
            return "the JSON is nested too deeply"
    return str(error)
