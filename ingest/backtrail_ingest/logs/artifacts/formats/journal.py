"""The journal of systemd, as `journalctl` prints it with `-o json`, `-o export` or `-o verbose`."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from typing import Any

import msgspec

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.formats.programs import (
    FORGED,
    HOST_PARSERS,
    may_be_forged,
    program_name,
    read_message,
    resolver_parsers,
)
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.values import Document, checked_time, identifier, integer
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.unwrap.lines import lines_in
from backtrail_ingest.logs.unwrap.prefixes import without_colours
from backtrail_ingest.logs.unwrap.streams import blocks_of

_LONGEST_FIELD = 2**20  # a longer one, such as a core dump, is left out
_LONGEST_ENTRY = 2**23
_VERBOSE_HEAD = re.compile(rb"\S+ [\d-]{10} [\d:.]+ \S+ \[s=[0-9a-f]+;i=\S+;t=([0-9a-f]{1,15});")
_VERBOSE_FIELD = re.compile(rb"    ([A-Z_][A-Z_0-9]*)=(.*)")


class Journal(Format):
    name = "journal"
    title = "systemd journal"

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        self._parsers = HOST_PARSERS | resolver_parsers()

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if "__REALTIME_TIMESTAMP" not in document:
            return False
        program = program_name(_value(document, "SYSLOG_IDENTIFIER") or _value(document, "_COMM"))
        if program not in self._parsers:
            return False
        micros = _value(document, "_SOURCE_REALTIME_TIMESTAMP") or _value(document, "__REALTIME_TIMESTAMP")
        message = Message(
            checked_time(integer(micros) * 1000),
            decode_escaped(_value(document, "_HOSTNAME").strip()) or host,
            f"{self.file}:{number}",
            program,
            identifier(_value(document, "SYSLOG_PID") or _value(document, "_PID")),
            _value(document, "MESSAGE").strip(),
        )
        record = read_message(self._parsers, message)
        if record and may_be_forged(record, decode_escaped(_value(document, "_UID"))):
            self.report.skip(FORGED, message.origin)
        elif record:
            self.entries.append(record)
        return True


def _value(document: Document, field: str) -> bytes:
    """Returns a field's first value. The journal prints text that is not UTF-8 as a list of bytes."""
    value: Any = document.get(field)
    if isinstance(value, list) and value and not isinstance(value[0], int):
        value = value[0]
    if isinstance(value, list):
        return bytes(value)
    return b"" if value is None else str(value).encode(errors="backslashreplace")


def is_export(head: bytes, path: str) -> bool:
    return head.startswith((b"__CURSOR=", b"__REALTIME_TIMESTAMP="))


def export_lines(stream: BufferedReader) -> Iterator[bytes]:
    """Yields each entry of the export format as a line of the JSON format."""
    fields: list[tuple[bytes, bytes]] = []
    size, ending = 0, b""
    while line := stream.readline(_LONGEST_ENTRY):
        ending = ending or (b"\r\n" if line.endswith(b"\r\n") else b"\n")  # as Windows may have saved it
        name, equals, value = line.removesuffix(ending).removesuffix(b"\n").partition(b"=")
        if name and not equals:
            value = _binary_value(stream)
        if name and len(value) <= _LONGEST_FIELD:
            fields.append((name, value))
            size += len(name) + len(value)
        elif not name and fields:
            yield json_line(fields)
            fields, size = [], 0
        if max(size, len(line)) >= _LONGEST_ENTRY:
            raise BadInputError(f"an entry of the journal is longer than {_LONGEST_ENTRY >> 20} MiB")
    if fields:
        yield json_line(fields)


def is_verbose(head: bytes, path: str) -> bool:
    lines = head[:1000].removeprefix(BOM_UTF8).splitlines()
    return any(map(_VERBOSE_HEAD.match, lines[:2]))  # the first may say when the journal begins


def verbose_lines(stream: BufferedReader) -> Iterator[bytes]:
    """Yields each entry of the verbose form as a line of the JSON format, with the first line of each value."""
    fields: list[tuple[bytes, bytes]] = []
    size = 0
    for line in map(without_colours, lines_in(blocks_of(stream))):
        if head := _VERBOSE_HEAD.match(line):
            if fields:
                yield json_line(fields)
            fields, size = [(b"__REALTIME_TIMESTAMP", b"%d" % int(head[1], 16))], 0
        elif (found := _VERBOSE_FIELD.match(line)) and (size := size + len(line)) < _LONGEST_ENTRY:
            fields.append((found[1], found[2].rstrip()))
    yield json_line(fields)


def json_line(fields: list[tuple[bytes, bytes]]) -> bytes:
    """Returns an entry as `journalctl -o json` prints it, with the first value of each field."""
    entry: Document = {}
    for name, value in fields:
        entry.setdefault(decode_escaped(name), _as_json(value))
    return msgspec.json.encode(entry)


def skip(stream: BufferedReader, length: int) -> bool:
    """Reads past that many bytes, and returns whether there were so many."""
    while length > 0 and (skipped := stream.read(min(length, _LONGEST_FIELD))):
        length -= len(skipped)
    return length <= 0


def _binary_value(stream: BufferedReader) -> bytes:
    """Reads a value that is stored after its length. Only the start of a very long one is returned."""
    length = int.from_bytes(stream.read(8), "little")
    value = stream.read(min(length, _LONGEST_FIELD + 1))
    skip(stream, length - len(value) + 1)  # with the line ending
    return value


def _as_json(value: bytes) -> str | list[int]:
    with suppress(UnicodeDecodeError):
        return value.decode()
    return list(value)
