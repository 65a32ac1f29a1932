"""Zeek's notice.log, as JSON or as tab-separated values."""

import re
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from backtrail_api.alerts.sensors.record import Address, Port, Record, Text, Time, flow, techniques_in
from backtrail_query.alerts.model import Alert, End, Subject, clues

_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")


def _part_of_id(name: str, otherwise: str = "") -> Any:
    """Zeek joins nested names with a dot, some set-ups with an underscore, and some shippers nest them again."""
    spellings = AliasChoices(f"id.{name}", f"id_{name}", AliasPath("id", name), *filter(None, [otherwise]))
    return Field(None, validation_alias=spellings)


class _Notice(Record):
    ts: Time
    note: Text
    msg: Text = ""
    sub: Text = ""
    uid: Text = ""
    fuid: Text = ""
    proto: Text | None = None
    community_id: Text | None = None
    # A notice that is about no one connection, such as a scan, has only `src`, `dst` and `p`, or some of them.
    origin: Address | None = _part_of_id("orig_h", "src")
    origin_port: Port | None = _part_of_id("orig_p")
    responder: Address | None = _part_of_id("resp_h", "dst")
    responder_port: Port | None = _part_of_id("resp_p", "p")


def read(record: dict[str, object]) -> Alert | None:
    if "note" not in record or record.get("_path", "notice") not in ("notice", "notice_alarm"):
        return None
    notice = _Notice.model_validate(record)
    ends = End(notice.origin, notice.origin_port), End(notice.responder, notice.responder_port)
    subject = Subject(notice.ts, None, clues(flow(notice.proto, *ends, notice.community_id)))
    message = f"{notice.msg} ({notice.sub})" if notice.sub else notice.msg
    techniques = techniques_in(re.findall(r"\bT\d{4}(?:\.\d{3})?\b", message))
    return Alert("zeek", notice.note, message, "medium", subject, techniques, f"{notice.uid} {notice.fuid} {message}")


class Table:
    """The header of a tab-separated log, which says how to read the rows below it."""

    def __init__(self) -> None:
        self._separator = "\t"
        self._blanks = {"unset_field": "-", "empty_field": "(empty)"}
        self._path = "notice"
        self._fields: list[str] = []

    def take_header(self, line: str) -> None:
        if line.startswith("#separator "):
            self._separator = _unescaped(line.removeprefix("#separator ").strip()) or "\t"
        key, *values = line[1:].rstrip().split(self._separator)
        if key == "fields":
            self._fields = values
        elif key == "path" and values:
            self._path = values[0]
        elif key in self._blanks and values:
            self._blanks[key] = values[0]

    def has_row(self, line: str) -> bool:
        return bool(self._fields) and self._separator in line

    def record(self, line: str) -> dict[str, object]:
        values = line.split(self._separator)
        if len(values) < len(self._fields) or any(value.strip() for value in values[len(self._fields) :]):
            raise ValueError(f"the row has {len(values)} fields, and the #fields line {len(self._fields)}")
        row = zip(self._fields, values, strict=False)
        return {"_path": self._path} | {key: _unescaped(text) for key, text in row if text not in self._blanks.values()}


def _unescaped(text: str) -> str:
    raw = _ESCAPE.sub(lambda escape: bytes.fromhex(escape[1].decode()) if escape[1] else b"\\", text.encode())
    return raw.decode("utf-8", "backslashreplace")
