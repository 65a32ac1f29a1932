"""Finds the reboots among a host's audit events, whatever the order in which they were read.

Sorted by time, serials rise until the host reboots. A call that blocked has an early time and a late serial, and so
has everything after the clock was set back. Neither is a reboot, which shows in that the serials on both sides fit
together without a clash.
"""

from array import array
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

from backtrail_graph.model.types import TIME_MAX
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import WINDOW
from backtrail_ingest.logs.calls import MILLISECOND

_SLOW_CALL = 10_000  # milliseconds that any call may take
_NEARBY = 200_000  # events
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
    """The time and serial of each event of a log, packed."""

    def __init__(self) -> None:
        self._milliseconds, self._serials = array("q"), array("q")

    def add(self, events: list[AuditEvent]) -> None:
        self._milliseconds.extend([event.time // MILLISECOND for event in events])
        self._serials.extend([e.serial << 1 | (e.actor is not None and e.syscall not in _BLOCKING) for e in events])

    def packed(self) -> Iterable[int]:
        """Yields numbers that sort by time. The lowest bit is set for a call that returned at once."""
        return (time << 33 | serial for time, serial in zip(self._milliseconds, self._serials, strict=True))

    @cached_property
    def boots(self) -> list[range]:
        return _boots(sorted(self.packed()))

    def outer_serials(self) -> tuple[int, int]:
        """Returns the lowest serial of the first boot, and the highest of the last."""
        if len(self.boots) == 1:
            return min(self._serials) >> 1, max(self._serials) >> 1
        first, last = self.boots[0].stop // MILLISECOND << 33, self.boots[-1].start // MILLISECOND << 33
        return (
            min(stamp >> 1 & _SERIAL for stamp in self.packed() if stamp < first),
            max(stamp >> 1 & _SERIAL for stamp in self.packed() if stamp >= last),
        )


def boots_of(logs: list[Stamps]) -> list[range]:
    """Divides all time into one range for each boot. A serial that wraps around begins a range too."""
    return logs[0].boots if len(logs) == 1 else _boots(sorted(chain.from_iterable(log.packed() for log in logs)))


def _boots(stamps: list[int]) -> list[range]:
    any_prompt = any(stamp & 1 for stamp in stamps)
    starts = [0]
    seen: set[int] = set()
    floor, floor_time, lowest, previous = -1, 0, _SERIAL, -1
    for index, stamp in enumerate(stamps):
        serial, time = stamp >> 1 & _SERIAL, stamp >> 33
        if serial <= floor and stamp >> 1 != previous:
            far = time - floor_time > _SLOW_CALL or floor - serial > WINDOW
            if serial in seen or (far and serial - 1 not in seen and not _is_continued(lowest, stamps, index)):
                starts.append(time * MILLISECOND)
                floor, lowest, seen = -1, serial, set()
        if stamp & 1 or not any_prompt:
            floor, floor_time = serial, time
        if serial < lowest:
            lowest = serial
        if len(seen) > _NEARBY:
            seen = {recent >> 1 & _SERIAL for recent in stamps[index - WINDOW : index]}
        seen.add(serial)
        previous = stamp >> 1
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], TIME_MAX], strict=True) if start < stop]


def _is_continued(lowest: int, stamps: list[int], start: int) -> bool:
    """Returns whether later stamps lead up to this serial and lack it, so that it follows them in their boot."""
    later = [stamp >> 1 & _SERIAL for stamp in stamps[start : start + _NEARBY]]
    return lowest - 1 in later and lowest not in later
