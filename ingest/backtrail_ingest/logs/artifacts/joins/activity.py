"""Replays what users did on one host: their sign-ins, their uses of sudo and su, and their changes to accounts."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from msgspec.structs import astuple, replace

from backtrail_graph.linux.programs import Program, runs
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.text import basename, decode_escaped
from backtrail_graph.model.types import SECOND, TIME_MAX, Direction, Facts, Node
from backtrail_graph.store import Window
from backtrail_ingest.logs.artifacts.formats.cron import CRONTABS
from backtrail_ingest.logs.artifacts.joins.commands import LoggedCommand, plain_command
from backtrail_ingest.logs.artifacts.joins.histories import Histories
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph, known
from backtrail_ingest.logs.artifacts.joins.recorded import SLACK
from backtrail_ingest.logs.artifacts.joins.scheduled_jobs import ScheduledJobs
from backtrail_ingest.logs.artifacts.joins.sessions import Session, add_session
from backtrail_ingest.logs.artifacts.joins.shells import Shell, Shells
from backtrail_ingest.logs.artifacts.joins.web_acts import WEB_ACCOUNTS, Act
from backtrail_ingest.logs.artifacts.records import (
    AccountChange,
    Boot,
    CrontabReload,
    Record,
    ScheduledJob,
    SignOut,
    TypedCommand,
    UserSwitch,
)
from backtrail_ingest.stream.events import Object

_PROMPT = 300 * SECOND  # sudo logs a command once it has the password, for which it waits this long
_LISTING = b"list"  # what sudo logs as the command of `sudo -l`
_EXIT = re.compile(rb"(?: ; SIGNAL=\w+)? ; EXIT=\d+\Z")
_MOST_RUNNING = 10_000
_SETTLED = 1_000  # nanoseconds, within which a logged command has all its flows
_COMMAND = 60 * SECOND  # a command under sudo is taken for the cause of what root does for this long


class Activity:
    def __init__(self, graph: HostGraph, *, has_cronie: bool) -> None:
        self._graph, self._recorded = graph, graph.recorded
        self._crontabs = CRONTABS[::-1] if has_cronie else CRONTABS  # the likelier folder first
        self._shells = Shells()
        self._jobs = ScheduledJobs(graph)
        self._histories = Histories(graph, self._shells)
        self._matched: set[str] = set()  # the recorded processes that a line has been joined to
        self._commands: deque[tuple[bytes, int, Object]] = deque(maxlen=50)  # the latest programs that were added
        self._changers: dict[tuple[object, ...], Object] = {}
        self.web_acts: dict[Object, Act] = {}
        """What a web server's account did with no shell of its own."""

    def replay(self, records: Iterable[Record], sessions: list[Session], end: int) -> None:
        """Adds the records, which are in the order of time. `end` is the last time of which anything is known."""
        waiting = deque(sorted(sessions, key=lambda session: session.sign_in.time))
        for record in _without_exits(_merged_switches(_without_copies(records))):
            while waiting and waiting[0].sign_in.time < record.time + SECOND:
                self._sign_in(waiting.popleft())
            match record:
                case UserSwitch():
                    self._switch(record)
                case AccountChange():
                    self._change(record)
                case ScheduledJob():
                    self._jobs.add(record)
                case CrontabReload():
                    self._jobs.note_reload(record)
                case TypedCommand():
                    self._histories.add(record)
                case SignOut(pid=int(pid)):
                    self._shells.close(record.time, pid)
                case Boot():
                    self._shells.close(record.time - 1)
        for session in waiting:
            self._sign_in(session)
        self._jobs.close()
        self._histories.close(end)

    def _sign_in(self, session: Session) -> None:
        process, inherited = add_session(self._graph, session)
        sign_in = session.sign_in
        peer = sign_in.peer.ip if sign_in.peer else sign_in.peer_name
        self._shells.open(Shell(process, inherited, sign_in.time, session.until, session.terminals, peer=peer))

    def _switch(self, switch: UserSwitch) -> None:
        graph, at = self._graph, switch.time
        behind = self._shells.behind(switch.user, at, switch.terminal)
        inherited = behind[0].inherited if behind else Facts(user=switch.user)
        at = max(at, behind[0].since) if behind else at
        own = Facts(comm=switch.program, cwd=switch.cwd, argv=_argv_of(switch))
        if seen := self._recorded_switch(switch):
            process, at = known(seen), max(at, seen.first_seen)
            if not seen.facts.argv:
                graph.describe(process, at, replace(own, exe=seen.facts.exe))
            if seen.facts.session is not None:
                inherited = replace(inherited, session=seen.facts.session, login_uid=seen.facts.login_uid)
        elif commanded := self._commanded(switch.program, switch.pid, at, SLACK):  # as in `sudo su -`
            process, at = commanded, at + _SETTLED
        else:
            facts = replace(inherited.overlaid(own), pid=switch.pid, started=at)
            process = graph.process((switch.program, switch.pid, switch.command), at, facts)
        if not (seen.facts.parent if seen else commanded):
            self._explain(process, at, switch, behind)
        if not (seen and self._has_outcome(seen, switch)):
            self._add_outcome(process, at, switch)
        if switch.refusal or switch.command == _LISTING:
            return
        inherited = replace(inherited, user=switch.account, uid=0 if switch.account == b"root" else None)
        shell = Shell(process, inherited, at, pid=switch.pid, peer=behind[0].peer if behind else None)
        shell.terminals = [switch.terminal] if switch.terminal else []
        if switch.command:
            shell.interactive = _starts_shell(switch.command)
            shell.until = (behind[0].until if behind else TIME_MAX) if shell.interactive else at + _COMMAND
            self._histories.note_switch(switch, behind[0] if behind else None)
            if not (seen and self._recorded.having(Key.PARENT, [seen.id])):
                command = LoggedCommand(graph, at, replace(inherited, cwd=switch.cwd), Basis(switch.origin))
                shell.process = next(iter(command.add(process, plain_command(switch.command))), process)
                shell.since = at + _SETTLED
                self._commands.append((_program(switch.command), at, shell.process))
        self._shells.open(shell)

    def _explain(self, process: Object, at: int, switch: UserSwitch, behind: tuple[Shell, str] | None) -> None:
        """Gives a switch its parent, or notes it for the join with requests."""
        if behind:
            self._graph.flow("fork", behind[0].process, process, at, Basis(switch.origin, behind[1], True))
            if (act := self.web_acts.get(behind[0].process)) and not act.cwd:
                act.cwd = switch.cwd  # su logs no folder, but what ran under it does
        elif switch.user in WEB_ACCOUNTS:
            self.web_acts[process] = Act(process, at, switch.command or b"", switch.cwd, direct=False)

    def _add_outcome(self, process: Object, at: int, switch: UserSwitch) -> None:
        account = decode_escaped(switch.account)
        self._graph.describe(process, at, Facts(account=switch.account))
        if switch.refusal:
            self._graph.flow("login_failed", process, process, at, Basis(switch.origin, f"{account}, {switch.refusal}"))
        elif switch.command != _LISTING:
            change = f"{decode_escaped(switch.user or b'?')} -> {account}"
            self._graph.flow("setuid", process, process, at, Basis(switch.origin, change))

    def _has_outcome(self, seen: Node, switch: UserSwitch) -> bool:
        ops = ("login_failed",) if switch.refusal else ("setuid", "login", "fork", "exec")
        return any(edge.op in ops for edge in self._recorded.edges(Direction.FORWARD, Window(seen.id)))

    def _recorded_switch(self, switch: UserSwitch) -> Node | None:
        first, last = switch.time - _PROMPT, switch.time + SLACK
        if switch.pid is not None:
            return next(reversed(self._recorded.images(switch.pid, switch.program, first, last)), None)
        if not self._recorded.covers(first, last):
            return None
        started = self._recorded.started(switch.program, first, last)
        ids = {node.id for node in started}
        fitting = [n for n in started if n.id not in self._matched and n.facts.parent not in ids and _fits(n, switch)]
        seen = min(fitting, key=lambda node: abs(node.first_seen - switch.time), default=None)
        if seen:
            self._matched.add(seen.id)
        return seen

    def _change(self, change: AccountChange) -> None:
        graph, at = self._graph, change.time
        images = self._recorded.images(change.pid, change.program, at - 10 * _PROMPT, at + SLACK)
        seen = images[-1] if images else None
        process = known(seen) if seen else self._changer(change)
        at = max(at, seen.first_seen) if seen else at
        outflows = self._recorded.edges(Direction.FORWARD, Window(seen.id)) if seen else []
        changed = {edge.target for edge in outflows if edge.op in ("write", "rename", "create")}
        for path in change.paths:
            is_crontab = change.program == b"crontab"
            file = graph.file([folder + basename(path) for folder in self._crontabs] if is_crontab else [path], at)
            if getattr(file, "id", None) not in changed:
                graph.flow("write", process, file, at, Basis(change.origin, change.summary, True))
            if is_crontab:
                self._jobs.note_edit(basename(path), file)

    def _commanded(self, program: bytes, pid: int | None, at: int, within: int) -> Object | None:
        """Returns the process of a logged command that has just started this program, and gives it its pid."""
        for command in reversed(self._commands):
            if command[0] == program and at - command[1] < within:
                self._commands.remove(command)
                self._graph.describe(command[2], at, Facts(pid=pid))
                return command[2]
        return None

    def _changer(self, change: AccountChange) -> Object:
        """Returns the process that made a change, which a logged command may already stand for."""
        key, at = (change.program, change.pid, change.time // _PROMPT), change.time
        if key in self._changers:
            return self._changers[key]
        if commanded := self._commanded(change.program, change.pid, at, _PROMPT):
            return self._changers.setdefault(key, commanded)
        own_password = change.program == b"passwd" and change.subject and not self._shells.behind(b"root", at)
        user = change.user or (change.subject if own_password else b"root")
        behind = self._shells.behind(user, at, change.terminal)
        facts = replace(behind[0].inherited if behind else Facts(), pid=change.pid, comm=change.program, started=at)
        if change.subject:  # the log does not have the options
            facts.argv, facts.truncated = [change.program, change.subject], True
        process = self._changers[key] = self._graph.process(key, at, facts)
        if behind:
            basis = Basis(change.origin, behind[1], True)
            self._graph.flow("fork", behind[0].process, process, max(at, behind[0].since), basis)
        elif user in WEB_ACCOUNTS:
            self.web_acts[process] = Act(process, at, change.program, None, direct=False)
        return process


def _argv_of(switch: UserSwitch) -> list[bytes]:
    if not switch.command or switch.command == _LISTING:
        return [switch.program, b"-l" if switch.command else switch.account]
    return [switch.program, *([] if switch.account == b"root" else [b"-u", switch.account]), *switch.command.split()]


def _program(command: bytes) -> bytes:
    return basename(command.partition(b" ")[0])


def _starts_shell(command: bytes) -> bool:
    options = command.split()[1:]
    return runs(Facts(comm=_program(command)), Program.SHELL) and all(it in (b"-i", b"-l", b"-p") for it in options)


def _fits(node: Node, switch: UserSwitch) -> bool:
    """Returns whether a recorded sudo or su may be the one that wrote a line with no pid."""
    command, argv, waited = switch.command, node.facts.argv, switch.time - node.first_seen
    if not argv:
        return waited <= SLACK
    if not command or _starts_shell(command) or command == _LISTING:  # the line does not repeat the arguments
        return waited <= _COMMAND and (not command or len(argv) <= 4)
    last_argument = command.split()[1:][-1:]
    return _program(command) in map(basename, argv) and all(it.strip(b"'") in b" ".join(argv) for it in last_argument)


def _without_copies(records: Iterable[Record]) -> Iterator[Record]:
    """Leaves out the lines that a second log, such as the journal beside auth.log, repeats."""
    recent: dict[str, tuple[int, Counter[str]]] = {}
    for record in records:
        while recent and record.time - next(iter(recent.values()))[0] > SLACK:
            del recent[next(iter(recent))]
        # The journal knows the pid of a program that syslog gives none.
        said = replace(record, pid=None) if isinstance(record, UserSwitch) and record.command else record
        _, by_file = recent.setdefault(repr(astuple(said)[3:]), (record.time, Counter()))
        most = max(by_file.values(), default=0)
        by_file[record.file] += 1
        if by_file[record.file] > most or isinstance(record, TypedCommand):
            yield record


def _merged_switches(records: Iterable[Record]) -> Iterator[Record]:
    """Makes one record of the lines in which su reports one switch, or sudo one long command."""
    held: deque[Record] = deque()
    switches: dict[object, UserSwitch] = {}
    for record in records:
        while held and record.time - held[0].time > SLACK:
            yield held.popleft()
        if isinstance(record, UserSwitch) and record.continues:
            begun = (it for it in reversed(held) if isinstance(it, UserSwitch) and it.user == record.user)
            if (first := next(begun, None)) and first.command and record.command:
                first.command += b" " + record.command
            continue
        if isinstance(record, UserSwitch) and not record.command:
            first = switches.get(key := (record.pid, record.account, record.refusal))
            if first and record.time - first.time <= SLACK:
                # PAM's line names the user who signed in, who need not be the one that ran su.
                first.user = (first.user or record.user) if record.terminal is None else record.user
                first.terminal = record.terminal if first.terminal is None else first.terminal
                continue
            switches[key] = record
        held.append(record)
    yield from held


def _without_exits(records: Iterable[Record]) -> Iterator[Record]:
    """Leaves out the line with which sudo may report a command's end. A command's own arguments can look like one."""
    begun: dict[tuple[bytes | None, bytes], None] = {}
    for record in records:
        if isinstance(record, UserSwitch) and record.command:
            command = _EXIT.sub(b"", record.command)
            if command != record.command and (record.user, command) in begun:
                continue
            begun[record.user, record.command] = None
            if len(begun) > _MOST_RUNNING:
                del begun[next(iter(begun))]
        yield record
