"""Matches the commands of a script, or of a wrapper such as sudo, with the execs that follow in the log."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.commands.intent import UNKNOWN, Command, Intent, Pipe, Redirect, Remote, base_name, within
from backtrail_ingest.logs.commands.programs import intent_of
from backtrail_ingest.logs.commands.unknown import intent_of_unknown
from backtrail_ingest.logs.reconstruct.ancestry import Ancestry
from backtrail_ingest.logs.reconstruct.lookahead import Future, Lookahead
from backtrail_ingest.logs.reconstruct.state import Process
from backtrail_ingest.logs.reconstruct.stated_files import is_installed
from backtrail_ingest.stream.events import Object, ObjectKind

_BUILTINS = (
    ": . ! [ alias break cd continue echo eval exec exit false history kill printf pwd read return set shift source "
    "test trap true type ulimit umask unset wait"
)
_KNOWN_RESULTS = {"true": True, "false": False}
_PIECES = re.compile(rf"[^\s{UNKNOWN}\"'~]+")
_MAX_DELAY = 60 * SECOND
_MAX_CHILDREN = 1000

End = Redirect | Remote | Object
"""What a standard stream leads to: a file, a connection or a pipe."""


@dataclass(slots=True)
class Wiring:
    """What is known of a command from outside its own command line."""

    shell: Process  # that set it up
    basis: str
    inputs: list[End] = field(default_factory=list)
    outputs: list[End] = field(default_factory=list)
    until: int = 0  # the end of the pipeline that it is in
    succeeded: bool = False  # a command that depends on it ran
    command: Command | None = None  # as its script has it
    direction: Remote | None = None  # of the connection that ssh opens for scp


@dataclass(slots=True)
class Step:
    """One command of a script, and what became of it."""

    command: Command
    wiring: Wiring
    start: Call | None = None  # its exec
    time: int = 0
    in_shell: bool = False  # it has no process in the log, and its effects are the shell's
    result: bool | None = None


def intent_of_call(call: Call, *, is_stray: bool = False) -> Intent | None:
    """Returns what a command line states. `is_stray` says that the program is not the system's, whatever its path."""
    return _intent(tuple(call.argv), call.actor.exe, is_stray) if call.argv and not call.truncated else None


@lru_cache(maxsize=4096)
def _intent(argv: tuple[bytes, ...], exe: bytes | None, is_stray: bool) -> Intent | None:
    words = _text(b"\0".join(argv)).split("\0")
    intent = intent_of(words, _text(exe) if exe else None)
    return intent or (intent_of_unknown(words[1:]) if exe and (is_stray or not is_installed(exe)) else None)


def _text(word: bytes) -> str:
    return word.decode(errors="surrogateescape")


def is_builtin(command: Command) -> bool:
    return command.argv[0] in _BUILTINS.split()


def pipe_node(start: Call, number: int) -> Object:
    return Object(ObjectKind.PIPE, b"stated %d %d %d" % (start.actor.pid, start.time, number), True)


def is_start_of(call: Call, command: Command) -> bool:
    """Returns whether an exec has the command's program, and all of its arguments as far as the script gives them."""
    words = [_text(word) for word in call.argv or ()]
    if base_name(command.argv[0]) not in map(base_name, words[:3]):  # a script follows its interpreter and one option
        return False
    text = " ".join(words)
    return call.truncated or all(piece in text for word in command.argv[1:] for piece in _PIECES.findall(word))


class Script:
    """The commands of one shell or wrapper, each with its exec if the log has one."""

    def __init__(self, shell: Process, start: Call, commands: Sequence[Command], basis: str) -> None:
        self.steps = [Step(command, Wiring(shell, basis, command=command)) for command in commands]
        self._shell, self._start = shell, start

    def match(self, lookahead: Lookahead, ancestry: Ancestry, future: Future) -> None:
        """Finds each command's exec: among the shell's children, or else among orphans and subshells' children."""
        shell, time = self._shell, self._start.time
        children = zip(lookahead.children(shell.pid, time), range(_MAX_CHILDREN), strict=False)
        own = [call for call, _ in children] + ([future.next_exec] if future.next_exec else [])
        taken = {id(self._start)}
        for step in self.steps:
            if is_builtin(step.command):
                continue
            step.start = next((call for call in own if id(call) not in taken and is_start_of(call, step.command)), None)
            if step.start is None:
                strays = self._strays(lookahead, ancestry, step.command, time)
                step.start = next((call for call in strays if id(call) not in taken), None)
                if step.start and not step.command.detached:
                    ancestry.expect(step.start, shell)
            if step.start:
                taken.add(id(step.start))
                time = max(time, step.start.time)

    def _strays(self, lookahead: Lookahead, ancestry: Ancestry, command: Command, after: int) -> Iterator[Call]:
        """Yields the execs of a command whose parent may be a subshell or a reaper."""
        shell, start = self._shell, self._start
        for call in lookahead.named(base_name(command.argv[0]).encode(errors="surrogateescape"), start.time):
            actor, ppid = call.actor, call.actor.ppid or 0
            is_kin = actor.session == start.actor.session and start.actor.container in (None, actor.container)
            is_kin &= actor.session is not None or actor.uid == start.actor.uid or start.actor.euid == 0
            if call.time - after > _MAX_DELAY or actor.pid <= shell.pid or not is_start_of(call, command):
                continue
            has_own_program = any(it.loaded is not None for it in lookahead.calls_of(ppid, start.time))
            in_subshell = shell.pid < ppid < actor.pid and not has_own_program
            # Any ancestor can make itself a reaper, and a command in the background outlives its shell.
            is_adopted = ancestry.is_reaper(ppid) or (command.background and ppid < shell.pid)
            if command.detached or (is_kin and (in_subshell or is_adopted)):
                yield call

    def follow(self, lookahead: Lookahead, future: Future, *, unlogged: bool) -> None:
        """Decides which commands the shell ran itself, and when. If `unlogged`, any may have left no record."""
        time = self._start.time
        for step in self.steps:
            guard, command = step.command.guard, step.command
            earlier = self.steps[guard.position] if guard else None
            if step.start:
                ahead = lookahead.future(step.start)
                step.time, step.wiring.until = step.start.time, ahead.until
                step.result = None if ahead.exit_code is None or command.background else ahead.exit_code == 0
                time = time if command.background else max(time, ahead.until)
                if guard and earlier and guard.on_success:
                    earlier.wiring.succeeded = True
            elif guard and earlier and earlier.result not in (None, guard.on_success):
                step.result = earlier.result
            elif is_builtin(command) or unlogged:
                step.time = step.wiring.until = time = time + 1
                step.in_shell, step.result = True, _KNOWN_RESULTS.get(command.argv[0])
            else:
                step.result = False
        last = self.steps[-1]
        if last.in_shell and future.exit_code is not None and not last.command.guard:  # the shell exits as it did
            last.in_shell = last.wiring.succeeded = future.exit_code == 0

    def wire(self, outer: Wiring | None, *, pipes: bool) -> None:
        """Gives each command its streams, and those of the script that it inherits."""
        ran = [step for step in self.steps if step.start or step.in_shell]
        # What the shell itself prints reaches its children by descent, and needs no pipe.
        writers = [step for step in ran if step.start or step.command.inputs or not is_builtin(step.command)]
        written = {end for step in writers for end in step.command.outputs if isinstance(end, Pipe)}
        used = {end for step in ran for end in step.command.inputs if end in written} if pipes else set()
        for step in self.steps:
            command, wiring = step.command, step.wiring
            wiring.inputs = [self._end(end) for end in command.inputs if end in used or not isinstance(end, Pipe)]
            wiring.outputs = [self._end(end) for end in command.outputs if end in used or not isinstance(end, Pipe)]
            if outer:
                wiring.inputs += outer.inputs if command.inherits_input else []
                wiring.outputs += outer.outputs if command.inherits_output else []
                wiring.until = max(wiring.until, outer.until)
                wiring.succeeded |= outer.succeeded and step is self.steps[-1]
        for step in [*ran, *reversed(ran)]:  # the stages of a pipeline run side by side, in whichever order they start
            shared = used.intersection(step.command.inputs + step.command.outputs)
            for other in ran if shared else ():
                if not shared.isdisjoint(other.command.inputs + other.command.outputs):
                    step.wiring.until = max(step.wiring.until, other.wiring.until)

    def _end(self, stream: Redirect | Remote | Pipe) -> End:
        if isinstance(stream, Pipe):
            return pipe_node(self._start, stream.number)
        if isinstance(stream, Redirect) and self._shell.cwd:
            return stream._replace(path=within(_text(self._shell.cwd), stream.path))
        return stream
