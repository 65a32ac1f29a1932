"""Keeps the table of processes, and reports their forks, execs and exits."""

from copy import copy
from itertools import islice
from operator import attrgetter

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.calls import Action, Actor, Call
from backtrail_ingest.logs.reconstruct.ancestry import Ancestry, Guess
from backtrail_ingest.logs.reconstruct.command_lines import CommandLines
from backtrail_ingest.logs.reconstruct.foreign_forks import ForeignForks
from backtrail_ingest.logs.reconstruct.images import Images, whole_path
from backtrail_ingest.logs.reconstruct.inferred_flows import InferredFlows
from backtrail_ingest.logs.reconstruct.lookahead import Lookahead
from backtrail_ingest.logs.reconstruct.pids import Pids, began_during, is_repeated_exec, missed_exec
from backtrail_ingest.logs.reconstruct.state import Fork, Process
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object

_CALLS_BEFORE_EXEC = 100
_MAX_PROCESSES = 30_000


class Processes:
    def __init__(
        self,
        reducer: Reducer,
        lookahead: Lookahead,
        images: Images,
        inferred: InferredFlows,
        ancestry: Ancestry,
        commands: CommandLines,
    ) -> None:
        self._flow, self._describe = reducer.flow, reducer.batcher.describe
        self._coverage, self._images, self._inferred = lookahead.coverage, images, inferred
        self._lookahead, self._ancestry, self._commands = lookahead, ancestry, commands
        self._table = ancestry.table
        self._forks: dict[int, Fork] = {}  # by the pid that they returned
        self._foreign_forks = ForeignForks(lookahead, self._table)
        self._pids = Pids(self._coverage, ancestry)

    def caller(self, call: Call) -> Process:
        """Returns the process that made a call other than exec."""
        actor = call.actor
        process = self._table.get(actor.pid)
        if process is None or process.actor is not actor or process.ended or call.forked or actor.pid in self._forks:
            process = self._known_caller(call) or self._first_sighting(call)
            self._update(process, call)
        elif (call.cwd and not process.cwd) or (call.argv and not process.argv):
            self._complete(process, call, call.time)
        if call.cwd:
            process.cwd = call.cwd
        process.pid_wraps = self._pids.wraps
        return process

    def _known_caller(self, call: Call) -> Process | None:
        """Returns the calling process if the log has already shown it or its fork."""
        actor = call.actor
        process, fork = self._table.get(actor.pid), self._forks.get(actor.pid)
        if fork and self._pids.is_child_of(fork, process, call):
            del self._forks[actor.pid]
            return self._start_child(fork, actor.pid, call)
        if process is not None and self._pids.is_same(process, call):
            return process
        return self._foreign_child(call) if actor.pid not in self._coverage.forks_ahead else None

    def _foreign_child(self, call: Call) -> Process | None:
        """Returns the caller as a new child, if its parent's fork gives it another pid, as it does in a container."""
        parent, fork = self._table.get(call.actor.ppid or 0), self._foreign_forks.take(call)
        if not fork and parent and self._coverage.logs(Action.FORK, parent.actor):
            ahead = self._foreign_forks.claim_ahead(parent, call)
            fork = Fork(parent, call.time - 1, ahead.thread, ahead.origin) if ahead else None
        if not fork:
            return None
        child = self._start_child(fork, call.actor.pid, call)
        child.in_namespace = (parent or child).in_namespace = True
        return child

    def _first_sighting(self, call: Call) -> Process:
        """Returns a new process for a pid whose first record is not an exec."""
        actor = call.actor
        fork = self._coverage.forks_ahead.get(actor.pid)
        announced = fork is not None and fork.actor.pid == actor.ppid
        if actor.ppid and (announced or call.forked):
            parent = self._parent(call, actor.ppid, call.time)
            child = self._start_child(Fork(parent, call.time, fork.thread if fork else 0, call.origin), actor.pid, call)
            child.awaits_fork = announced
            return child
        process = self._register(self._images.preexisting(actor, call.time))
        if actor.ppid is None and not process.linked and (guess := self._ancestry.of_parentless(call)):
            process.inbound = guess.process.inbound
            self._link_guessed(guess, process.node, call.time, call)
        return process

    def _link_guessed(self, guess: Guess, child: Object, at: int, call: Call) -> None:
        self._flow(
            "fork",
            guess.node,
            child,
            at,
            at,
            inferred=True,
            detail=guess.basis,
            origin=call.origin,
            from_command=guess.from_command,
        )

    def _complete(self, process: Process, call: Call, at: int) -> None:
        argv = process.argv
        self._images.complete(process, call, at)
        # A fork that has yet to run a program of its own has its parent's command line.
        parent = self._table.get(call.actor.ppid or 0)
        if process.argv is not argv and not (parent and parent.argv == process.argv):
            self._commands.read_late(process, call, at)

    def _update(self, process: Process, call: Call) -> None:
        actor = call.actor
        if missed_exec(process, call):
            self._replace_image(process, call, inferred=True)
        elif actor != process.actor or actor.key or (call.cwd and not process.cwd) or (call.argv and not process.argv):
            self._complete(process, call, call.time)
        if actor.ppid is not None:
            if not process.linked:
                self._link_late(process, call, actor.ppid)
            process.ppid = actor.ppid
        process.actor, process.has_record = actor, True
        if call.action is Action.LOGIN:
            self._ancestry.begin_session(process, call)

    def _link_late(self, process: Process, call: Call, ppid: int) -> None:
        """Ties a process to its parent when the log does not say when it was forked."""
        process.linked = True
        if ppid in (0, process.pid):
            return
        if guess := self._ancestry.before_adoption(call):
            process.folder_scope = guess.process.folder_scope or guess.process.pid
            self._link_guessed(guess, process.previous or process.node, process.born, call)
            return
        parent, at = self._parent(call, ppid, process.born), process.born
        is_recent = self._pids.is_recent(process.pid) and parent.exe == process.exe
        if parent.preexisting and not is_recent and self._coverage.logs(Action.FORK, call.actor):
            at = min(parent.born, at)  # it is older than the log, so nothing that its parent did there led to it
        elif parent.exe == process.exe and not process.fds:
            process.fds = dict(parent.fds)
        source = (parent.previous if parent.born > at else None) or parent.node
        self._flow("fork", source, process.previous or process.node, at, at, inferred=True, origin=call.origin)
        parent.children += 1

    def _parent(self, call: Call, pid: int, at: int) -> Process:
        """Returns the caller's parent, and creates a node for it if the log has not shown it."""
        parent, fork, session = self._table.get(pid), self._forks.get(pid), call.actor.session
        if fork and (parent is None or parent.ended) and fork.parent.session == session:
            parent = self._start_child(self._forks.pop(pid), pid, call)
        if parent is None or (self._pids.is_stale(parent, session, at) and not call.forked):
            parent = self._register(self._images.preexisting(call.parent.actor if call.parent else Actor(pid), at))
            self._describe(parent.node, at, Facts())
            if not parent.linked and (guess := self._ancestry.of_unlogged_parent(pid, call)):
                parent.folder_scope, parent.inbound = (
                    guess.process.folder_scope or guess.process.pid,
                    guess.process.inbound,
                )
                parent.forked_by = guess.process
                self._link_guessed(guess, parent.node, at, call)
        if call.parent and not parent.has_record:
            self._complete(parent, call.parent, at)
            if call.parent.actor.ppid and not parent.linked:
                self._link_late(parent, call.parent, call.parent.actor.ppid)
        parent.pid_wraps, parent.last = self._pids.wraps, max(parent.last, at)
        return parent

    def _register(self, process: Process) -> Process:
        if old := self._table.pop(process.pid, None):
            self._retire(old)
        if len(self._table) >= _MAX_PROCESSES:
            self._forget_idle()
        self._table[process.pid] = process
        process.pid_wraps = self._pids.wraps
        return process

    def _child_of(self, parent: Process, pid: int, node: Object, at: int) -> Process:
        self._pids.count_birth(pid)
        child = Process(pid, node, at, at, parent.actor, parent.pid, parent.exe, parent.argv, parent.cwd)
        child.session, child.container, child.fds = parent.session, parent.container, dict(parent.fds)
        child.linked, child.inbound, child.outbound = True, parent.inbound, parent.outbound
        child.folder_scope, child.in_namespace = parent.folder_scope or parent.pid, parent.in_namespace
        child.pairs = {fd: (other, -1) for fd, (other, _) in parent.pairs.items()}
        parent.children += 1
        return self._register(child)

    def _start_child(self, fork: Fork, pid: int, call: Call) -> Process:
        parent, at = fork.parent, fork.time
        child = self._child_of(parent, pid, self._images.forked(pid, parent.exe, parent.pid, at), at)
        self._images.describe_copy(child)
        self._flow("fork", parent.node, child.node, at, at, thread=fork.thread, origin=fork.origin)
        if child.fds:
            # A copy that goes on to run another program does not serve its parent's client.
            ahead = islice(self._lookahead.calls_of(pid, at), _CALLS_BEFORE_EXEC)
            served = (
                None if parent.accepted is None or any(it.action is Action.EXEC for it in ahead) else parent.accepted
            )
            self._inferred.inherit(child, [] if served is None else [served], call)
        return child

    def fork(self, parent: Process, call: Call) -> None:
        pid = call.target or 0
        if self._coverage.forks_ahead.get(pid) is call:
            del self._coverage.forks_ahead[pid]
        if self._foreign_forks.was_claimed(call):
            return
        self._forks.pop(pid, None)
        holder = self._table.get(pid)
        if holder and holder.ppid in (parent.pid, 1) and (holder.awaits_fork or began_during(holder, call)):
            holder.awaits_fork = False
        elif call.maybe_thread or parent.in_namespace or pid <= parent.pid or (holder and not holder.ended):
            # The result may be a thread id or a pid of another namespace, so wait until the child has a record.
            then = copy(parent)
            then.fds, then.pairs = dict(parent.fds), dict(parent.pairs)
            parent.children += 1
            if len(self._forks) >= _MAX_PROCESSES // 10:
                self._forks = {p: fork for p, fork in self._forks.items() if call.time - fork.time < SECOND // 10}
            self._forks[pid] = Fork(then, call.time, call.thread, call.origin)
            if (parent.in_namespace or pid <= parent.pid) and not call.maybe_thread:
                self._foreign_forks.add(parent.pid, self._forks[pid])
        else:
            self._start_child(Fork(parent, call.time, call.thread, call.origin), pid, call)

    def execute(self, call: Call) -> Process:
        """Reports an exec, and returns the process that made it."""
        process = self._known_caller(call)
        if process is None:
            process = self._spawn(call)
        elif is_repeated_exec(process, call):
            self._update(process, call)
        else:
            if not process.linked and call.actor.ppid is not None:
                self._link_late(process, call, call.actor.ppid)
            self._replace_image(process, call, inferred=False)
        process.pid_wraps = self._pids.wraps
        return process

    def _spawn(self, call: Call) -> Process:
        """Returns a new process for a pid whose first record is an exec. Its time before the exec gets no node."""
        actor, at = call.actor, call.time
        node = self._images.executed(actor.pid, whole_path(actor.exe, call.cwd), actor.ppid, at)
        if not actor.ppid or actor.ppid == actor.pid:
            process = self._register(Process(actor.pid, node, at, at, actor))
            self._begin_image(process, call, [])
            return process
        if guess := self._ancestry.before_adoption(call):
            process = self._child_of(guess.process, actor.pid, node, at)
            self._link_guessed(guess, node, at, call)
            self._begin_image(process, call, [])
            return process
        parent, fork = self._parent(call, actor.ppid, at), self._coverage.forks_ahead.get(actor.pid)
        process = self._child_of(parent, actor.pid, node, at)
        process.awaits_fork = fork is not None and fork.actor.pid == parent.pid
        thread, logged = fork.thread if fork else 0, process.awaits_fork or call.forked
        self._flow("fork", parent.node, node, at, at, thread=thread, inferred=not logged, origin=call.origin)
        self._begin_image(process, call, [])
        return process

    def _replace_image(self, process: Process, call: Call, *, inferred: bool) -> None:
        actor, at = call.actor, call.time
        kept = self._inferred.end_image(process, at) if process.holds else []
        old, exe = process.node, whole_path(actor.exe, call.cwd or process.cwd)
        process.previous, process.node = old, self._images.executed(process.pid, exe, process.ppid, at)
        process.born, process.preexisting, process.children = at, False, 0
        self._flow("exec", old, process.node, at, at, inferred=inferred, origin=call.origin)
        self._begin_image(process, call, kept)

    def _begin_image(self, process: Process, call: Call, kept: list[int]) -> None:
        actor = process.actor = process.started_as = call.actor
        process.cwd, process.argv, process.has_record = call.cwd or process.cwd, call.argv, True
        process.exe, process.container = whole_path(actor.exe, process.cwd), actor.container or process.container
        process.session = process.session if actor.session is None else actor.session
        process.ppid = process.ppid if actor.ppid is None else actor.ppid
        self._images.describe_new(process, call)
        self._images.load(process, call)
        if process.fds:
            process.pairs = {}
            process.fds = {fd: held for fd, held in process.fds.items() if not held.close_on_exec}
            self._inferred.inherit(process, kept, call)
        self._commands.read(process, call)

    def exit(self, process: Process, call: Call) -> None:
        if call.maybe_thread:
            process.maybe_ended = call.time
        elif not process.ended:
            process.ended = call.time
            code = None if call.detail else call.target
            self._describe(process.node, call.time, Facts(ended=call.time, exit_code=code))
            self._inferred.report_all(process)
            process.holds, process.fds = {}, {}

    def signal_or_trace(self, process: Process, call: Call) -> None:
        """Reports a signal or ptrace. An unknown pid among the arguments gets no node: it may be a thread id."""
        target = self._table.get(call.subject.pid if call.subject else call.target or 0)
        if call.subject and target is None:
            target = self._register(self._images.preexisting(call.subject, call.time))
            self._images.complete(target, Call(Action.SEEN, call.time, call.subject), call.time)
        if target and target is not process and not target.ended:
            op = "signal" if call.action is Action.SIGNAL else "ptrace"
            self._flow(op, process.node, target.node, call.time, call.time, detail=call.detail, origin=call.origin)

    def settle(self) -> None:
        for process in self._table.values():
            self._inferred.report_all(process)

    def close(self) -> None:
        for process in self._table.values():
            self._retire(process)

    def _retire(self, process: Process) -> None:
        if process.holds:
            self._inferred.report_all(process)
        if process.maybe_ended == process.last and not process.preexisting:
            self._describe(process.node, process.last, Facts(ended=process.last))

    def _forget_idle(self) -> None:
        """Evicts half of the table: ended processes first, then those that neither have children nor may start any."""
        idle = sorted(self._table.values(), key=attrgetter("last"))[: -_MAX_PROCESSES // 10]
        idle.sort(key=lambda it: 0 if it.ended else 3 if it.children else 1 + it.may_launch)
        for process in idle[: _MAX_PROCESSES // 2]:
            self._retire(self._table.pop(process.pid))
        self._ancestry.forget_evicted()
