"""Zeek's conn.log and dns.log, as tab-separated values or JSON."""

import re
from collections.abc import Sequence
from typing import Any

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.artifacts.records import Connection, Lookup, Transport
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import (
    BadLineError,
    Document,
    address,
    checked_time,
    decimal_time,
    integer,
    iso_time,
)
from backtrail_ingest.logs.unwrap.fields import field

_ENDS = ("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto")
_UID = re.compile(r"C\w{8,20}")
_STATE = re.compile(r"S[0-3FH]|SHR|REJ|RST[OR]|RSTOS0|RSTRH|OTH")
_UNSET = ("-", "(empty)", "")
_UNANSWERED = ("S0", "REJ", "RSTOS0", "SH")
_ECS_FIELDS = {
    "id.orig_h": "source.ip source.address",
    "id.orig_p": "source.port",
    "id.resp_h": "destination.ip destination.address",
    "id.resp_p": "destination.port",
    "proto": "network.transport",
    "conn_state": "zeek.connection.state",
    "query": "zeek.dns.query",
    "answers": "zeek.dns.answers",
}
_MILLISECONDS_FROM = 10**11  # a larger stamp would be in the year 5138, if it counted seconds


class Zeek(Format):
    name = "zeek"
    title = "Zeek conn.log and dns.log"
    of_network = True

    _columns: Sequence[str] | None = None  # until a header names them
    _is_other_kind = False

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        if b"\t" not in line:
            return False
        values = decode_escaped(line).strip().split("\t")
        if values[0] == "#fields":
            self._columns = values[1:] if _is_wanted(dict.fromkeys(values)) else ()
            self._is_other_kind = not self._columns and values[1:2] == ["ts"] and "note" not in values
            return bool(self._columns)
        if self._is_other_kind and not values[0].startswith("#"):
            raise BadLineError("a Zeek log of another kind; conn.log, dns.log and notice.log are read")
        columns = _usual_columns(values) if self._columns is None else self._columns
        if not columns or values[0].startswith("#"):
            return False
        if len(values) < len(columns):
            raise BadLineError("a row has fewer fields than its header")
        row = {column: value for column, value in zip(columns, values, strict=False) if value not in _UNSET}
        self._read(row, number, host, is_lookup="query" in columns)
        return True

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if "zeek" in document and not field(document, "event.original"):
            document = self._of_ecs(document)
        if "ts" not in document:
            return False
        row = {key.replace("id_", "id.", 1) if key.startswith("id_") else key: it for key, it in document.items()}
        if isinstance(ends := row.get("id"), dict):
            row |= {f"id.{key}": value for key, value in ends.items()}
        if not _is_wanted(row):
            return False
        self._read(row, number, host, is_lookup="conn_state" not in row)
        return True

    def _of_ecs(self, document: Document) -> Document:
        """Undoes the renaming by Elastic's integration. Its byte counts include the headers, so they are left out."""
        row = {name: it for name, paths in _ECS_FIELDS.items() if (it := field(document, *paths.split())) is not None}
        if not _is_wanted(row):
            return {}
        seconds, fraction = divmod(self.clock.of_document(document), SECOND)
        duration = float(field(document, "event.duration") or 0) / SECOND
        return row | {"ts": f"{seconds}.{fraction:09}", "duration": duration}

    def _read(self, row: Document, number: int, host: str | None, *, is_lookup: bool) -> None:
        place = _time(row["ts"]), host, f"{self.file}:{number}"
        client, server = address(row["id.orig_h"], row["id.orig_p"]), address(row["id.resp_h"], row["id.resp_p"])
        if not (client and server) or None in (client.port, server.port):
            raise BadLineError("an address or a port is malformed")
        if is_lookup and row.get("query"):
            answers = row.get("answers") or []
            found = [address(it) for it in (re.split(", ?", answers) if isinstance(answers, str) else answers)]
            self.entries.append(
                Lookup(*place, client.ip, _text(row["query"]), [it.ip for it in found if it], server.ip)
            )
        elif not is_lookup and (transport := row["proto"].lower()) in tuple(Transport):
            sizes = [
                None if row.get(key) is None else max(integer(row[key]), 0) for key in ("orig_bytes", "resp_bytes")
            ]
            duration = checked_time(round(float(row.get("duration") or 0) * SECOND))
            checked_time(place[0] + duration)
            answered = row.get("conn_state") not in _UNANSWERED
            protocol = Transport(transport)
            self.entries.append(Connection(*place, protocol, client, server, duration, sizes[0], sizes[1], answered))


def _usual_columns(values: list[str]) -> Sequence[str]:
    """Returns the default columns that fit a row with no header above it, as `grep` and some archives leave it."""
    if len(values) < 19 or not _UID.fullmatch(values[1]) or values[6] not in ("tcp", "udp", "icmp"):
        return ()
    if _STATE.fullmatch(values[11]) and not values[7].isdigit():
        return *_ENDS, "service", "duration", "orig_bytes", "resp_bytes", "conn_state"
    if len(values) in (23, 24) and values[7].isdigit():  # Bro 2.5 added a column before the query
        return *_ENDS, *[""] * (len(values) - 22), "query", *[""] * 11, "answers"
    return ()


def _is_wanted(row: Document) -> bool:
    return "id.orig_h" in row and "id.resp_p" in row and ("conn_state" in row or "query" in row or "trans_id" in row)


def _text(value: str) -> str:
    return decode_escaped(value.encode(errors="backslashreplace"))


def _time(stamp: Any) -> int:
    if isinstance(stamp, str) and stamp.isdigit():
        stamp = integer(stamp)
    if isinstance(stamp, str):
        return iso_time(stamp) if "T" in stamp else decimal_time(stamp)
    return decimal_time(f"{stamp / 1000 if stamp > _MILLISECONDS_FROM else stamp:.6f}")
