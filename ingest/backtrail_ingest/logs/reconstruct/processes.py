"""Decides which process each record is of, and whose child that is.

A pid is no identity: it is reused, a fork inside a container returns another namespace's, and an orphan's parent
changes. So a pid names the process in the table only for as long as the records agree with what is known of it.
"""

from copy import copy

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.calls import Action, Actor, Call
from backtrail_ingest.logs.reconstruct.images import Images, whole_path
from backtrail_ingest.logs.reconstruct.inferred_flows import Holds
from backtrail_ingest.logs.reconstruct.log_coverage import Survey
from backtrail_ingest.logs.reconstruct.state import Fork, Process
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object

_REAPERS = (b"systemd", b"init", b"tini", b"dumb-init", b"containerd-shim", b"conmon", b"docker-init", b"upstart")
_LAST_WORDS = SECOND  # other threads' calls return after one has called exit
_LONG_SILENCE = 60 * SECOND
_PID_ROUND = 10_000  # a new pid this far below the one before means that pids have started over
_RECENT_PIDS = 50
_MOST_PROCESSES = 50_000


class Processes:
    def __init__(self, reducer: Reducer, survey: Survey, images: Images, holds: Holds) -> None:
        self._flow, self._describe = reducer.flow, reducer.batcher.describe
        self._survey, self._images, self._holds = survey, images, holds
        self._table: dict[int, Process] = {}
        self._forks: dict[int, Fork] = {}  # by the pid that they returned
        self._foreign_forks: dict[int, Fork] = {}  # by parent; their pids may be another namespace's
        self._leaders: dict[int, Process] = {}  # by session
        self._newest_pid = self._pid_round = 0

    def acting(self, call: Call) -> Process:
        """The process that made a call other than exec."""
        actor = call.actor
        process = self._table.get(actor.pid)
        if process is None or process.actor is not actor or process.ended or call.forked or actor.pid in self._forks:
            process = self._running(call) or self._meet(call)
            self._update(process, call)
        elif (call.cwd and not process.cwd) or (call.argv and not process.argv):
            self._images.complete(process, call, call.time)
        if call.cwd:
            process.cwd = call.cwd
        process.pid_round = self._pid_round
        return process

    def _running(self, call: Call) -> Process | None:
        """The process that the caller is, if the log has shown it or its fork."""
        actor = call.actor
        process, fork = self._table.get(actor.pid), self._forks.get(actor.pid)
        if fork and self._is_child_of(fork, process, call):
            del self._forks[actor.pid]
            return self._bear(fork, actor.pid, call)
        if process is not None and self._is_same(process, call):
            return process
        if actor.ppid and (fork := self._foreign_forks.pop(actor.ppid, None)) and call.time - fork.time < SECOND:
            return self._bear(fork, actor.pid, call)
        return None

    def _is_child_of(self, fork: Fork, holder: Process | None, call: Call) -> bool:
        actor, parent = call.actor, fork.parent
        is_old = call.time - fork.time > _LONG_SILENCE
        if actor.ppid == parent.pid:
            return not (is_old and actor.pid in self._survey.forks_ahead)
        if is_old or (holder and not holder.ended):
            return False
        alike = actor.session == parent.session and (call.action is Action.EXEC or actor.exe == parent.exe)
        return alike and (actor.ppid is None or self._is_reaper(actor.ppid))

    def _is_same(self, process: Process, call: Call) -> bool:
        actor, starts = call.actor, call.action is Action.EXEC
        if call.time <= process.born:
            return True
        if process.ended and (starts or call.time - process.ended > _LAST_WORDS):
            return False
        was_exit = process.maybe_ended == process.last and call.time - process.last > _LAST_WORDS
        if (call.forked and process.spoke) or (starts and was_exit):
            return False
        if None not in (actor.ppid, process.ppid) and actor.ppid != process.ppid:
            return self._is_orphan(process, call)
        if actor.ppid is None and call.incidental:
            return call.time - process.last < _LONG_SILENCE or _fits(process, call)
        came_round = process.pid_round != self._pid_round and 0 <= actor.pid - self._newest_pid < _PID_ROUND
        return not (starts and came_round and actor.ppid and not self._survey.logs(Action.FORK, actor))

    def _is_orphan(self, process: Process, call: Call) -> bool:
        actor = call.actor
        alike = call.action is Action.EXEC or None in (actor.exe, process.exe) or actor.exe == process.exe
        same_session = process.session in (None, actor.session) or call.action is Action.LOGIN
        recent = call.action is not Action.EXEC or call.time - process.last < _LONG_SILENCE
        return alike and same_session and recent and self._is_reaper(actor.ppid or 0)

    def _is_reaper(self, pid: int) -> bool:
        process = self._table.get(pid)
        return pid == 1 or bool(process and (process.exe or b"").rpartition(b"/")[2].startswith(_REAPERS))

    def _meet(self, call: Call) -> Process:
        """A process that first shows itself with a call other than exec."""
        actor = call.actor
        fork = self._survey.forks_ahead.get(actor.pid)
        announced = fork is not None and fork.actor.pid == actor.ppid
        if actor.ppid and (announced or call.forked):
            parent = self._parent(call, actor.ppid, call.time)
            child = self._bear(Fork(parent, call.time, fork.thread if fork else 0, call.origin), actor.pid, call)
            child.awaits_fork = announced
            return child
        return self._enter(self._images.met(actor, call.time))

    def _update(self, process: Process, call: Call) -> None:
        actor = call.actor
        if _runs_another(process, call):
            self._replace_image(process, call, inferred=True)
        elif actor != process.actor or (call.cwd and not process.cwd) or (call.argv and not process.argv):
            self._images.complete(process, call, call.time)
        if actor.ppid is not None:
            if not process.linked:
                self._link_late(process, call, actor.ppid)
            process.ppid = actor.ppid
        process.actor, process.spoke = actor, True
        if call.action is Action.LOGIN and actor.session is not None:
            self._leaders[actor.session] = process

    def _link_late(self, process: Process, call: Call, ppid: int) -> None:
        """Ties a process to its parent when the log does not say when it was forked."""
        process.linked = True
        if ppid in (0, process.pid):
            return
        parent, at = self._parent(call, ppid, process.born), process.born
        is_recent = (
            self._newest_pid and abs(process.pid - self._newest_pid) < _RECENT_PIDS and parent.exe == process.exe
        )
        if parent.preexisting and not is_recent and self._survey.logs(Action.FORK, call.actor):
            at = min(parent.born, at)  # it is older than the log, so nothing that its parent did there led to it
        elif parent.exe == process.exe and not process.fds:
            process.fds = dict(parent.fds)
        source = (parent.previous if parent.born > at else None) or parent.node
        self._flow("fork", source, process.previous or process.node, at, at, inferred=True, origin=call.origin)
        parent.children += 1

    def _parent(self, call: Call, pid: int, at: int) -> Process:
        parent, fork, session = self._table.get(pid), self._forks.get(pid), call.actor.session
        if fork and (parent is None or parent.ended) and fork.parent.session == session:
            parent = self._bear(self._forks.pop(pid), pid, call)
        if parent is None or (self._is_stale(parent, session, at) and not call.forked):
            parent = self._enter(self._images.met(call.parent.actor if call.parent else Actor(pid), at))
            self._describe(parent.node, at, Facts())
            # All of a session descends from the process that logged it in.
            leader = self._leaders.get(session or -1)
            if leader and leader.pid != call.actor.pid and pid != 1 and not parent.linked:
                self._flow("fork", leader.node, parent.node, at, at, inferred=True, origin=call.origin)
        if call.parent and not parent.spoke:
            self._images.complete(parent, call.parent, at)
            if call.parent.actor.ppid and not parent.linked:
                self._link_late(parent, call.parent, call.parent.actor.ppid)
        parent.pid_round, parent.last = self._pid_round, max(parent.last, at)
        return parent

    def _is_stale(self, parent: Process, session: int | None, at: int) -> bool:
        """Whether a child's ppid means a later holder of the pid, which has left no record."""
        if parent.ended:
            return at - parent.ended > _LAST_WORDS
        return parent.pid_round != self._pid_round and parent.session not in (None, session)

    def _enter(self, process: Process) -> Process:
        if old := self._table.pop(process.pid, None):
            self._retire(old)
        if len(self._table) >= _MOST_PROCESSES:
            self._forget_idle()
        self._table[process.pid] = process
        process.pid_round = self._pid_round
        return process

    def _count_birth(self, pid: int) -> None:
        if pid < self._newest_pid - _PID_ROUND:
            self._pid_round += 1
        self._newest_pid = pid

    def _child_of(self, parent: Process, pid: int, node: Object, at: int) -> Process:
        self._count_birth(pid)
        child = Process(pid, node, at, at, parent.actor, parent.pid, parent.exe, parent.argv, parent.cwd)
        child.session, child.container, child.fds = parent.session, parent.container, dict(parent.fds)
        child.linked, child.peer = True, parent.peer
        child.pairs = {fd: (other, -1) for fd, (other, _) in parent.pairs.items()}
        parent.children += 1
        return self._enter(child)

    def _bear(self, fork: Fork, pid: int, call: Call) -> Process:
        parent, at = fork.parent, fork.time
        child = self._child_of(parent, pid, self._images.forked(pid, parent.exe, parent.pid, at), at)
        self._images.describe_copy(child)
        self._flow("fork", parent.node, child.node, at, at, thread=fork.thread, origin=fork.origin)
        if child.fds:
            self._holds.inherit(child, [] if parent.accepted is None else [parent.accepted], call)
        return child

    def fork(self, parent: Process, call: Call) -> None:
        pid = call.target or 0
        if self._survey.forks_ahead.get(pid) is call:
            del self._survey.forks_ahead[pid]
        self._forks.pop(pid, None)
        holder = self._table.get(pid)
        if holder and holder.ppid in (parent.pid, 1) and (holder.awaits_fork or _began_during(holder, call)):
            holder.awaits_fork = False
        elif call.maybe_thread or pid <= parent.pid or (holder and not holder.ended):
            # The child is believed once it shows itself.
            then = copy(parent)
            then.fds, then.pairs = dict(parent.fds), dict(parent.pairs)
            parent.children += 1
            if len(self._forks) >= _MOST_PROCESSES // 10:
                self._forks = {p: fork for p, fork in self._forks.items() if call.time - fork.time < SECOND // 10}
                self._foreign_forks.clear()
            self._forks[pid] = Fork(then, call.time, call.thread, call.origin)
            if pid <= parent.pid and not call.maybe_thread:
                self._foreign_forks[parent.pid] = self._forks[pid]
        else:
            self._bear(Fork(parent, call.time, call.thread, call.origin), pid, call)

    def execute(self, call: Call) -> Process:
        process = self._running(call)
        if process is None:
            process = self._spawn(call)
        elif _is_retold(process, call):
            self._update(process, call)
        else:
            if not process.linked and call.actor.ppid is not None:
                self._link_late(process, call, call.actor.ppid)
            self._replace_image(process, call, inferred=False)
        process.pid_round = self._pid_round
        return process

    def _spawn(self, call: Call) -> Process:
        """A process that first shows itself with an exec gets one node, since its time as a copy left no trace."""
        actor, at = call.actor, call.time
        node = self._images.executed(actor.pid, whole_path(actor.exe, call.cwd), actor.ppid, at)
        if not actor.ppid or actor.ppid == actor.pid:
            process = self._enter(Process(actor.pid, node, at, at, actor))
            self._begin_image(process, call, [])
            return process
        parent, fork = self._parent(call, actor.ppid, at), self._survey.forks_ahead.get(actor.pid)
        process = self._child_of(parent, actor.pid, node, at)
        process.awaits_fork = fork is not None and fork.actor.pid == parent.pid
        thread, logged = fork.thread if fork else 0, process.awaits_fork or call.forked
        self._flow("fork", parent.node, node, at, at, thread=thread, inferred=not logged, origin=call.origin)
        self._begin_image(process, call, [])
        return process

    def _replace_image(self, process: Process, call: Call, *, inferred: bool) -> None:
        actor, at = call.actor, call.time
        kept = self._holds.end_image(process, at) if process.holds else []
        old, exe = process.node, whole_path(actor.exe, call.cwd or process.cwd)
        process.previous, process.node = old, self._images.executed(process.pid, exe, process.ppid, at)
        process.born, process.preexisting, process.children = at, False, 0
        self._flow("exec", old, process.node, at, at, inferred=inferred, origin=call.origin)
        self._begin_image(process, call, kept)

    def _begin_image(self, process: Process, call: Call, kept: list[int]) -> None:
        actor = process.actor = call.actor
        process.cwd, process.argv, process.spoke = call.cwd or process.cwd, call.argv, True
        process.exe, process.container = whole_path(actor.exe, process.cwd), actor.container or process.container
        process.session = process.session if actor.session is None else actor.session
        process.ppid = process.ppid if actor.ppid is None else actor.ppid
        self._images.describe_new(process, call)
        self._images.load(process, call)
        if process.fds:
            process.pairs = {}
            process.fds = {fd: held for fd, held in process.fds.items() if not held.close_on_exec}
            self._holds.inherit(process, kept, call)

    def exit(self, process: Process, call: Call) -> None:
        if call.maybe_thread:
            process.maybe_ended = call.time
        elif not process.ended:
            process.ended = call.time
            code = None if call.detail else call.target
            self._describe(process.node, call.time, Facts(ended=call.time, exit_code=code))
            self._holds.report_all(process)
            process.holds, process.fds = {}, {}

    def act_on(self, process: Process, call: Call) -> None:
        """A signal or ptrace. A pid among its arguments gets no node, since it may be a group's or a thread's."""
        target = self._table.get(call.subject.pid if call.subject else call.target or 0)
        if call.subject and target is None:
            target = self._enter(self._images.met(call.subject, call.time))
            self._images.complete(target, Call(Action.SEEN, call.time, call.subject), call.time)
        if target and target is not process and not target.ended:
            op = "signal" if call.action is Action.SIGNAL else "ptrace"
            self._flow(op, process.node, target.node, call.time, call.time, detail=call.detail, origin=call.origin)

    def settle(self) -> None:
        for process in self._table.values():
            self._holds.report_all(process)

    def close(self) -> None:
        for process in self._table.values():
            self._retire(process)

    def _retire(self, process: Process) -> None:
        if process.holds:
            self._holds.report_all(process)
        if process.maybe_ended == process.last and not process.preexisting:
            self._describe(process.node, process.last, Facts(ended=process.last))

    def _forget_idle(self) -> None:
        """Those that have ended go first, then those that are no parent."""
        by_worth = sorted(self._table.values(), key=lambda p: (not p.ended, p.children > 0 and not p.ended, p.last))
        for process in by_worth[: _MOST_PROCESSES // 2]:
            self._retire(self._table.pop(process.pid))
        self._leaders = {s: leader for s, leader in self._leaders.items() if self._table.get(leader.pid) is leader}


def _fits(process: Process, call: Call) -> bool:
    """Whether a record that names no parent, such as one of PAM's, agrees with what is known of the process."""
    remote = call.ends.remote if call.ends else None
    same_peer = remote is None or process.peer in (None, remote.ip)
    return same_peer and process.session in (None, call.actor.session) and not _runs_another(process, call)


def _began_during(process: Process, fork: Call) -> bool:
    return process.spoke and not process.ended and process.ppid != 1 and 0 < fork.entered <= process.born


def _is_retold(process: Process, call: Call) -> bool:
    """Whether a sensor tells again, or late, how a process began that is already known."""
    if call.time > process.born or not (process.preexisting or process.spoke):
        return False
    return call.time < process.born or not process.spoke or call.actor.exe == process.actor.exe


def _runs_another(process: Process, call: Call) -> bool:
    """Whether the record shows an exec that the log missed."""
    exe, known = call.actor.exe, process.exe
    if not exe or not known or exe == known or call.time <= process.born:
        return False
    return exe.rpartition(b"/")[2] != known.rpartition(b"/")[2]
