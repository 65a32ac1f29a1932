"""The histories of bash, zsh, fish and their like.

Any text can be a command, so a history is known by its file's name alone.
"""

import re

from backtrail_ingest.logs.artifacts.records import UNDATED, TypedCommand
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.values import decimal_time
from backtrail_ingest.logs.report import Report

_NAME = re.compile(r"(?:^|[/._-])(?:(?P<shell>bash|zsh|fish|ash|ksh|sh)[_.]history|\.history|\.?zhistory)[^/]*$")
_HOME = re.compile(r"(?:^|[/:])(?:home/(?P<user>[^/]+)|(?P<root>root))/(?:\.local/share/fish/)?[^/]+$")
_STAMP = re.compile(rb"#\+?(\d{9,10})")  # bash and tcsh write it on the line before the command
_ZSH = re.compile(rb": *(\d{9,10}):\d+;(.*)", re.DOTALL)
_FISH = re.compile(rb"- cmd: (?P<command>.*)| +when: (?P<when>\d{9,10})| +(?:paths:|- .*)")


class ShellHistory(Format):
    name = "history"
    title = "shell history"

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        named, home = _NAME.search(file.path), _HOME.search(file.path)
        self._is_history = bool(named) or options.format == self.name
        self._shell = ((named and named["shell"]) or "sh").encode()
        self._account = (home["user"] or home["root"]).encode(errors="backslashreplace") if home else None
        self._stamp = UNDATED
        self._unfinished = b""  # a command that goes on in the next line

    @staticmethod
    def owns(path: str) -> bool:
        """Returns whether every line of the file is this format's, even one that looks like a comment or like JSON."""
        return _NAME.search(path) is not None

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        if not self._is_history:
            return False
        line = line.strip(b"\0\r\n")
        if stamp := _STAMP.fullmatch(line.rstrip()):
            self._stamp = decimal_time(stamp[1])
        elif self._shell == b"fish" and (entry := _FISH.fullmatch(line.rstrip())):
            if entry["command"]:
                self._unfinished = re.sub(rb"\\([\\n])", lambda it: it[1].replace(b"n", b"\n"), entry["command"])
            elif entry["when"]:
                self._stamp = decimal_time(entry["when"])
                self._finish(b"", number - 1, host)
        else:
            if extended := _ZSH.fullmatch(line):
                self._stamp, line = decimal_time(extended[1]), extended[2]
            if line.endswith(b"\\") and len(self._unfinished) < 2**16:
                self._unfinished += line + b"\n"
            else:
                self._finish(line, number, host)
        return True

    def _finish(self, line: bytes, number: int, host: str | None) -> None:
        command, origin = (self._unfinished + line).strip(), f"{self.file}:{number}"
        if command and not command.startswith(b"#"):
            self.entries.append(TypedCommand(self._stamp, host, origin, self._shell, self._account, command))
        self._stamp, self._unfinished = UNDATED, b""
