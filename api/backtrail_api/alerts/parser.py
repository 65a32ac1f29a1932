"""Splits what a sensor posted into records, and hands each to the module of its sensor.

A body may hold JSON objects (one to a line, indented, or in an array), fast.log lines and Zeek tables, in any mix. They
may come in the archives, CSV and shippers' envelopes that an import takes.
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
from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.formats.values import dig
from backtrail_ingest.logs.unwrap.archives import Checksum, Member, Unpacker
from backtrail_ingest.logs.unwrap.envelopes import Contents, open_envelope
from backtrail_ingest.logs.unwrap.streams import DamagedError
from backtrail_ingest.logs.unwrap.tables import Table
from backtrail_query.alerts.model import Alert

MAX_RECORD = 2**20
MAX_UNPACKED = 64 * 2**20

_DEEPEST_ENVELOPE = 8
_MOST_FAULTS = 1000
_JSON = json.JSONDecoder(parse_float=str, strict=False)  # a float cannot hold a time to the nanosecond
_BETWEEN = re.compile(r"[\s,\0\x1a\ufeff]*")
_ARRAY = re.compile(r"\[\s*(?=[{\]])")
_LINE = re.compile(r"[^\r\n]*")
_LINE_ENDS = re.compile(r"[\r\n]*")
_SYSLOG = re.compile(r'[^{\t\r\n]{1,200}: (?=\{")')
_KNOWN = "Falco's JSON, Suricata's EVE or fast.log, a Zeek notice, a Wazuh alert, or an object with a `rule`"


class Reading(NamedTuple):
    alert: Alert
    raw: str


Outcome = Reading | Rejection | None
"""None for a record that is no alert."""


def read_alerts(body: bytes, zone: tzinfo | None = None) -> Iterator[Outcome]:
    faults = 0
    for outcome in (outcome for text in _texts(body) for outcome in _Scanner(text, zone)):
        yield outcome
        faults += isinstance(outcome, Rejection)
        if faults == _MOST_FAULTS and isinstance(outcome, Rejection):
            yield Rejection(line=outcome.line, detail=f"after {faults:,} bad records, the rest was not read")
            return


def _texts(body: bytes) -> list[str]:
    """Returns the text of a body, or of each file in it if it is compressed or an archive."""

    def refuse(_: str, cause: str) -> None:
        raise BadInputError(f"the body cannot be unpacked: {cause}")

    contents, size = [], 0
    for member in Unpacker(refuse, most_unpacked=MAX_UNPACKED).members(Member("the body", Checksum(iter([body])))):
        contents.append(bytearray())
        try:
            for block in member.blocks:
                contents[-1] += block
                if (size := size + len(block)) > MAX_UNPACKED + len(body):
                    raise BadInputError(f"the body unpacks past the limit of {MAX_UNPACKED >> 20} MiB")
        except DamagedError as error:
            refuse(member.path, str(error))
    # A log that was truncated under its writer begins with a hole.
    return [(text := content.lstrip(b"\0")).decode(json.detect_encoding(text), "replace") for content in contents]


class _Scanner:
    def __init__(self, text: str, zone: tzinfo | None, depth: int = 0) -> None:
        self._text = text
        self._zone = zone
        self._depth = depth
        self._position = 0
        self._in_array = False
        self._table = zeek.Table()
        self._csv: Table | None = None

    def __iter__(self) -> Iterator[Outcome]:
        line, counted = 1, 0
        while self._to_next_record():
            start = self._position
            line, counted = line + self._text.count("\n", counted, start), start
            try:
                found = self._json() if self._is_at_json() else self._line()
                if isinstance(found, Contents):
                    yield from self._unwrapped(found, line)
                    continue
                if self._position - start > MAX_RECORD:
                    raise ValueError("the record is longer than 1 MiB")
                yield Reading(found, self._text[start : self._position]) if found else None
            except (ValueError, RecursionError) as error:
                yield Rejection(line=line, detail=storable(_cause(error)))

    def _is_at_json(self) -> bool:
        return not self._csv and (self._text[self._position] == "{" or self._in_array)

    def _unwrapped(self, contents: Contents, line: int) -> Iterator[Outcome]:
        if self._depth >= _DEEPEST_ENVELOPE:
            raise ValueError("the envelopes are nested too deeply")
        for record in contents.records:
            text = record if isinstance(record, str) else json.dumps(record, ensure_ascii=False)
            for outcome in _Scanner(text, self._zone, self._depth + 1):
                yield Rejection(line=line, detail=outcome.detail) if isinstance(outcome, Rejection) else outcome

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._position)
        self._position = found.end() if found else self._position
        return found[0] if found else ""

    def _to_next_record(self) -> bool:
        if self._csv:  # a row may begin with an empty cell
            self._take(_LINE_ENDS)
            return self._position < len(self._text)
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

    def _json(self) -> Alert | Contents | None:
        start = self._position
        try:
            record, self._position = _JSON.raw_decode(self._text, start)
        except (ValueError, RecursionError):
            self._skip_damaged(start)
            raise
        if not isinstance(record, dict):
            raise ValueError("an alert must be a JSON object")
        return (not _is_from_sensor(record) and open_envelope(record)) or _read_object(record, self._zone)

    def _skip_damaged(self, start: int) -> None:
        """To the next line, or from an indented object to the next that begins no deeper."""
        if self._take(_LINE).strip() == "{":
            depth = min(start - self._text.rfind("\n", 0, start) - 1, 100)
            following = re.compile(rf"\n[ \t]{{0,{depth}}}\{{").search(self._text, self._position)
            self._position = following.start() if following else len(self._text)

    def _line(self) -> Alert | Contents | None:
        line = self._take(_LINE)
        if self._csv:
            row = self._csv.add(line.encode(errors="replace"))
            return (open_envelope(row) or Contents([row], None)) if row else Contents([], None)
        if suricata.is_fast(line):
            return suricata.read_fast(line, self._zone)
        if self._table.has_row(line):
            return zeek.read(self._table.record(line))
        if re.match(r"\d{10}\.\d+\t", line):
            raise ValueError("a row of a Zeek log needs the log's #fields line before it")
        if re.match(r"\d\d:\d\d:\d\d\.\d{9}: ", line):
            raise ValueError("Falco's text output has no date; set json_output: true")
        if not self._depth and (table := Table.under(line.encode(errors="replace"))):
            self._csv = table
            return Contents([], None)
        raise ValueError(f"{line[:60]!r} is not {_KNOWN}")


def _is_from_sensor(record: dict[str, object]) -> bool:
    """Returns whether a record is a sensor's own. Shippers add `rule`, `process` and `file` to their envelopes too."""
    is_wazuh = {"agent", "manager"} <= record.keys() or isinstance(dig(record, "rule", "description"), str)
    is_native = isinstance(record.get("rule"), str)
    return (is_wazuh or is_native or bool(record.keys() & {"event_type", "ts", "note"})) and "_raw" not in record


def _read_object(record: dict[str, object], zone: tzinfo | None) -> Alert | None:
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
