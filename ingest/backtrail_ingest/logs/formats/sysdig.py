"""sysdig's text: its default output, and the form in which research data sets come.

A call has a line at entry and one at return. Each line names what is behind a descriptor, so few calls are needed.
"""

import re
from datetime import date

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs import calls
from backtrail_ingest.logs.calls import Action, Actor, Call
from backtrail_ingest.logs.formats.base import Format, LogEvent, LogFile, Options
from backtrail_ingest.logs.formats.sysdig_calls import HANDLERS, Fields, number_of, path_of
from backtrail_ingest.logs.formats.values import (
    decimal_time,
    identifier,
    integer,
    iso_time,
    working_directory,
)
from backtrail_ingest.logs.report import Report

_LINE = re.compile(
    rb" *\d+ (\d+\.\d+|(?:\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d\.\d+(?:\+0000|Z)?) \d+ (?:\d+ )?"
    rb"(?:\S+ \((host|[0-9a-f]{12})\) )?(.{0,64}?) \((-?\d+|<NA>)(?:([.:])(-?\d+))?\) ([<>]) (\S+) ?(.*)"
)
_KEY = re.compile(rb"(?:^| )([a-z][a-z0-9_]{1,24})=")
_CLONES = (b"clone", b"clone3", b"fork", b"vfork")
_DAY = 86400 * SECOND
_MOST_REMEMBERED = 100_000


class Sysdig(Format):
    name = "sysdig"
    title = "sysdig text"

    def __init__(self, file: LogFile, entries: list[LogEvent], options: Options, report: Report) -> None:
        super().__init__(file, entries, options, report)
        self._entered: dict[tuple[bytes, bytes], dict[int, bytes]] = {}  # by id and call, then by time
        self._process_of: dict[int, int] = {}  # by thread
        self._cloning: dict[bytes | None, int] = {}  # by program, the process that last began a clone
        self._midnights = self._clock = 0

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        found = _LINE.match(line)
        if not found:
            return False
        stamp, container, comm, first_id, separator, second_id, direction, name, rest = found.groups()
        if first_id in (b"<NA>", b"-1", b"0") or (name not in HANDLERS and int(first_id) in self._process_of):
            return True
        time, own_id = self._time(stamp), second_id if separator == b"." else first_id
        args, cwd, latency, exe, command = _columns(rest)
        if direction == b">" and name in HANDLERS and name != b"procexit":
            self._enter((own_id, name), time, args)
            if name in _CLONES and latency is not None:
                self._cloning[exe] = int(first_id)
            if int(first_id) in self._process_of:
                return True
            name, args = b"", b""
        entered, before = self._leave((own_id, name), time, latency)
        # What follows `data=` is the payload, which can look like anything.
        fields = _fields(before) | _fields(args.partition(b" data=")[0])
        if b"tuple" not in fields and (late := args.rpartition(b" tuple=")[2]) != args and name.startswith(b"recv"):
            fields[b"tuple"] = late.partition(b" ")[0]
        if command:
            fields[b"exeline"] = command
        actor = self._actor(integer(first_id), name, comm, exe, container, fields)
        call = Call(Action.SEEN, time, actor, f"{self.file}:{number}", host, entered, cwd=cwd)
        call.thread = 0 if latency is not None else integer(own_id)
        result = number_of(fields.get(b"res", fields.get(b"fd", b"0")))
        if name in HANDLERS and (result >= 0 or result == -calls.EINPROGRESS):
            HANDLERS[name](call, fields)
        if call.action is Action.EXIT and call.thread not in (0, actor.pid):
            call.action = Action.SEEN
        self.entries.append(call)
        return True

    def _time(self, stamp: bytes) -> int:
        if b":" not in stamp:
            return decimal_time(stamp)
        if b"-" in stamp:
            return iso_time(stamp.decode())
        if not self.options.day:
            self.report.warn("sysdig's default output has no date, so it was put on 1970-01-01; --date gives one")
        time = iso_time(f"{self.options.day or date(1970, 1, 1)} {stamp.decode()}") + self._midnights
        if time < self._clock - _DAY // 2:
            self._midnights, time = self._midnights + _DAY, time + _DAY
        self._clock = time
        return time

    def _enter(self, key: tuple[bytes, bytes], time: int, args: bytes) -> None:
        if len(self._entered) > _MOST_REMEMBERED:
            self._entered.clear()
        waiting = self._entered.setdefault(key, {})
        waiting[time] = args
        if len(waiting) > 1000:
            del waiting[next(iter(waiting))]

    def _leave(self, key: tuple[bytes, bytes], time: int, latency: int | None) -> tuple[int, bytes]:
        """Returns the time and arguments of the entry line that matches a return line.

        Where lines carry only the pid, the calls of its threads overlap, and the latency tells which one returned.
        """
        waiting = self._entered.get(key)
        if not waiting:
            return 0, b""
        entered = time - (latency or 0)
        found = (entered, waiting.pop(entered)) if entered in waiting else waiting.popitem()
        if not waiting or latency is None:
            del self._entered[key]
        return found

    def _actor(
        self, first_id: int, name: bytes, comm: bytes, exe: bytes | None, container: bytes | None, fields: Fields
    ) -> Actor:
        if len(self._process_of) > _MOST_REMEMBERED:
            self._process_of.clear()
            self._cloning.clear()
        within = None if container in (None, b"host") else container.decode()
        if b"ptid" not in fields:
            return Actor(self._process_of.setdefault(first_id, first_id), None, exe, comm, container=within)
        pid, thread, parent = (number_of(fields.get(key, b"0")) for key in (b"pid", b"tid", b"ptid"))
        pid = self._process_of[first_id] = self._process_of[thread] = pid or first_id
        child = number_of(fields.get(b"res", b"0"))
        if child > 0 and b"CLONE_THREAD" in fields.get(b"flags", b"") and b"PIDNS" not in fields[b"flags"]:
            self._process_of[child] = pid
        if name in _CLONES and not child and thread == pid and exe in self._cloning:
            # ptid is a thread, which lines that carry only the pid have not shown if the child returns first.
            self._process_of.setdefault(parent, self._cloning[exe])
        ppid = self._process_of.get(parent, parent)
        uid, gid, login_uid = (_id(fields.get(key)) for key in (b"uid", b"gid", b"loginuid"))
        if name.startswith(b"exec") and child == 0:
            exe = exe or path_of(fields.get(b"trusted_exepath")) or path_of(fields.get(b"filename"))
        user = fields.get(b"uid", b"").partition(b"(")[2].removesuffix(b")")
        return Actor(
            pid,
            ppid if thread == pid and ppid not in (pid, 0, -1) else None,
            exe,
            comm,
            uid,
            gid=gid,
            user=None if user in (b"", b"<NA>") else user,
            login_uid=login_uid,
            container=within,
        )


def _columns(rest: bytes) -> tuple[bytes, bytes | None, int | None, bytes | None, bytes]:
    """Splits off what the research form puts around the arguments: cwd, latency, program and command line."""
    if not rest.startswith(b"cwd="):
        args, _, program = rest.rpartition(b" exepath=")
        return (args, None, None, path_of(program), b"") if b" ptid=" in args else (rest, None, None, None, b"")
    front, found, back = rest.rpartition(b" latency=")
    front = front if found else rest
    first_key = _KEY.search(front, 4)
    end = first_key.start() if first_key else len(front)
    latency, _, back = back.partition(b" ") if found else (b"", b"", b"")
    program, _, command = back.partition(b"exepath=")[2].partition(b" cmd=")
    exe = path_of(program.partition(b" proc_pid")[0])
    return front[end:].strip(), working_directory(front[4:end].strip()), identifier(latency) or 0, exe, command.strip()


def _fields(args: bytes) -> Fields:
    """Splits arguments into fields. A value runs up to the next key, so one that holds ` x=` is cut there."""
    _, *parts = _KEY.split(args)
    return dict(zip(parts[-2::-2], (value.strip() for value in parts[::-2]), strict=True))


def _id(value: bytes | None) -> int | None:
    return identifier(value.partition(b"(")[0]) if value else None
