"""The interface of a format. One instance parses one file, and may keep state from line to line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import ClassVar

from backtrail_ingest.logs.artifacts.records import Record
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.formats.values import Document
from backtrail_ingest.logs.report import Report

LogEvent = AuditEvent | Call | Record


@dataclass(frozen=True)
class Options:
    host: str | None = None
    format: str | None = None
    strict: bool = False
    day_first: bool = False  # of dates that `ausearch -i` printed
    day: date | None = None  # of a log that has only times of day
    addresses: tuple[str, ...] = ()  # the host's own
    proxies: tuple[str, ...] = ()  # the addresses and networks whose forwarded-for headers are believed
    timezone: str | None = None  # of times that have none
    default_host: str | None = None  # for logs that name none; `host` replaces a name too
    services_only: bool = False  # the file is followed, and the events of sensors in it are stored as they come
    unsealed: bool = False  # it came through Kafka, where any host may have written it


@dataclass(frozen=True)
class LogFile:
    """What a format may know of the file that it parses."""

    path: str  # with that of any archive that holds it
    label: str  # the short name that origins give it
    clock: Clock = field(default_factory=Clock)


class Format:
    """Appends parsed events to `entries`. Its methods return False for another format's input, and raise for bad."""

    name: ClassVar[str]
    title: ClassVar[str]
    of_network: ClassVar[bool] = False  # its records concern every host

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        self.file = file.label
        self.path = file.path
        self.clock = file.clock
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
