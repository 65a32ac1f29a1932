"""Reads one file's lines, in whichever of the known formats they are."""

from collections.abc import Callable

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.documents import Documents, inner_document, inner_message
from backtrail_ingest.logs.formats.audit import Audit
from backtrail_ingest.logs.formats.auditbeat import Auditbeat
from backtrail_ingest.logs.formats.auoms import Auoms
from backtrail_ingest.logs.formats.ausearch import Ausearch
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.laurel import Laurel
from backtrail_ingest.logs.formats.sysdig import Sysdig
from backtrail_ingest.logs.formats.syslog import is_syslog, syslog_host
from backtrail_ingest.logs.formats.sysmon import Sysmon
from backtrail_ingest.logs.formats.tetragon import Tetragon
from backtrail_ingest.logs.formats.tracee import Tracee
from backtrail_ingest.logs.formats.values import BadLineError
from backtrail_ingest.logs.lines import LONGEST_LINE, TOO_LONG
from backtrail_ingest.logs.report import Report, add_once

# A logged command may quote another format's line, so the formats that log commands verbatim are tried first.
FORMATS: dict[str, type[Format]] = {
    kind.name: kind for kind in (Sysdig, Sysmon, Audit, Ausearch, Auoms, Laurel, Auditbeat, Tetragon, Tracee)
}

_FAULTS = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, OSError)
_DECORATIONS = (b"#", b"----", b"time->", b"<no matches>", b"-- ")
_MAX_UNKNOWN_LINES = 10_000  # before the first known one
_OTHER_PROGRAMS = "other programs' messages"


class UnknownFormatError(BadInputError):
    """No line of a file is in a known format."""


class EmptyFileError(UnknownFormatError):
    """A file has no line."""


class FileParser:
    """Parses one file's lines into events. One file, such as a syslog, may hold several formats."""

    def __init__(self, name: str, options: Options, report: Report) -> None:
        self.name = name
        self._options, self._report = options, report
        self._entries: list[LogEvent] = []
        file = LogFile(name, name.rpartition("/")[2])
        kinds = [FORMATS[options.format]] if options.format else FORMATS.values()
        self._formats = [kind(file, self._entries, options, report) for kind in kinds]
        self._documents = Documents()
        self._current: Format | None = None
        self._early_faults: list[tuple[str, int]] = []  # faults from before the first known line
        self._number = 0
        self._read: list[tuple[str, list[LogEvent]]] = []

    def read(self, lines: list[bytes], *, cut_short: bool = False) -> list[tuple[str, list[LogEvent]]]:
        """Returns the lines' events, grouped by format. `cut_short` marks a last line that has no ending."""
        first, index = self._number + 1, 0
        while index < len(lines):
            if self._current and not self._documents.unfinished:
                index = self._current.read_quickly(lines, index, first)
                if index == len(lines):
                    break
            self._number = first + index
            self._read_line(lines[index], cut_short)
            index += 1
        self._number = first + len(lines) - 1
        self._report.lines += len(lines)
        self._close_group(len(self._entries))
        read, self._read = self._read, []
        return read

    def restart(self) -> None:
        """Counts lines from 1 again, after the file was rotated."""
        self._number = 0

    @property
    def recognised(self) -> bool:
        return self._current is not None

    def finish(self) -> None:
        if self._current is None:
            raise self._refusal()
        if self._documents.unfinished:
            self._report.skip("the last line is cut short", f"{self.name}:{self._number}")

    def _read_line(self, line: bytes, cut_short: bool) -> None:
        try:
            if line is TOO_LONG:
                raise BadLineError(f"a line is longer than {LONGEST_LINE >> 20} MiB")
            self._read_text(line.lstrip(b"\0").removeprefix(b"\xef\xbb\xbf"), None, self._documents)
        except _FAULTS as error:
            reason = str(error) if isinstance(error, BadLineError) else "a field is missing or malformed"
            if cut_short and self._current:
                self._report.skip("the last line is cut short", f"{self.name}:{self._number}")
            else:
                self._fault(reason, self._number)

    def _read_text(self, line: bytes, host: str | None, documents: Documents) -> None:
        text = line.strip()
        if documents.is_broken_by(line):
            documents.drop()
            self._fault("malformed JSON", self._number - 1)
        if documents.unfinished or (text[:1] in b"{[]" and text[1:].lstrip()[:1] in b'"{[],'):
            for document in documents.add(line):
                self._read_document(document, host)
        elif not text.startswith(_DECORATIONS) and not self._try(lambda kind: kind.read_line(line, self._number, host)):
            if not host and not is_syslog(line):
                raise BadLineError("not a record of a known format")
            if not self._read_json_message(line):
                self._report.skip(_OTHER_PROGRAMS, f"{self.name}:{self._number}")

    def _read_json_message(self, line: bytes) -> bool:
        """Tries the JSON after a syslog prefix. Any program may log JSON, so an unknown one is no fault."""
        try:
            documents = Documents().add(line[line.index(b'{"') :])
        except ValueError:
            return False
        host = syslog_host(line)
        return bool(documents) and self._try(lambda kind: kind.read_document(documents[0], self._number, host))

    def _read_document(self, document: object, host: str | None) -> None:
        if not isinstance(document, dict):
            raise BadLineError("not a record of a known format")
        if self._try(lambda kind: kind.read_document(document, self._number, host)):
            return
        if inner := inner_document(document):
            self._read_document(inner, host)
        elif wrapped := inner_message(document):
            message = wrapped[0].encode()
            for line in [message] if b"<Event>" in message else message.splitlines():
                self._read_text(line, wrapped[1] or host, Documents())
        else:
            raise BadLineError("not a record of a known format")

    def _try(self, read: Callable[[Format], bool]) -> bool:
        current, before = self._current, len(self._entries)
        if current and read(current):
            return True
        for format in self._formats:
            if format is not current and read(format):
                self._close_group(before)
                self._current = format
                add_once(self._report.formats, format.title)
                for reason, number in self._early_faults:
                    self._fault(reason, number)
                self._early_faults = []
                return True
        return False

    def _close_group(self, count: int) -> None:
        if count and self._current:
            self._read.append((self._current.name, self._entries[:count]))
            del self._entries[:count]

    def _fault(self, reason: str, number: int) -> None:
        if self._current is None:
            self._early_faults.append((reason, number))
            if len(self._early_faults) > _MAX_UNKNOWN_LINES:
                raise self._refusal()
        elif self._options.strict:
            raise BadInputError(f"{self.name}:{number}: {reason}")
        else:
            self._report.skip(reason, f"{self.name}:{number}")

    def _refusal(self) -> UnknownFormatError:
        titles = ", ".join(format.title for format in self._formats)
        cause = next((f" (line {n}: {why})" for why, n in self._early_faults if "known format" not in why), "")
        if not self._number:
            return EmptyFileError(f"{self.name} is empty")
        if self._options.format:
            return UnknownFormatError(f"{self.name} is not in the format {titles}{cause}")
        return UnknownFormatError(
            f"{self.name} is in no known format{cause}; known are {titles} and Backtrail recordings"
        )
