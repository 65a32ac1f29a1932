"""One generation of a followed log, from its first line until it is rotated away."""

import os
import time
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.artifacts.records import Record, SensorAlert
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.evidence.sent_text import options_batch, sent_id, sent_label, text_batches
from backtrail_ingest.logs.file_parser import EventGroup, FileParser
from backtrail_ingest.logs.formats.base import LogFile, Options
from backtrail_ingest.logs.formats.journald import JournaldAudit
from backtrail_ingest.logs.host_names import NO_HOST
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.sources import Source
from backtrail_ingest.logs.unwrap.layouts import parse_zone
from backtrail_ingest.logs.unwrap.lines import LineSplitter
from backtrail_ingest.stream.events import Batch, SourceText

_LONGEST_HEADER = 100  # lines


class FollowedFile:
    """Parses the file's lines, and holds them until they are sent or imported.

    A sensor's events are replayed as they come. The records of services need all that went before them, so the lines
    around those are copied, to be imported again as the file grows. With `sends_services`, ingest does that.
    """

    def __init__(self, path: Path, options: Options, report: Report, *, sends_services: bool) -> None:
        self._sends_services = sends_services
        self.has_new_records = False  # of services
        self.imported: str | None = None  # the SHA-256 of the copy when it was last imported
        self._path, self._options, self._report = str(path), options, report
        self._splitter, self._digest, self._copy = LineSplitter(), sha256(), TemporaryFile()  # noqa: SIM115
        self._parser: FileParser | None = None
        self._id = ""
        self._size = self._count = 0
        self._unparsed: list[bytes] = []
        self._unsent: list[bytes] = []
        self._sensor: tuple[str, str, int] | None = None  # the host, format and time of a sensor's latest event
        self._has_records = False

    def read(self, data: bytes) -> list[EventGroup]:
        self._digest.update(data)
        self._size += len(data)
        return self._parse(self._splitter.lines(data), cut_short=False)

    def read_rest(self) -> list[EventGroup]:
        """Parses a last line that has no ending."""
        last = self._splitter.rest()
        return self._parse([last], cut_short=True) if last else []

    def _parse(self, lines: list[bytes], *, cut_short: bool) -> list[EventGroup]:
        self._unparsed += lines
        if not (parser := self._parser or self._begin()):
            return []
        lines, self._unparsed = self._unparsed, []
        groups = parser.read(lines, cut_short=cut_short)
        self._count += len(lines)
        is_sensors = False
        for format, entries in groups:
            if isinstance(last := entries[-1], SensorAlert):
                continue
            if isinstance(last, Record):
                self.has_new_records = self._has_records = True
                if self._sends_services:
                    self._sensor = self._sensor or (self._options.host or last.host or NO_HOST, format, last.time)
            elif format != JournaldAudit.name:
                self._sensor, is_sensors = (self._options.host or last.host or NO_HOST, format, last.time), True
        self._unsent = [*self._unsent, *lines] if self._sensor else lines or self._unsent
        if not self._sends_services:
            self._copy.seek(0, 2)
            self._copy.write(b"\n" * len(lines) if is_sensors and not self._has_records else b"\n".join([*lines, b""]))
        return groups

    def _begin(self) -> FileParser | None:
        """Starts the parser once there is a record, by which the file is known if it is followed again."""
        first = next((line for line in self._unparsed if line.strip() and not line.startswith(b"#")), None)
        if first or len(self._unparsed) > _LONGEST_HEADER:
            self._id, zone = sent_id(self._options.host, self._path, first), self._options.timezone
            file = LogFile(self._path, sent_label(self._path, self._id), Clock(parse_zone(zone) if zone else None))
            self._parser = FileParser(file, self._options, self._report)
        return self._parser

    @property
    def unsent_lines(self) -> int:
        return len(self._unsent) if self._sensor else 0

    def text(self) -> list[Batch]:
        """Returns the batches that carry the lines since the last call, once any of them is to be sent."""
        if not self._sensor:
            return []
        lines, self._unsent = self._unsent, []
        file = SourceText(self._id, self._path, self._digest.hexdigest(), self._size, self._count, b"")
        batches = text_batches(file, *self._sensor, lines)
        if batches and self._sends_services and self._has_records:
            options = replace(self._options, timezone=self._options.timezone or _own_zone(), services_only=True)
            batches.append(options_batch(file, *self._sensor, options))
        return batches

    def copy(self) -> Source | None:
        """Returns what has been read so far, if that holds records of services."""
        size = self._copy.seek(0, 2)
        self._copy.seek(0)
        return Source(self._path, stream=self._copy, size=size, modified=time.time_ns()) if self._has_records else None

    def close(self) -> None:
        self._copy.close()


def _own_zone() -> str | None:
    """Returns the name of this machine's zone, in which the logs that it follows are written."""
    name = os.environ.get("TZ", "").removeprefix(":") or os.path.realpath("/etc/localtime")
    try:
        parse_zone(name := name.rpartition("zoneinfo/")[2])
    except BadInputError:
        return None
    return name
