"""Finds the reboots among a host's audit events, whatever the order in which they were read.

Sorted by time, serials rise until the host reboots. A call that blocked has an early time and a late serial, and so
has everything after the clock was set back. Neither is a reboot, which shows in that the serials on both sides fit
together without a clash.
"""

from array import array
from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

from backtrail_graph.model.types import TIME_MAX
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import WINDOW
from backtrail_ingest.logs.calls import MILLISECOND

_SLOW_CALL = 10_000  # milliseconds that any call may take
_NEARBY = 200_000  # events
_RUN = 2**13  # events
_SERIAL = 2**32 - 1
_BLOCKING = frozenset(
    [
        *("accept", "accept4", "connect", "socketcall", "recv", "recvfrom", "recvmsg", "recvmmsg"),
        *("send", "sendto", "sendmsg", "sendmmsg", "sendfile", "sendfile64", "splice", "tee", "copy_file_range"),
        *("read", "readv", "write", "writev", "ioctl", "fcntl", "flock", "futex", "msgrcv", "semop", "semtimedop"),
        *("poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "io_uring_enter", "io_getevents"),
        *("wait4", "waitid", "waitpid", "pause", "rt_sigsuspend", "rt_sigtimedwait", "nanosleep", "clock_nanosleep"),
    ]
)


class Stamps:
    """The time and serial of each event of a log, packed.

    A stamp is a number that sorts by time and then by serial. Its lowest bit is set for a call that returned at once.
    """

    def __init__(self) -> None:
        self.runs: list[_Run] = []

    def add(self, events: list[AuditEvent]) -> None:
        stamps = [
            (e.time // MILLISECOND << 33) + 2 * e.serial + (e.actor is not None and e.syscall not in _BLOCKING)
            for e in events
        ]
        stamps.sort()
        self.runs += (_Run.of(stamps[start : start + _RUN]) for start in range(0, len(stamps), _RUN))

    @cached_property
    def boots(self) -> list[range]:
        return _boots(self.runs)

    def first_prompt(self) -> int:
        """Returns the time of the first call that returned at once, or 0."""
        firsts = (next((time for time, marked in zip(*run, strict=True) if marked & 1), 0) for run in self.runs)
        return min(filter(None, firsts), default=0) * MILLISECOND

    def outer_serials(self) -> tuple[int, int]:
        """Returns the lowest serial of the first boot, and the highest of the last."""
        first, last = self.boots[0].stop // MILLISECOND, self.boots[-1].start // MILLISECOND
        before = (run.serials[: bisect_left(run.times, first)] for run in self.runs)
        after = (run.serials[bisect_left(run.times, last) :] for run in self.runs)
        return min(map(min, filter(None, before))) >> 1, max(map(max, filter(None, after))) >> 1


class _Run(NamedTuple):
    """Sorted stamps, in two halves. As a list, those of a large log would take hundreds of megabytes."""

    times: "array[int]"
    serials: "array[int]"  # with the lowest bit

    @classmethod
    def of(cls, stamps: list[int]) -> "_Run":
        return cls(array("q", [it >> 33 for it in stamps]), array("q", [it & 2**33 - 1 for it in stamps]))


def boots_of(logs: list[Stamps]) -> list[range]:
    """Divides all time into one range for each boot. A serial that wraps around begins a range too."""
    return logs[0].boots if len(logs) == 1 else _boots([run for log in logs for run in log.runs])


def _merged(runs: list[_Run]) -> _Run:
    whole = _Run.of([])
    waiting: list[int] = []
    runs = sorted(runs, key=lambda run: run.times[0])
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        if not waiting and (not following or run.times[-1] < following.times[0]):
            ready = run
        else:
            waiting += [time << 33 | serial for time, serial in zip(*run, strict=True)]
            waiting.sort()
            count = bisect_left(waiting, following.times[0] << 33) if following else len(waiting)
            ready, waiting = _Run.of(waiting[:count]), waiting[count:]
        whole.times.extend(ready.times)
        whole.serials.extend(ready.serials)
    return whole


def _boots(runs: list[_Run]) -> list[range]:
    times, serials = _merged(runs)
    any_prompt = any(marked & 1 for marked in serials)
    starts = [0]
    seen: set[int] = set()
    floor, floor_time, lowest, previous, previous_time = -1, 0, _SERIAL, -1, -1
    for index, (time, marked) in enumerate(zip(times, serials, strict=True)):
        serial = marked >> 1
        if serial <= floor and (time, serial) != (previous_time, previous):
            far = time - floor_time > _SLOW_CALL or floor - serial > WINDOW
            if serial in seen or (far and serial - 1 not in seen and not _is_continued(lowest, serials, index)):
                starts.append(time * MILLISECOND)
                floor, lowest, seen = -1, serial, set()
        if marked & 1 or not any_prompt:
            floor, floor_time = serial, time
        if serial < lowest:
            lowest = serial
        if len(seen) > _NEARBY:
            seen = {recent >> 1 for recent in serials[index - WINDOW : index]}
        seen.add(serial)
        previous, previous_time = serial, time
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], TIME_MAX], strict=True) if start < stop]


def _is_continued(lowest: int, serials: "array[int]", start: int) -> bool:
    """Returns whether later stamps lead up to this serial and lack it, so that it follows them in their boot."""
    later = [marked >> 1 for marked in serials[start : start + _NEARBY]]
    return lowest - 1 in later and lowest not in later
