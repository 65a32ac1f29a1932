"""Reads one file's lines, in whichever of the known formats they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from operator import methodcaller

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.artifacts import formats as services
from backtrail_ingest.logs.artifacts.formats.history import ShellHistory
from backtrail_ingest.logs.artifacts.formats.syslog import Syslog
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.formats.audit import Audit
from backtrail_ingest.logs.formats.auditbeat import Auditbeat
from backtrail_ingest.logs.formats.auoms import Auoms
from backtrail_ingest.logs.formats.ausearch import Ausearch
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.journald import JournaldAudit
from backtrail_ingest.logs.formats.laurel import Laurel
from backtrail_ingest.logs.formats.sysdig import Sysdig
from backtrail_ingest.logs.formats.syslog import is_syslog, syslog_host
from backtrail_ingest.logs.formats.sysmon import Sysmon
from backtrail_ingest.logs.formats.tetragon import Tetragon
from backtrail_ingest.logs.formats.tracee import Tracee
from backtrail_ingest.logs.formats.values import BadLineError
from backtrail_ingest.logs.other_programs import is_other_entry, is_other_line
from backtrail_ingest.logs.report import Report, add_once
from backtrail_ingest.logs.unwrap.documents import Documents
from backtrail_ingest.logs.unwrap.envelopes import (
    Contents,
    from_pairs,
    journald_audit,
    lines_of,
    open_envelope,
    wazuh_archive,
    wazuh_heading,
    without_fluent_prefix,
)
from backtrail_ingest.logs.unwrap.lines import LONGEST_LINE, TOO_LONG, LineSplitter, unpadded
from backtrail_ingest.logs.unwrap.prefixes import in_english, unquoted, without_prefix
from backtrail_ingest.logs.unwrap.streams import BLOCK
from backtrail_ingest.logs.unwrap.tables import Table

# A logged command or URL may quote another format's line, so the formats that log them verbatim are tried first.
_SENSORS: tuple[type[Format], ...] = (
    Sysdig,
    Sysmon,
    Audit,
    Ausearch,
    JournaldAudit,
    Auoms,
    Laurel,
    Auditbeat,
    Tetragon,
    Tracee,
)
_TRIED = (*services.FORMATS, *_SENSORS)

FORMATS: dict[str, type[Format]] = {kind.name: kind for kind in (*_SENSORS, *services.FORMATS)}

EventGroup = tuple[str, list[LogEvent]]
"""The name of a format, and consecutive events of one file in that format."""

_FAULTS = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, OSError, RecursionError)
_DECORATIONS = (b"#", b"----", b"time->", b"<no matches>", b"-- ", b"sep=", b"==> ", b"```", b"** Alert ")
_MAX_UNKNOWN_LINES = 10_000  # before the first known one
_MAX_USELESS_LINES = 100_000  # in a row, after it
_MOSTLY_BLANK = BLOCK // 16  # lines in one block
_MOST_PREFIXES = 4
_OTHER_PROGRAMS = "other programs' messages"
_LAST_LINE = "the last line is cut short"
_BEFORE_ZEROS = "a line is cut short by zeros, as a crash leaves them"
_UNKNOWN = "not a record of a known format"


class UnknownFormatError(BadInputError):
    """No line of a file is in a known format. `cause` is known if some line came close."""

    cause: str | None = None


class EmptyFileError(UnknownFormatError):
    """A file has no line."""


class FileParser:
    """Parses one file's lines into events. One file, such as a syslog, may hold several formats."""

    def __init__(self, file: LogFile, options: Options, report: Report) -> None:
        self.name = file.path
        self._options, self._report = options, report
        self._entries: list[LogEvent] = []
        named = options.format or (ShellHistory.name if ShellHistory.owns(file.path) else None)
        self._formats = {
            kind.name: kind(replace(file, clock=replace(file.clock)), self._entries, options, report)
            for kind in ([FORMATS[named]] if named else _TRIED)
        }
        self._verbatim = named == ShellHistory.name  # no line is a comment, JSON or a header
        self._envelopes = file.clock.envelopes
        self._documents = Documents()
        self._table: Table | None = None
        self._above = b""  # the last unknown line, which may turn out to be a header
        self._heading: str | None = None  # the host that the heading of one of Wazuh's alerts names
        self._current: Format | None = None
        self._early_faults: list[tuple[str, int]] = []  # faults from before the first known line
        self._number = self._useless = 0
        self._read: list[EventGroup] = []

    def clock_of(self, format: str) -> Clock:
        return self._formats[format].clock

    def read_all(self, blocks: Iterable[bytes]) -> Iterator[EventGroup]:
        """Yields the events of a whole file. Raises UnknownFormatError for one with no known line."""
        splitter = LineSplitter()
        for block in blocks:
            yield from self.read(splitter.lines(block))
            if self._useless > _MAX_USELESS_LINES:
                self._report.warn(f"{self.name} was read only to line {self._number:,}, after a long run of no records")
                break
        else:
            if last := splitter.rest():
                yield from self.read([last], cut_short=True)
        if self._current is None:
            raise self._refusal()
        if self._documents.unfinished or (self._table and self._table.unfinished):
            self._report.skip(_LAST_LINE, f"{self.name}:{self._number}")

    def read(self, lines: list[bytes], *, cut_short: bool = False) -> list[EventGroup]:
        """Returns the lines' events, grouped by format. `cut_short` marks a last line that has no ending."""
        first, cut_short_as = self._number + 1, _LAST_LINE if cut_short else None
        text = b"".join(lines)
        if b"\0" in text or len(lines) > _MOSTLY_BLANK:
            self._read_padded(lines if text.strip() else [], cut_short_as)
        elif self._table or not text.isspace():
            self._read_lines(lines, cut_short_as)
        self._number = first + len(lines) - 1
        self._report.lines += len(lines)
        self._close_group(len(self._entries))
        read, self._read = self._read, []
        return read

    def _read_padded(self, lines: list[bytes], cut_short_as: str | None) -> None:
        """Reads lines that have zeros in them, or of which most are blank."""
        filled = map(methodcaller("strip", b"\0\t "), lines)
        for number, line in compress(enumerate(lines, self._number + 1), filled):
            self._number, (*cut, last) = number, unpadded(line)
            for record in filter(None, cut):
                self._read_line(record, _BEFORE_ZEROS)
            self._read_line(last, cut_short_as)

    def _read_lines(self, lines: list[bytes], cut_short_as: str | None) -> None:
        first, index = self._number + 1, 0
        while index < len(lines):
            if not lines[index] and not self._table:
                index += 1
                continue
            if self._current and not self._table and not self._documents.unfinished and not self._heading:
                start, index = index, self._current.read_quickly(lines, index, first)
                self._useless = self._useless if index == start else 0
                if index == len(lines):
                    break
            self._number = first + index
            if self._is_plain_text and is_other_line(lines[index]):
                self._skip_message()
            else:
                self._read_line(lines[index], cut_short_as)
            index += 1

    def _read_line(self, line: bytes, cut_short_as: str | None) -> None:
        """`cut_short_as` is what a fault is reported as, if the line is known to lack its end."""
        self._useless += 1
        try:
            if line == TOO_LONG:
                raise BadLineError(f"a line is longer than {LONGEST_LINE >> 20} MiB; print one record a line")
            line = line.lstrip(b"\0").removeprefix(b"\xef\xbb\xbf")
            if self._verbatim:
                self._try_line(line, None)
            elif self._table:
                self._read_row(self._table, line)
            elif host := wazuh_heading(line):
                self._heading = host
            elif self._heading:
                self._read_records(Contents([line.decode(errors="surrogateescape")], self._heading))
            else:
                self._read_text(without_fluent_prefix(line), None, self._documents)
        except _FAULTS as error:
            if cut_short_as and self._current:
                self._report.skip(cut_short_as, f"{self.name}:{self._number}")
            else:
                self._fault(_reason(error), self._number)

    @property
    def _is_plain_text(self) -> bool:
        return not (self._verbatim or self._table or self._documents.unfinished)

    @property
    def _is_service_log(self) -> bool:
        """Returns whether the file's lines may quote anything, as an access log's and sudo's do."""
        return isinstance(self._current, services.FORMATS)

    def _read_row(self, table: Table, line: bytes) -> None:
        if row := table.add(line):
            self._read_document(row, None)

    def _read_text(self, line: bytes, host: str | None, documents: Documents, prefixes: int = _MOST_PREFIXES) -> None:
        text = line.strip()
        if not text:
            self._useless -= 1
            return
        if documents.is_broken_by(line):
            documents.drop()
            self._fault("malformed JSON", self._number - 1)
        if documents.unfinished or (text[:1] in b"{[]" and text[1:].lstrip()[:1] in b'"{[],'):
            self._read_records(Contents(documents.add(line), host))
        elif text.startswith(_DECORATIONS) and not text.startswith((b"#fields", b"#separator", b"#path")):
            return
        elif record := unquoted(text):
            self._read_records(Contents([record], host), wrapped=True)
        elif documents is self._documents and not self._is_service_log and (table := Table.holding(line, self._above)):
            self._table, self._early_faults = table, []
            self._read_row(table, line)
        elif archived := wazuh_archive(line):
            self._read_records(archived)
        elif not self._try_line(line := in_english(line), host) and not text.startswith(b"#"):
            if prefixes and (bare := without_prefix(line)):
                self._read_text(bare, host, documents, prefixes - 1)
            else:
                self._read_unknown(line, host, outermost=documents is self._documents)

    def _read_unknown(self, line: bytes, host: str | None, *, outermost: bool) -> None:
        if host or is_syslog(line):
            if not self._read_json_message(line):
                self._skip_message()
        elif outermost and not self._current and (table := Table.under(line)):
            self._table, self._early_faults = table, []  # what stands above a header is its title
        else:
            self._above = line
            raise BadLineError(_UNKNOWN)

    def _skip_message(self) -> None:
        self._useless = 0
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
        if isinstance(document, list):
            document = from_pairs(document)
        if not isinstance(document, dict):
            raise BadLineError(_UNKNOWN)
        if is_other_entry(document):
            self._skip_message()
            return
        contents = journald_audit(document)
        if contents or not self._try(lambda kind: kind.read_document(document, self._number, host)):
            if not (contents := contents or open_envelope(document)):
                raise BadLineError(_UNKNOWN)
            outer, self._envelopes.envelope = self._envelopes.envelope, document
            try:
                self._read_records(Contents(contents.records, contents.host or host), wrapped=True)
            finally:
                self._envelopes.envelope = outer

    def _read_records(self, contents: Contents, *, wrapped: bool = False) -> None:
        """Reads the records of one line. Where there are several, a bad one does not cost the rest."""
        for record in contents.records:
            try:
                if isinstance(record, str) and (wrapped or contents.host or " " in record):
                    documents = Documents()
                    for line in lines_of(record):
                        self._read_text(line, contents.host, documents)
                else:
                    self._read_document(record, contents.host)
            except _FAULTS as error:
                if len(contents.records) == 1:
                    raise
                self._fault(_reason(error), self._number)

    def _try_line(self, line: bytes, host: str | None) -> bool:
        return self._try(lambda kind: kind.read_line(line, self._number, host), self._formats.get(Syslog.name))

    def _try(self, read: Callable[[Format], bool], first: Format | None = None) -> bool:
        """Offers a record to `first`, to the format of the one before, and then to the rest."""
        current, before = self._current, len(self._entries)
        taker: Format | None
        if first and first is not current and read(first):
            taker = first
        elif current and read(current):
            taker = current
        else:
            taker = next((it for it in self._formats.values() if it not in (first, current) and read(it)), None)
        if not taker:
            return False
        if taker is not current:
            self._close_group(before)
            self._current = taker
            add_once(self._report.formats, taker.title)
            for reason, number in self._early_faults:
                self._fault(reason, number)
            self._early_faults = []
        self._useless = 0
        return True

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
        titles = ", ".join(FORMATS[name].title for name in FORMATS if name in self._formats)
        near = next(((why, line) for why, line in self._early_faults if why != _UNKNOWN), None)
        cause = f" (line {near[1]}: {near[0]})" if near else ""
        if _OTHER_PROGRAMS in self._report.skipped:
            error = UnknownFormatError(f"{self.name} holds no message of a known format{cause}; known are {titles}")
            error.cause = near[0] if near else "they hold only other programs' messages"
        elif not self._early_faults:
            return EmptyFileError(f"{self.name} is empty" if not self._number else f"{self.name} holds no records")
        elif self._options.format:
            error = UnknownFormatError(f"{self.name} is not in the format {titles}{cause}")
        else:
            known = f"known are {titles} and Backtrail recordings"
            error = UnknownFormatError(f"{self.name} is in no known format{cause}; {known}")
            error.cause = near[0] if near and ";" in near[0] else None  # only such a reason names a cure
        return error


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, BadLineError) else "a field is missing or malformed"
