"""Finds the original lines of the record that an edge's origin names."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_ingest.logs.evidence.catalog import SourceFile, source_files, stored_text

LONGEST_SHOWN = 2**16

_REACH = 400  # lines on each side within which an event's other records are looked for
_MOST_RECORDS = 64
_STAMP = re.compile(rb'audit\([^()]{5,40}:\d+\)|"_AUDIT_ID" ?: ?"?\d+"?')
_NODE = re.compile(rb"\bnode=\S+ ")
_DOCUMENT_END = re.compile(rb"(\s*)\}[\s,\]{]*$")
_JOURNALD_CALL = re.compile(rb" audit\[\d+\]: SYSCALL ")

_Lines = dict[int, bytes]


class SourceLine(NamedTuple):
    """A record, with the number of its first line. Indented JSON or XML has several lines."""

    number: int
    text: bytes


class SourceReader:
    """Reads the kept lines of imported logs."""

    def __init__(self, metadata: MetadataStore) -> None:
        self._metadata = metadata
        self._files = {file.label: file for file in reversed(source_files(metadata)) if file.text}
        self._piece = lru_cache(maxsize=16)(self._read_piece)

    def file_of(self, origin: str) -> SourceFile | None:
        label, _, number = origin.rpartition(":")
        file = self._files.get(label)
        return file if file and re.fullmatch(r"[0-9]{1,12}", number) and 1 <= int(number) <= file.lines else None

    def lines_of(self, origin: str) -> list[SourceLine]:
        """Returns the record at an origin, and the other records of the same audit event."""
        if not (file := self.file_of(origin)):
            return []
        number = int(origin.rpartition(":")[2])
        lines = self._piece(file.text, number // _REACH)
        if number not in lines:
            return []
        records = _event(lines, number, tabular=".csv" in file.path.lower())
        return [SourceLine(first, clipped(text)) for first, text in records[:_MOST_RECORDS]]

    def _read_piece(self, text: str, index: int) -> _Lines:
        first, last = max((index - 1) * _REACH, 1), (index + 2) * _REACH
        lines: _Lines = {}
        for end, piece in stored_text(self._metadata, text, first):
            split = piece.removesuffix(b"\n").split(b"\n")
            lines.update((n, line) for n, line in enumerate(split, end - len(split) + 1) if first <= n <= last)
            if end >= last:
                break
        return lines


def _event(lines: _Lines, number: int, *, tabular: bool) -> list[SourceLine]:
    records: Iterable[SourceLine]
    if end := _DOCUMENT_END.match(lines[number]):
        records = _documents(lines, end[1])
    elif b"</Event>" in lines[number] and not re.search(rb"<Event[ >]", lines[number]):
        return [_back_to(lines, number, rb"<Event[ >]")]
    elif tabular and lines[number].count(b'"') % 2:
        return [_back_to(lines, number, rb'^[^"]*(?:"[^"]*"[^"]*)*"[^"]*$')]
    elif _JOURNALD_CALL.search(lines[number]) and not _STAMP.search(lines[number]):
        return list(_journald_event(lines, number))
    else:
        records = (SourceLine(*line) for line in lines.items())
    listed = list(records)
    own = next((it for it in reversed(listed) if it.number < number + (not end)), SourceLine(number, lines[number]))
    if not (stamp := _STAMP.search(own.text)):
        return [own]
    node = _NODE.search(own.text)
    return [it for it in listed if stamp[0] in it.text and (not node or node[0] in it.text)]


def _documents(lines: _Lines, indent: bytes) -> Iterator[SourceLine]:
    """Yields the indented JSON documents whose closing braces have this indentation."""
    start = None
    for number, line in lines.items():
        if line.startswith(indent + b"}") and start is not None:
            inside = [lines[at] for at in range(start + 1, number)]
            yield SourceLine(start, b"\n".join([indent + b"{", *inside, indent + b"}"]))
            start = None
        if line.rstrip().endswith(b"{") and line.startswith(indent) and not line[len(indent) :][:1].isspace():
            start = number


def _back_to(lines: _Lines, number: int, opening: bytes) -> SourceLine:
    first = next((at for at in range(number - 1, min(lines) - 1, -1) if re.search(opening, lines[at])), number)
    return SourceLine(first, b"\n".join(lines[at] for at in range(first, number + 1)))


def _journald_event(lines: _Lines, number: int) -> Iterator[SourceLine]:
    yield SourceLine(number, lines[number])
    while b" audit: " in lines.get(number := number + 1, b""):
        yield SourceLine(number, lines[number])


def clipped(text: bytes) -> bytes:
    return text if len(text) <= LONGEST_SHOWN else text[:LONGEST_SHOWN] + "…".encode()
