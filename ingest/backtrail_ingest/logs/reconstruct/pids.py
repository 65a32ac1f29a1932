"""Decides whether a record is of a process that is already known.

A pid does not identify a process: pids are reused, a fork inside a container returns a pid of another namespace, and
the parent of an orphan changes. So a pid names the process in the table only while the records agree with what is known
of that process.
"""

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.calls import Action, Call
from backtrail_ingest.logs.reconstruct.ancestry import Ancestry
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.state import Fork, Process

_EXIT_GRACE = SECOND  # other threads' calls return after one has called exit
_LONG_SILENCE = 60 * SECOND
_PID_WRAP = 10_000  # a new pid this far below the one before means that pids have wrapped around
_RECENT_PIDS = 50


class Pids:
    def __init__(self, coverage: LogCoverage, ancestry: Ancestry) -> None:
        self.wraps = 0  # how often pids have started over
        self._coverage, self._ancestry = coverage, ancestry
        self._newest_pid = 0

    def is_child_of(self, fork: Fork, holder: Process | None, call: Call) -> bool:
        """Returns whether the caller is the child of a pending fork. `holder` is the pid's previous process."""
        actor, parent = call.actor, fork.parent
        is_old = call.time - fork.time > _LONG_SILENCE
        if actor.ppid == parent.pid:
            return not (is_old and actor.pid in self._coverage.forks_ahead)
        if is_old or (holder and not holder.ended):
            return False
        alike = actor.session == parent.session and (call.action is Action.EXEC or actor.exe == parent.exe)
        return alike and (actor.ppid is None or self._ancestry.is_reaper(actor.ppid))

    def is_same(self, process: Process, call: Call) -> bool:
        """Returns whether a call was made by the known holder of its pid, and not by a later one."""
        actor, starts = call.actor, call.action is Action.EXEC
        if call.time <= process.born:
            return True
        if process.ended and (starts or call.time - process.ended > _EXIT_GRACE):
            return False
        was_exit = process.maybe_ended == process.last and call.time - process.last > _EXIT_GRACE
        if (call.forked and process.has_record) or (starts and was_exit):
            return False
        if None not in (actor.ppid, process.ppid) and actor.ppid != process.ppid:
            return self._is_orphan(process, call)
        if actor.ppid is None and call.incidental:
            return call.time - process.last < _LONG_SILENCE or _is_consistent(process, call)
        pid_reused = process.pid_wraps != self.wraps and 0 <= actor.pid - self._newest_pid < _PID_WRAP
        return not (starts and pid_reused and actor.ppid and not self._coverage.logs(Action.FORK, actor))

    def _is_orphan(self, process: Process, call: Call) -> bool:
        """Returns whether a changed ppid means that the process was adopted by a reaper."""
        actor = call.actor
        alike = call.action is Action.EXEC or None in (actor.exe, process.exe) or actor.exe == process.exe
        same_session = process.session in (None, actor.session) or call.action is Action.LOGIN
        recent = call.action is not Action.EXEC or call.time - process.last < _LONG_SILENCE
        return alike and same_session and recent and self._ancestry.is_reaper(actor.ppid or 0)

    def is_stale(self, parent: Process, session: int | None, at: int) -> bool:
        """Returns whether a child's ppid means a later holder of the pid, which has left no record."""
        if parent.ended:
            return at - parent.ended > _EXIT_GRACE
        return parent.pid_wraps != self.wraps and parent.session not in (None, session)

    def count_birth(self, pid: int) -> None:
        if pid < self._newest_pid - _PID_WRAP:
            self.wraps += 1
        self._newest_pid = pid

    def is_recent(self, pid: int) -> bool:
        """Returns whether a pid is close to the one that was handed out last."""
        return self._newest_pid > 0 and abs(pid - self._newest_pid) < _RECENT_PIDS


def _is_consistent(process: Process, call: Call) -> bool:
    """Returns whether a record that names no parent, such as PAM's, agrees with what is known of the process."""
    remote = call.ends.remote if call.ends else None
    known = process.inbound and process.inbound.remote
    same_peer = not remote or not known or known.ip == remote.ip
    return same_peer and process.session in (None, call.actor.session) and not missed_exec(process, call)


def began_during(process: Process, fork: Call) -> bool:
    return process.has_record and not process.ended and process.ppid != 1 and 0 < fork.entered <= process.born


def is_repeated_exec(process: Process, call: Call) -> bool:
    """Returns whether a sensor reports again, or late, the start of a process that is already known."""
    if call.time > process.born or not (process.preexisting or process.has_record):
        return False
    return call.time < process.born or not process.has_record or call.actor.exe == process.actor.exe


def missed_exec(process: Process, call: Call) -> bool:
    """Returns whether the record shows another program, so that the log must have missed an exec."""
    exe, known = call.actor.exe, process.exe
    if not exe or not known or exe == known or call.time <= process.born:
        return False
    return exe.rpartition(b"/")[2] != known.rpartition(b"/")[2]
