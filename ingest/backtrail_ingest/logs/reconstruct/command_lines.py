"""Infers flows from each process's command line, since most logs record what was run and little of what it did."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.calls import Action, Call
from backtrail_ingest.logs.commands.intent import Command, Effect, Intent, Redirect, Remote, Use, base_name
from backtrail_ingest.logs.commands.programs import intent_of, is_shell
from backtrail_ingest.logs.commands.shell import parse_script
from backtrail_ingest.logs.reconstruct.agenda import Agenda
from backtrail_ingest.logs.reconstruct.ancestry import Ancestry
from backtrail_ingest.logs.reconstruct.claims import Claim
from backtrail_ingest.logs.reconstruct.command_records import CommandRecords
from backtrail_ingest.logs.reconstruct.lookahead import Future, Lookahead
from backtrail_ingest.logs.reconstruct.pipelines import pipeline_of
from backtrail_ingest.logs.reconstruct.scheduled_jobs import ScheduledJobs
from backtrail_ingest.logs.reconstruct.scripts import End, Script, Step, Wiring, intent_of_call, is_start_of, pipe_node
from backtrail_ingest.logs.reconstruct.state import Process
from backtrail_ingest.logs.reconstruct.stated_files import StatedFiles
from backtrail_ingest.logs.reconstruct.stated_sockets import StatedSockets
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object

_LONGEST_TITLE = 127  # the kernel cuts a PROCTITLE record here
_MAX_REMEMBERED = 10_000
_MAX_NESTING = 4
_NOTHING = Intent(good_exits=None)


class CommandLines:
    def __init__(
        self,
        reducer: Reducer,
        lookahead: Lookahead,
        ancestry: Ancestry,
        files: StatedFiles,
        sockets: StatedSockets,
        jobs: ScheduledJobs,
        agenda: Agenda,
    ) -> None:
        self._reducer, self._lookahead, self._coverage = reducer, lookahead, lookahead.coverage
        self._ancestry, self._files, self._sockets, self._agenda = ancestry, files, sockets, agenda
        self._jobs = jobs
        self._wirings: dict[tuple[int, int], Wiring] = {}  # by the pid and time of an exec ahead
        self._unstarted: dict[int, list[Step]] = {}  # by shell, the commands that may start beyond the lookahead

    def read(self, process: Process, call: Call) -> None:
        """Reads the command line of an image that has just started."""
        if call.action is not Action.EXEC:
            self.read_late(process, call, call.time)
            return
        is_stray = self._files.runs_stray(process)
        intent = intent_of_call(call, is_stray=is_stray)
        process.may_launch = intent.runs_anything if intent else is_stray
        process.remotes = intent.remotes if intent else ()
        if is_stray:
            self._ancestry.note_stray(process)
        self._jobs.note_start(process, call)
        self._confirm_parents_script(process)
        if intent and intent.units:
            self._jobs.note_units(process, call, intent.units)
        if intent and intent.commands:
            self._jobs.note_script(process, call, intent.commands)
        wiring = self._wirings.pop((process.pid, call.time), None) or self._late_wiring(call)
        if wiring is None and not self._coverage.logs(Action.PIPE, call.actor):
            wiring = self._wire_pipeline(process, call)
        if wiring or (intent and self._may_add(intent, call)):
            self._run(process, call, intent or _NOTHING, wiring)

    def read_late(self, process: Process, call: Call, at: int) -> None:
        """Reads a command line that the log gives without the exec: a title, a parent's, or sudo's record."""
        is_cut = call.action is not Action.COMMAND and sum(len(word) + 1 for word in call.argv or ()) > _LONGEST_TITLE
        intent = None if is_cut or call.failed is Action.EXEC else intent_of_call(call)
        # Each fork of a shell has the same title, so a title does not say how far its script has got.
        if intent and (call.action is Action.COMMAND or not intent.commands):
            process.remotes = intent.remotes
            self._run(process, call if call.time == at else replace(call, time=at), intent, None)

    def _confirm_parents_script(self, child: Process) -> None:
        parent = self._ancestry.table.get(child.ppid or 0)
        parent = (parent.forked_by or parent) if parent else None
        if parent and parent.script:
            parent.script.confirm()
            parent.script = None
        child.script = None

    def _may_add(self, intent: Intent, call: Call) -> bool:
        """Returns whether an intent may tell something that the log does not, without yet looking ahead."""
        if intent.commands or intent.remotes or intent.operation:
            return True
        if not self._coverage.paths.logs_every_open(call.actor):
            return bool(intent.effects)
        return any(
            effect.use is Use.LOAD or not self._coverage.would_show(effect.use, b"", call.actor)
            for effect in intent.effects
        )

    def _run(self, process: Process, call: Call, intent: Intent, wiring: Wiring | None) -> None:
        future = self._lookahead.future(call)
        program = decode_escaped((call.argv or [b""])[0].rpartition(b"/")[2][:40])
        basis = f"from the command line of {program}"
        commands = intent.commands or _piped_script(process, intent, wiring)
        if wiring and wiring.command and wiring.command.detached:
            asked = Claim(self._reducer, process, process.node, call, call.time, wiring.basis)
            asked.flow("fork", wiring.shell.node, process.node, certain=True)
        if commands and self._run_script(process, call, commands, wiring, future, basis):
            process.may_launch = False  # what it starts is known by its script
            if wiring and not intent.commands:  # the script came through a pipe
                reading = Claim(self._reducer, process, process.node, call, call.time, basis)
                self._apply_streams(reading, Wiring(wiring.shell, wiring.basis, wiring.inputs), opened=True)
            return
        until = max(future.until, wiring.until if wiring else 0)
        claim = Claim(self._reducer, process, process.node, call, until, basis, CommandRecords(future.calls))
        failed = intent.good_exits is not None and future.exit_code not in (None, *intent.good_exits)
        succeeded = future.exit_code == 0 or bool(wiring and wiring.succeeded)
        claim.confirmed = succeeded and intent.exit_confirms
        if [effect.use for effect in intent.effects] == [Use.LOAD] and not intent.operation:
            # An interpreter that goes on to do anything shows that its script was there to run.
            claim.confirmed |= any(it.action not in (Action.EXEC, Action.EXIT, Action.SEEN) for it in future.calls)
            process.script = claim
        if wiring and wiring.direction:
            sends, receives = wiring.direction.sends, wiring.direction.receives
            process.remotes = [remote._replace(sends=sends, receives=receives) for remote in intent.remotes]
        if not failed:
            self._apply(claim, intent, [remote for remote in process.remotes if not self._hand_to_ssh(claim, remote)])
        if wiring:
            self._apply_streams(claim, wiring, opened=True)
        claim.shed()

    def _apply(self, claim: Claim, intent: Intent, remotes: Sequence[Remote]) -> None:
        is_cut_off = bool(remotes) and all(self._sockets.was_refused(claim, remote) for remote in remotes)
        if is_cut_off or self._files.lacks_input(claim, intent.effects):
            return
        for remote in remotes:
            self._sockets.apply(claim, remote)
        saved_elsewhere = bool(intent.remotes) and self._files.saved_elsewhere(claim, intent.effects)
        for effect in intent.effects:
            if not (saved_elsewhere and effect.use is Use.WRITE):
                self._files.apply(claim, effect)
        if intent.operation and not any(record.op == intent.operation for record in claim.records.calls):
            claim.flow(intent.operation, claim.node, claim.node, at=claim.until, note=intent.operand)

    def _apply_streams(self, claim: Claim, wiring: Wiring, *, opened: bool) -> None:
        actor, claim.basis = claim.call.actor, wiring.basis
        follows_descriptors = self._coverage.paths.logs_every_open(actor) and self._coverage.logs(Action.DUP, actor)
        for use, ends in ((Use.READ, wiring.inputs), (Use.WRITE, wiring.outputs)):
            for end in ends:
                if isinstance(end, Object):
                    source, target = (end, claim.node) if use is Use.READ else (claim.node, end)
                    claim.flow(use.value, source, target, certain=opened)
                elif isinstance(end, Remote):
                    one_way = end._replace(sends=use is Use.WRITE, receives=use is Use.READ)
                    self._sockets.redirect(claim, one_way, wiring.shell)
                elif not follows_descriptors:
                    self._files.redirect(claim, end, use, opened=opened)

    def _run_script(
        self, shell: Process, call: Call, commands: Sequence[Command], outer: Wiring | None, future: Future, basis: str
    ) -> bool:
        """Plans the commands of a shell or wrapper, and returns whether any of them is taken to have run."""
        script = Script(shell, call, commands, basis)
        script.match(self._lookahead, self._ancestry, future)
        unlogged = not self._coverage.paths.logs_every_program(call)
        script.follow(self._lookahead, future, unlogged=unlogged)
        script.wire(outer, pipes=not self._coverage.logs(Action.PIPE, call.actor))
        records = CommandRecords(future.calls)
        for step in script.steps:
            if step.start:
                self._expect(step.start, step.wiring)
            elif step.in_shell and (step.wiring.inputs or step.wiring.outputs or _stated_by(step.command)):
                claim = Claim(self._reducer, shell, shell.node, replace(call, time=step.time), step.wiring.until, basis)
                claim.records, claim.folder, claim.confirmed = records, step.command.folder, step.wiring.succeeded
                self._agenda.add(step.time, partial(self._run_in_shell, claim, step))
        if len(self._unstarted) > _MAX_REMEMBERED:
            self._unstarted.clear()
        self._unstarted[shell.pid] = [step for step in script.steps if not step.start and not step.in_shell]
        return any(step.start or step.in_shell for step in script.steps)

    def _run_in_shell(self, claim: Claim, step: Step) -> None:
        for intent in _stated_by(step.command):
            self._apply(claim, intent, intent.remotes)
        claim.folder = ""  # a redirection's path has it already
        self._apply_streams(claim, step.wiring, opened=False)

    def _expect(self, start: Call, wiring: Wiring) -> None:
        if len(self._wirings) > _MAX_REMEMBERED:
            self._wirings.clear()
        self._wirings[start.actor.pid, start.time] = wiring

    def _late_wiring(self, call: Call) -> Wiring | None:
        """Returns the streams of a command that starts long after its shell did."""
        for shell in (call.actor.ppid or 0, call.actor.pid):
            for index, step in enumerate(steps := self._unstarted.get(shell, [])):
                if is_start_of(call, step.command):
                    return steps.pop(index).wiring
        return None

    def _wire_pipeline(self, process: Process, call: Call) -> Wiring | None:
        stages = pipeline_of(call, self._lookahead)
        if len(stages) < 2:
            return None
        until = max(self._lookahead.future(stage).until for stage in stages)
        basis = "from the command lines of programs that one shell started together"
        wirings = [Wiring(process, basis, until=until) for _ in stages]
        for number, (writer, reader) in enumerate(pairwise(wirings)):
            writer.outputs = reader.inputs = [pipe_node(call, -1 - number)]
        for stage, wiring in zip(stages, wirings, strict=True):
            self._expect(stage, wiring)
        return self._wirings.pop((process.pid, call.time))

    def _hand_to_ssh(self, claim: Claim, remote: Remote) -> bool:
        """Leaves a connection of scp or rsync to the ssh that it starts, if the log shows one."""
        children = self._lookahead.children(claim.process.pid, claim.call.time) if remote.through_ssh else ()
        ssh = next((call for call in children if (call.actor.exe or b"").endswith(b"/ssh")), None)
        if ssh is None:
            return False
        claim.until = max(claim.until, self._lookahead.future(ssh).until)
        has_pipes = self._coverage.logs(Action.PIPE, claim.call.actor)
        pipe: list[End] = [] if has_pipes else [pipe_node(claim.call, 0)]
        to_ssh, from_ssh = (pipe, []) if remote.sends else ([], pipe)
        self._expect(
            ssh, Wiring(claim.process, claim.basis, to_ssh, from_ssh, claim.until, claim.confirmed, direction=remote)
        )
        self._apply_streams(claim, Wiring(claim.process, claim.basis, from_ssh, to_ssh), opened=True)
        return True


def _piped_script(process: Process, intent: Intent, wiring: Wiring | None) -> Sequence[Command]:
    """Returns the commands that a shell gets on its input, if the command line around it has their text."""
    text = wiring and wiring.command and wiring.command.input_text
    return parse_script(text) if text and intent.reads_input and is_shell(decode_escaped(process.exe or b"")) else ()


def _stated_by(command: Command) -> list[Intent]:
    """Returns what a command without a process of its own states, looking through wrappers and one shell."""
    if command.argv[0] in (".", "source"):
        return [Intent([Effect(Use.LOAD, path) for path in command.argv[1:2]])]
    commands: Sequence[Command] = [command]
    for _ in range(_MAX_NESTING):
        inner = intent_of(commands[0].argv) if len(commands) == 1 else None
        if not inner or not inner.commands:
            break
        commands = inner.commands
    intents = [intent_of(it.argv) or _unknown_program(it) for it in commands]
    if commands[0] is not command:
        written = [end.path for it in commands for end in it.outputs if isinstance(end, Redirect)]
        intents.append(Intent([Effect(Use.WRITE, path) for path in written]))
    return [intent for intent in intents if intent.effects or intent.remotes]


def _unknown_program(command: Command) -> Intent:
    """Returns the one thing that is known of an unknown program: its file is run, if the command gives its path."""
    path = command.argv[0]
    return Intent([Effect(Use.LOAD, path)] if path != base_name(path) else [])
