"""Reads the CSV that Splunk, Kibana and Sentinel export, as one JSON document for each row."""

import csv
from typing import Self

from backtrail_ingest.logs.formats.values import BadLineError, Document
from backtrail_ingest.logs.unwrap.envelopes import MESSAGES, nested
from backtrail_ingest.logs.unwrap.lines import LONGEST_LINE

_COLUMNS = {name.lower() for name in (*MESSAGES, "UtcTime", "@timestamp")}
_LONGEST_HEADER = 2**16
_EMPTY = ("", "-", "(empty)")  # the last two are Kibana's

csv.field_size_limit(LONGEST_LINE)


class Table:
    """Assembles the rows below a header. A quoted cell may span lines."""

    def __init__(self, columns: list[str], delimiter: str) -> None:
        self._columns, self._delimiter = columns, delimiter
        self._lines: list[bytes] = []
        self._size = self._quotes = 0

    @classmethod
    def under(cls, line: bytes) -> Self | None:
        """Returns the table that the line is the header of, if it names a column that holds records."""
        if len(line) > _LONGEST_HEADER or b"=" in line or b'":' in line:
            return None
        text = line.decode(errors="replace")
        delimiter = max(",;\t|", key=text.count)
        try:
            columns = [_column(name) for name in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error:
            return None
        return cls(columns, delimiter) if _COLUMNS & {name.lower() for name in columns} else None

    @property
    def unfinished(self) -> bool:
        return bool(self._lines)

    def add(self, line: bytes) -> Document | None:
        """Adds a line, and returns the row that it completes, unless that is empty or repeats the header."""
        self._lines.append(line)
        self._size += len(line) + 1
        self._quotes += line.count(b'"')
        if self._quotes % 2 and self._size <= LONGEST_LINE:
            return None
        text = b"\n".join(self._lines).decode(errors="surrogateescape")
        self._lines, self._size, self._quotes = [], 0, 0
        try:
            cells = next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True), [])
        except csv.Error:
            raise BadLineError("a row of the CSV is malformed") from None
        if any(cell.strip() for cell in cells[len(self._columns) :]):
            raise BadLineError("a row of the CSV has more cells than its header")
        row = {name: cell.strip() for name, cell in zip(self._columns, cells, strict=False)}
        return (
            nested({name: cell for name, cell in row.items() if cell not in _EMPTY and _column(cell) != name}) or None
        )


def _column(name: str) -> str:
    name = name.strip().removeprefix("_source.").removesuffix(".keyword")
    return name.lower() if name.lower() in ("_raw", "_time", "host", "message") else name
