"""Reads the CSV that Splunk, Kibana and Sentinel export, as one JSON document for each row."""

import csv
import re
from typing import Self

from backtrail_ingest.logs.formats.values import BadLineError, Document
from backtrail_ingest.logs.unwrap.envelopes import HOSTS, MESSAGES, nested
from backtrail_ingest.logs.unwrap.lines import LONGEST_LINE

_KNOWN = {re.sub(r"[\W_]", "", name.lower()): name for name in (*HOSTS, *MESSAGES[:-1], "UtcTime")}
_RECORDS = {*MESSAGES, "UtcTime", "@timestamp", "_time", "id.orig_h", "id_orig_h"}
_QUOTED_RECORD = re.compile(
    rb'(?:(?:"[^"]{0,200}"|[^"=\[,;\t|]{0,200})[,;\t|]){0,40}"[^"]{0,400}(?: msg=audit\(|<Event>)'
)
_SHOWN_NUMBER = re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+\.0)")
_LONGEST_HEADER = 2**16
_MOST_COLUMNS = 1000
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
        table = cls._with_header(line)
        return table if _RECORDS.intersection(table._columns) else None

    @classmethod
    def holding(cls, line: bytes, above: bytes) -> Self | None:
        """Returns a table if the line is a row with a record in quotes, though no known header stands above it."""
        if not _QUOTED_RECORD.match(line):
            return None
        table, header = cls._with_header(line), cls._with_header(above[:_LONGEST_HEADER])
        if len(header._columns) == len(table._columns):
            return header
        return cls([str(number) for number in range(_MOST_COLUMNS)], table._delimiter)

    @classmethod
    def _with_header(cls, line: bytes) -> Self:
        text = line.decode(errors="replace")
        delimiter = max(",;\t|", key=re.sub(r'"[^"]*"', "", text).count)
        try:
            names = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            names = []
        return cls([_column(name) for name in names], delimiter)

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
        text = b"\n".join(self._lines).decode(errors="replace")
        self._lines, self._size, self._quotes = [], 0, 0
        try:
            cells = next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True), [])
        except csv.Error:
            raise BadLineError("a row of the CSV is malformed") from None
        if any(cell.strip() for cell in cells[len(self._columns) :]):
            raise BadLineError("a row of the CSV has more cells than its header")
        if all(_column(cell[:100]) == name for name, cell in zip(self._columns, cells, strict=False)):
            return None
        row = {name: _plain(cell.strip()) for name, cell in zip(self._columns, cells, strict=False)}
        return nested({name: cell for name, cell in row.items() if cell not in _EMPTY}) or None


def _plain(cell: str) -> str:
    """Returns a number without the separators that Kibana adds, or the decimal that a spreadsheet does."""
    return cell.replace(",", "").removesuffix(".0") if _SHOWN_NUMBER.fullmatch(cell) else cell


def _column(name: str) -> str:
    """Returns the usual name of a column, whose header a spreadsheet or a person may have respelled."""
    name = name.strip().removeprefix("_source.").removesuffix(".keyword")
    if ("." in name or "@" in name) and name in (name.upper(), name.title()):
        name = name.lower()
    return name if name in (*HOSTS, *_RECORDS) else _KNOWN.get(re.sub(r"[\W_]", "", name.lower()), name)
