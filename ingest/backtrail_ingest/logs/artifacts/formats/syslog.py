"""The system log as text: auth.log, secure, syslog, messages, cron, and what `journalctl` prints."""

import re
from collections.abc import Sequence

from backtrail_ingest.logs.artifacts.formats import parsed_syslog
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.formats.programs import (
    FORGED,
    HOST_PARSERS,
    may_be_forged,
    program_behind,
    program_name,
    read_message,
    resolver_parsers,
)
from backtrail_ingest.logs.artifacts.records import UserSwitch
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.syslog import STAMP, USUAL_PREFIX, first_sender, time_of
from backtrail_ingest.logs.formats.values import BadLineError, Document, identifier
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.unwrap.fields import text_field

# BusyBox and some templates put the facility and the level after the host. dnsmasq's own file names no host.
_TRADITIONAL = re.compile(
    rb"(?:<\d{1,3}>)?"
    + STAMP
    + rb"""\ +(?:(?P<host>[^\s\[]*[^\s:\[])\ +)??(?:<?[a-z0-9]+\.[a-z]+>?\ )?
    (?P<tag>[^\s:\[]+|[^\s\[@]+@[^\s\[]+\.service)
    (?:\[(?P<pid>\d{1,9})\]:\ *|:(?:\ +|$))(?:\[ID\ \d+\ \S+\]\ )?(?P<text>.*)""",
    re.VERBOSE | re.DOTALL,
)
_RFC_5424 = re.compile(
    rb"(?:<\d{1,3}>)?1\ "
    + STAMP
    + rb"""\ (?P<host>\S+)\ (?P<tag>[^\s\[]+)(?:\[(?P<tag_pid>\d{1,9})\]:?)?\ (?:(?P<pid>\d{1,9})|\S+)\ \S+
    \ (?:-|(?:\[(?:[^\]\\]|\\.)*+\])++)\ *(?:\xef\xbb\xbf)?(?P<text>.*)""",
    re.VERBOSE | re.DOTALL,
)
_REPEATS = re.compile(STAMP + rb"\ \S+\ (?:\S+:\ )?last\ message\ repeated\ (?P<count>\d{1,9})\ times?", re.VERBOSE)
_LONGEST_COMMAND = 2**16
_SINCE_BOOT = re.compile(rb"\[ *\d+\.\d{6}[ <>\d.*]*\] \S+ ([^\s:\[]+)(?:\[\d+\])?: ")
_OWN_FILE_OF_SUDO = re.compile(STAMP + rb"(?:\ (?P<year_last>\d{4}))?\ :\ (?P<text>.+?\ :\ .*)", re.VERBOSE)


class Syslog(Format):
    name = "syslog"
    title = "syslog"
    of_network = False

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        self._parsers = resolver_parsers() if self.of_network else HOST_PARSERS
        self._previous: tuple[int, Message] | None = None  # with its line's number

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        line = line.strip()
        if self._previous and self._previous[0] == number - 1 and (repeats := _REPEATS.fullmatch(line)):
            text = b"message repeated %b times: [ %b]" % (repeats["count"], self._previous[1].text)
            again = self._previous[1]._replace(time=time_of(repeats, self.clock), origin=f"{self.file}:{number}")
            self._previous = number, again
            self._add(again._replace(text=text))
            return True
        found = _TRADITIONAL.fullmatch(line) or _RFC_5424.fullmatch(line)
        if not found and (undated := _SINCE_BOOT.match(line)) and program_name(undated[1]) in self._parsers:
            raise BadLineError("a message has only the time since the boot; use `journalctl -o short-iso`")
        if not found or (program := program_behind(found["tag"], found["text"])) not in self._parsers:
            return False
        named = first_sender(found["host"]) or host
        pid = identifier(found["pid"] or (found["tag_pid"] if found.re is _RFC_5424 else None))
        message = Message(time_of(found, self.clock), named, f"{self.file}:{number}", program, pid, found["text"])
        self._previous = number, message
        self._add(message)
        return True

    def read_quickly(self, lines: Sequence[bytes], start: int, first_number: int) -> int:
        """Reads the usual lines of its own programs, which are most of an auth.log."""
        for index in range(start, len(lines)):
            prefix = USUAL_PREFIX.match(lines[index])
            try:
                if not (prefix and program_name(prefix[1]) in self._parsers):
                    return index
                if not self.read_line(lines[index], first_number + index, None):
                    return index
            except (ValueError, OverflowError):
                return index  # to meet the same fault again, and have it reported
        return len(lines)

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        document = parsed_syslog.with_program(document)
        program = program_name((text_field(document, *parsed_syslog.PROGRAMS) or "").encode(errors="replace"))
        if program not in self._parsers or (text := parsed_syslog.message_text(document)) is None:
            return False
        named, pid = (text_field(document, *paths) for paths in (parsed_syslog.HOSTS, parsed_syslog.PIDS))
        said = text.encode(errors="backslashreplace")
        record = read_message(
            self._parsers, Message(0, named or host, f"{self.file}:{number}", program, identifier(pid), said)
        )
        if record and may_be_forged(record, text_field(document, "journald.uid")):
            self.report.skip(FORGED, record.origin)
        elif record:
            record.time = self.clock.of_document(document)
            self.entries.append(record)
        return record is not None or not text  # a sensor's document about such a program has a message too

    def _add(self, message: Message) -> None:
        if record := read_message(self._parsers, message):
            self.entries.append(record)


class SudoLog(Syslog):
    """The file that sudo writes itself if `logfile` is set. It wraps long lines, and indents what follows."""

    name = "sudo"
    title = "sudo's log"

    _added: UserSwitch | None = None

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        if self._previous and self._previous[0] == number - 1 and line.startswith(b"    "):
            message = self._previous[1]._replace(text=self._previous[1].text + b" " + line.strip())
        elif found := _OWN_FILE_OF_SUDO.fullmatch(line.rstrip()):
            time, self._added = time_of(found, self.clock, found["year_last"]), None
            message = Message(time, host, f"{self.file}:{number}", b"sudo", None, found["text"])
        else:
            return False
        self._previous = (number, message) if len(message.text) < _LONGEST_COMMAND else None
        switch = read_message(self._parsers, message)
        if isinstance(switch, UserSwitch) and self._added:
            self._added.command = switch.command
        elif isinstance(switch, UserSwitch):
            self.entries.append(switch)
            self._added = switch
        return True

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        return False


class Dnsmasq(Syslog):
    """A resolver's messages, which concern every host that asks it."""

    name = "dnsmasq"
    title = "dnsmasq"
    of_network = True
