"""Guesses who started a process when its `ppid` does not say.

Most logs have no forks. A subshell or a daemon's child then leaves no record and is only a `ppid`, and a process whose
parent has ended names its reaper.
"""

from collections.abc import Container
from typing import NamedTuple

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.calls import Action, Actor, Call
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.state import Process
from backtrail_ingest.logs.reconstruct.stated_files import is_installed
from backtrail_ingest.stream.events import Object

_REAPERS = (b"systemd", b"init", b"tini", b"dumb-init", b"containerd-shim", b"conmon", b"docker-init", b"upstart")
_PID_GAP_IN_SESSION = 32
_PID_GAP = 8
_MAX_ORPHAN_DELAY = 2 * SECOND
_MAX_PAUSE = 5 * SECOND
_LONGEST_SWITCH = 12 * 3600 * SECOND  # in case the end of its session was lost
_MAX_GENERATIONS = 4
_MAX_EXPECTED = 10_000


class Guess(NamedTuple):
    process: Process
    node: Object  # the image that it was then
    basis: str
    from_command: bool = False


class _Session(NamedTuple):
    leader: Process
    has_login_record: bool
    opened: int  # what ran in it before then was PAM's own work


class Ancestry:
    def __init__(self, coverage: LogCoverage) -> None:
        self.table: dict[int, Process] = {}  # the live processes, by pid
        self._coverage = coverage
        self._sessions: dict[int, _Session] = {}
        self._expected: dict[int, Guess] = {}  # by the pid of an orphan or a subshell
        self._switches: dict[bytes, list[tuple[Process, Call]]] = {}  # the open sessions of su and sudo, by terminal
        self._strays: dict[bytes, Process] = {}  # the last start of each program that is not installed

    def is_reaper(self, pid: int) -> bool:
        process = self.table.get(pid)
        return pid == 1 or bool(process and (process.exe or b"").rpartition(b"/")[2].startswith(_REAPERS))

    def begin_session(self, process: Process, call: Call) -> None:
        if (number := call.actor.session) is not None:
            known = self._sessions.get(number)
            leader = known.leader if known and call.action is not Action.LOGIN else process
            self._sessions[number] = _Session(
                leader, call.action is Action.LOGIN or bool(known and known.has_login_record), call.time
            )

    def has_set_login(self, process: Process) -> bool:
        """Returns whether the kernel logged the process setting its login user, who is then the one that it checks."""
        session = self._sessions.get(-1 if process.session is None else process.session)
        return session is not None and session.leader is process and session.has_login_record

    def leader(self, actor: Actor) -> Guess | None:
        """Returns the process that logged the actor's session in, from which all of a session descends."""
        session = self._sessions.get(-1 if actor.session is None else actor.session)
        if session is None or session.leader.pid == actor.pid:
            return None
        return Guess(session.leader, session.leader.node, "it is of the same login session")

    def open_terminal(self, process: Process, call: Call) -> None:
        """Notes that su or sudo has taken over a terminal, on which what follows is its doing."""
        if call.terminal and len(self._switches) < _MAX_EXPECTED:
            earlier = self._switches.get(call.terminal, [])[-_MAX_GENERATIONS:]
            self._switches[call.terminal] = [*earlier, (process, call)]

    def close_terminal(self, process: Process, call: Call) -> None:
        if switches := self._switches.get(call.terminal or b""):
            switches[:] = [it for it in switches if it[0] is not process]

    def of_parentless(self, call: Call) -> Guess | None:
        """Returns the process behind a record that names no parent: su on its terminal, or else its session's login."""
        for process, opened in reversed(self._switches.get(call.terminal or b"", ())):
            is_own = process.pid == call.actor.pid
            if not is_own and opened.actor.session == call.actor.session and call.time - opened.time < _LONGEST_SWITCH:
                return Guess(process, process.node, "it is on the terminal that this had taken over")
        return self.leader(call.actor)

    def expect(self, start: Call, shell: Process) -> None:
        """Notes that an exec ahead is a command of this shell's, though its `ppid` is a subshell's or a reaper's."""
        if len(self._expected) > _MAX_EXPECTED:
            self._expected.clear()
        pid, ppid = start.actor.pid, start.actor.ppid or 0
        guess = Guess(shell, shell.node, "its command is in that command line", from_command=True)
        self._expected[ppid if shell.pid < ppid < pid else pid] = guess

    def before_adoption(self, call: Call) -> Guess | None:
        """Returns the process that started the caller, if the caller is an orphan."""
        actor = call.actor
        if expected := self._expected.pop(actor.pid, None):
            return expected
        if actor.ppid != 1 or call.forked or call.action is not Action.EXEC:
            return None
        near = self._nearest(actor.pid, call, None)
        if actor.session is not None:  # init is in no session, so it cannot be the true parent
            return near or self.leader(actor)
        is_likely = near and actor.uid and near.process.ppid != 1 and call.time - near.process.last < _MAX_ORPHAN_DELAY
        return near if is_likely else None

    def of_unlogged_parent(self, pid: int, child: Call) -> Guess | None:
        """Returns the process that forked a parent that has no record."""
        if pid == 1:
            return None
        if child.parent and child.parent.actor.ppid:
            return None  # the log says
        exe = child.parent.actor.exe if child.parent else None
        guess = self._expected.pop(pid, None) or self._original(pid, child) or self._nearest(pid, child, exe)
        return guess or self.leader(child.actor)

    def note_stray(self, process: Process) -> None:
        """Notes the start of a program that the system did not come with."""
        if process.exe:
            if len(self._strays) > _MAX_EXPECTED:
                self._strays.clear()
            self._strays[process.exe] = process

    def _original(self, pid: int, child: Call) -> Guess | None:
        """Returns the process of which the child is still a copy, as it is while it tries each folder of its path."""
        actor = child.actor
        process = self._strays.get(actor.exe or b"") if child.action is not Action.EXEC else None
        if not process or process.pid in (pid, actor.pid) or process.ended or process.exe != actor.exe:
            return None
        is_alike = process.started_as and _is_alike(process.started_as, actor)
        return (
            Guess(process, process.node, "it is a copy of that program, and no fork was logged") if is_alike else None
        )

    def _nearest(self, pid: int, child: Call, exe: bytes | None) -> Guess | None:
        """Returns the likeliest parent of a pid. Pids rise, so that parent or a child of it has one just below."""
        actor = child.actor
        if self._coverage.logs(Action.FORK, actor):
            return None
        session = self._sessions.get(-1 if actor.session is None else actor.session)
        for below in range(pid - 1, pid - (_PID_GAP if actor.session is None else _PID_GAP_IN_SESSION), -1):
            process = self.table.get(below)
            if process and process.started_as and _is_alike(process.started_as, actor):
                launcher = None if session and process.born < session.opened else self._launcher(process, exe)
                if launcher and (exe or _continues(process, child, self._strays)):
                    return Guess(launcher, launcher.node, "their pids are close, and no fork was logged")
                break
        return None

    def _launcher(self, process: Process, exe: bytes | None) -> Process | None:
        """Returns the process, or its nearest ancestor, that may start others and runs `exe` if that is known."""
        for _ in range(_MAX_GENERATIONS):
            if process.exe == exe if exe else process.may_launch:
                return process
            parent = self.table.get(process.ppid or 0)
            parent = (parent.forked_by or parent) if parent else None
            # Outside a session, a parent that the log does not show is a server, whose workers are not kin.
            if not parent or self.is_reaper(parent.pid) or (parent.preexisting and process.session is None):
                return None
            process = parent
        return None

    def forget_evicted(self) -> None:
        self._sessions = {n: it for n, it in self._sessions.items() if self.table.get(it.leader.pid) is it.leader}


def _continues(earlier: Process, child: Call, strays: Container[bytes | None]) -> bool:
    """Returns whether more than their pids ties a child to an earlier process.

    On a quiet host, any daemon's next fork has the next pid. Most daemons are root's, and have no session.
    """
    is_recent = child.time - earlier.last < _MAX_PAUSE
    # An implant may fork at once, and run a command far later.
    is_implant = earlier.may_launch and (earlier.exe in strays or not is_installed(earlier.exe))
    same_folder = child.cwd is not None and child.cwd == earlier.cwd
    if child.actor.session is not None:
        return True
    if child.actor.uid:
        return is_recent or is_implant or same_folder
    return same_folder and (is_recent or is_implant or child.cwd not in (b"/", b"/root"))


def _is_alike(earlier: Actor, actor: Actor) -> bool:
    """Returns whether a process may have passed its session and its user on to the actor."""
    same_user = (earlier.uid, earlier.user) == (actor.uid, actor.user) or (
        actor.session is not None and not earlier.euid
    )
    return same_user and (earlier.session, earlier.container) == (actor.session, actor.container)
