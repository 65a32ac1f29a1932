"""The interface of a format. One instance parses one file, and may keep state from line to line."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.formats.values import Document
from backtrail_ingest.logs.report import Report

LogEvent = AuditEvent | Call


@dataclass(frozen=True)
class Options:
    host: str | None = None
    format: str | None = None
    strict: bool = False
    day_first: bool = False  # of dates that `ausearch -i` printed
    day: date | None = None  # of a log that has only times of day


class Format:
    """Appends parsed events to `entries`. Its methods return False for another format's input, and raise for bad."""

    name: ClassVar[str]
    title: ClassVar[str]

    def __init__(self, file: str, entries: list[LogEvent], options: Options, report: Report) -> None:
        self.file = file
        self.entries = entries
        self.options = options
        self.report = report

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        """Parses a line of text. `host` is the host that an envelope around the line named."""
        return False

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        """Parses a JSON document."""
        return False

    def read_quickly(self, lines: Sequence[bytes], start: int, first_number: int) -> int:
        """Parses lines from `start` on a fast path, and returns the index of the first that it cannot take."""
        return start
