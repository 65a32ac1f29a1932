"""Adds a command line that a log quotes and no sensor saw, with what it says that it will do."""

import posixpath
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from backtrail_graph.model.text import basename
from backtrail_graph.model.types import Facts
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph
from backtrail_ingest.logs.commands.intent import UNKNOWN, Command, Effect, Intent, Pipe, Remote, Stream, Use, within
from backtrail_ingest.logs.commands.programs import intent_of, is_shell
from backtrail_ingest.logs.commands.shell import parse_script
from backtrail_ingest.logs.formats.values import address
from backtrail_ingest.stream.events import Object

_DEEPEST = 3  # commands within commands, as in `sudo sh -c …`
_MOST_COMMANDS = 50
_NO_PROGRAMS = frozenset({":", "[", "!", "cd", "test", "exit", "logout", "export", "true", "false"})
_INFLOWS = (Use.READ, Use.LOAD)


def script_of(line: bytes) -> Sequence[Command]:
    """Returns the commands of a line for a shell. One that cannot be parsed counts as a single command."""
    return parse_script(_text(line)) or plain_command(line)


def plain_command(line: bytes) -> Sequence[Command]:
    """Returns the command of a line that no shell read. Newer versions of sudo quote an argument with spaces."""
    text = _text(line)
    program, dash_c, script = text.partition(" -c ")
    if dash_c and is_shell(program) and not script.startswith("'"):
        return [Command((program, "-c", script))]
    with suppress(ValueError):
        return [Command(tuple(shlex.split(text)) or ("?",))]
    return [Command(tuple(text.split()))]


def folder_after(line: bytes, cwd: bytes | None) -> bytes | None:
    """Returns the working directory in which a shell is once it has run the line."""
    commands = parse_script(_text(line) + "\n:") if b"cd" in line else ()
    folder = commands[-1].folder if commands else ""
    if UNKNOWN in folder or not (cwd or folder.startswith(("/", "~/"))):
        return None
    return _bytes(posixpath.normpath(within(_text(cwd or b""), folder)))


@dataclass
class LoggedCommand:
    """A line that ran `count` times from `at` to `last`. `facts` are what its processes inherit."""

    graph: HostGraph
    at: int
    facts: Facts
    basis: Basis
    last: int | None = None
    count: int = 1

    def __post_init__(self) -> None:
        self._ticks = count(self.at)  # a nanosecond apart, which keeps the steps in order

    def add(self, parent: Object, commands: Sequence[Command]) -> list[Object]:
        """Adds a process below `parent` for each command, and returns them."""
        return self._run(parent, commands, _text(self.facts.cwd or b""), 0)

    def _run(self, parent: Object, commands: Sequence[Command], cwd: str, depth: int) -> list[Object]:
        processes, script = [], next(self._ticks)
        for command in commands[:_MOST_COMMANDS]:
            if command.argv[0] in _NO_PROGRAMS and not command.outputs:
                continue
            folder = within(cwd, command.folder) if command.folder else cwd
            processes.append(process := self._start(parent, command, folder))
            intent = intent_of(command.argv) or Intent()
            if "/" in command.argv[0]:
                self._use(process, Effect(Use.LOAD, command.argv[0]), folder)
            for stream in command.inputs:
                self._stream(process, stream, folder, script, Use.READ)
            for effect in (it for it in intent.effects if it.use in _INFLOWS):
                self._use(process, effect, folder)
            for remote in intent.remotes:
                self._connect(process, remote)
            for effect in (it for it in intent.effects if it.use not in _INFLOWS):
                self._use(process, effect, folder)
            if intent.operation:
                self._state(intent.operation, process, process)
            for stream in command.outputs:
                self._stream(process, stream, folder, script, Use.WRITE)
            if depth < _DEEPEST:
                self._run(process, intent.commands, folder, depth + 1)
        return processes

    def _start(self, parent: Object, command: Command, folder: str) -> Object:
        argv, at = [_bytes(word.replace(UNKNOWN, "$?")) for word in command.argv], next(self._ticks)
        facts = replace(self.facts, argv=argv, comm=basename(argv[0]), started=at, cwd=self._path(".", folder))
        facts.exe = self._path(command.argv[0], folder) if "/" in command.argv[0] else None
        process = self.graph.process((argv, facts.user), at, facts)
        self.graph.flow("fork", parent, process, at, self.basis, last=self.last, count=self.count)
        return process

    def _use(self, process: Object, effect: Effect, folder: str) -> None:
        if not (path := self._path(effect.path, folder)) or path.startswith(b"/dev/"):
            return
        if effect.source and (old := self._path(effect.source, folder)):
            self._state("read", self.graph.file([old], self.at), process)
        file = self.graph.file([path], self.at)
        op = "write" if effect.use is Use.UNPACK or effect.source else effect.use.value
        self._state(op, *((file, process) if effect.use in _INFLOWS else (process, file)))

    def _stream(self, process: Object, stream: Stream, folder: str, script: int, use: Use) -> None:
        if isinstance(stream, Remote):
            self._connect(process, stream._replace(receives=use is Use.READ, sends=use is Use.WRITE))
        elif isinstance(stream, Pipe):
            pipe = self.graph.pipe((self.basis.origin, stream.number), script)
            self._state(use.value, *((pipe, process) if use is Use.READ else (process, pipe)))
        else:
            self._use(process, Effect(use, stream.path), folder)

    def _connect(self, process: Object, remote: Remote) -> None:
        facts = Facts(protocol=remote.protocol, role="client", remote_port=remote.port)
        if peer := address(remote.host):
            facts.remote_ip = peer.ip
        else:
            facts.dns, facts.label = _bytes(remote.host).decode(errors="replace"), _bytes(remote.host)
        socket = self.graph.socket((process.key, remote.host, remote.port), self.at, facts)
        self._state("connect", process, socket)
        if remote.receives:
            self._state("receive", socket, process)
        if remote.sends:
            self._state("send", process, socket)

    def _state(self, op: str, source: Object, target: Object) -> None:
        basis, at = Basis(self.basis.origin, "from the command line that the log quotes", True), next(self._ticks)
        self.graph.flow(op, source, target, at, basis, last=self.last, count=self.count, stated=True)

    def _path(self, path: str, folder: str) -> bytes | None:
        """Returns the absolute path, or None if the log does not show all of it."""
        whole, user = within(folder, path), _text(self.facts.user or b"")
        if whole == "~" or whole.startswith("~/"):
            whole = ("/root" if user == "root" else f"/home/{user or UNKNOWN}") + whole[1:]
        return _bytes(posixpath.normpath(whole)) if whole.startswith("/") and UNKNOWN not in whole else None


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
