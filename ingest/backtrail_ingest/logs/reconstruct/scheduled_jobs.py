"""Ties a cron job or a service to the file that set it up. Few logs show cron or systemd reading their files."""

from collections import deque
from collections.abc import Iterator, Sequence

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.commands.intent import Command, Redirect, Use, within
from backtrail_ingest.logs.commands.programs import intent_of
from backtrail_ingest.logs.reconstruct.claims import Claim
from backtrail_ingest.logs.reconstruct.files import Files
from backtrail_ingest.logs.reconstruct.state import File, Process
from backtrail_ingest.logs.reconstruct.stated_files import StatedFiles
from backtrail_ingest.reduction import Reducer

_CRON = (b"/cron", b"/crond")
_CRON_FOLDERS = (b"/etc/cron.d", b"/var/spool/cron")
_UNIT_FOLDERS = (b"/etc/systemd/system/", b"/lib/systemd/system/", b"/usr/lib/systemd/system/")
_START_DELAY = 3 * SECOND
_MAX_WRITERS = 100
_MAX_JOBS = 10_000
_FIRST_RUN = 600 * SECOND


class ScheduledJobs:
    def __init__(
        self, reducer: Reducer, files: Files, stated: StatedFiles, table: dict[int, Process], start: int
    ) -> None:
        self._reducer, self._files, self._stated, self._table, self._start = reducer, files, stated, table, start
        self._writers: deque[tuple[bytes, Claim, str]] = deque(maxlen=_MAX_WRITERS)  # a script, its shell and a path
        self._starting: tuple[int, list[File]] = 0, []  # when systemd was last asked to start units, and their files
        self._jobs: dict[bytes, list[File]] = {}  # by command, the tables that had just changed when it first ran

    def note_script(self, shell: Process, call: Call, commands: Sequence[Command]) -> None:
        """Remembers a script that writes a cron table or a unit, since its text may hold the job's command."""
        text = b" ".join(call.argv or ())
        if b"cron" in text or b".service" in text:
            writer = Claim(self._reducer, shell, shell.node, call, call.time, "")
            paths = [path for path in _written(commands) if "cron" in path or path.endswith(".service")]
            self._writers += ((text, writer, path) for path in paths)

    def note_units(self, process: Process, call: Call, units: Sequence[str]) -> None:
        """Takes a request to start services, and remembers those whose files the log shows being written."""
        paths = (folder + unit.encode(errors="surrogateescape") for unit in units for folder in _UNIT_FOLDERS)
        files = [file for path in paths if (file := self._files.known(process, path)) and file.changed]
        self._starting = call.time, files

    def note_start(self, process: Process, call: Call) -> None:
        """Takes any exec, and ties it to its table or unit if it is a job."""
        argv, parent = call.argv or [], self._table.get(process.ppid or 0)
        if process.ppid == 1 and argv and call.actor.session is None:
            (asked, units), self._starting = self._starting, (0, [])
            if (
                not self._tie_by_text(process, call, [b"ExecStart=" + argv[0], *argv[1:]])
                and call.time - asked < _START_DELAY
            ):
                self._tie(process, call, units, "systemd started it just after it was asked for this unit")
        elif len(argv) == 3 and argv[1] == b"-c":
            by_cron = bool(parent and parent.exe and parent.exe.endswith(_CRON))
            if (by_cron or not (parent and parent.exe)) and not self._tie_by_text(process, call, [b" " + argv[2]]):
                basis = "its command first ran just after this table changed"
                self._tie(process, call, self._new_tables(process, call, argv[2]) if by_cron else [], basis)

    def _tie_by_text(self, job: Process, call: Call, parts: list[bytes]) -> bool:
        spelling = [(writer, path) for text, writer, path in self._writers if all(part in text for part in parts)]
        tables = [file for writer, path in spelling if (file := self._stated.known(writer, path))]
        self._tie(job, call, tables, "its command is in the command line that wrote this file")
        return bool(tables)

    def _new_tables(self, job: Process, call: Call, command: bytes) -> list[File]:
        """Returns the tables that changed just before a command's first run, if it would have run earlier otherwise."""
        if command not in self._jobs and len(self._jobs) < _MAX_JOBS:
            paths = [b"/etc/crontab", *(path for folder in _CRON_FOLDERS for path in self._files.below(job, folder))]
            # A table whose line a command spelled out is known not to hold this job.
            spelled = [self._stated.known(writer, path) for text, writer, path in self._writers if b"* *" in text]
            tables = (it for path in paths if (it := self._files.known(job, path)) and it not in spelled)
            self._jobs[command] = [
                it for it in tables if 0 < call.time - it.changed < min(_FIRST_RUN, it.changed - self._start)
            ]
        return self._jobs.get(command, [])

    def _tie(self, job: Process, call: Call, tables: list[File], basis: str) -> None:
        for table in dict.fromkeys(tables):
            if table.source:
                claim = Claim(self._reducer, job, job.node, call, call.time, basis)
                claim.flow("read", table.source, job.node, certain=True)
                self._stated.note_run(job, table, call.time)


def _written(commands: Sequence[Command]) -> Iterator[str]:
    for command in commands:
        yield from (end.path for end in command.outputs if isinstance(end, Redirect))
        intent = intent_of(command.argv)
        if intent and len(intent.commands) == 1:  # as in `sudo tee`
            intent = intent_of(intent.commands[0].argv)
        yield from (within(command.folder, it.path) for it in (intent.effects if intent else ()) if it.use is Use.WRITE)
