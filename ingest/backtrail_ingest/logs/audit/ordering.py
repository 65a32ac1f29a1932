"""Puts one host's audit events in the order in which their calls returned, and finds its reboots.

An event is stamped, to a few milliseconds, when its call begins, but gets its serial when the call returns. So the
serial gives the order, and a call returned no earlier than the latest stamp so far. The serial also fills the digits
below the millisecond, which gives each call a time of its own that is the same in any extract of the log.
"""

from collections.abc import Callable

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.normalize import to_call
from backtrail_ingest.logs.audit.syscalls import UNKNOWN
from backtrail_ingest.logs.calls import MILLISECOND, NOBODY, Action, Call
from backtrail_ingest.logs.report import Report

WINDOW = 2048
"""A record may lie this many events away from its place in the order."""

_SERIALS = 2**32
_MAX_BLOCKED = 30 * 86400 * SECOND
_MAX_DELAY = 10 * SECOND
_MAX_BOOT_TIME = 300 * SECOND
_NEVER_BLOCK = frozenset({None, "execve", "exit_group"})


class SerialOrder:
    """Buffers events, merges their parts, and emits them as calls in the order of their serials."""

    def __init__(self, emit: Callable[[list[Call]], None], report: Report) -> None:
        self._emit = emit
        self._report = report
        self._waiting: dict[int, AuditEvent] = {}
        self._begin(booted=0)

    def _begin(self, booted: int) -> None:
        self._booted = booted
        self._highest = self._released = -1  # serials, counted on past a wrap
        self._newest = 0  # the latest stamp among the events that were added
        self._clock = 0  # the latest stamp among those that were released
        self._returned = 0
        self._set_back = 0
        self._lost = Call(Action.LOST, 0, NOBODY, target=0)

    def add(self, event: AuditEvent) -> None:
        serial = event.serial
        if self._highest - serial > _SERIALS // 2 and event.time - self._newest < _MAX_BOOT_TIME:
            serial += _SERIALS
        twin = self._waiting.get(serial)
        if twin is not None and twin.time == event.time:
            twin.absorb(event)
            return
        if (serial <= self._highest or event.time < self._newest - _MAX_BLOCKED) and self._is_other_boot(event, serial):
            self._reboot(event.time)
            serial = event.serial
        self._waiting[serial] = event
        if serial > self._highest:
            self._highest = serial
        if event.time > self._newest:
            self._newest = event.time
        if len(self._waiting) >= 2 * WINDOW:
            self._emit(self._release(WINDOW))

    def drain(self, keep: int) -> None:
        """Releases all but the newest `keep` events, whose records may not all have been written."""
        self._emit(self._release(max(len(self._waiting) - keep, 0)))

    def close(self) -> None:
        self._emit(self._release(len(self._waiting)) + ([self._lost] if self._lost.target else []))

    def _is_other_boot(self, event: AuditEvent, serial: int) -> bool:
        """Returns whether an event that is out of order belongs to another boot."""
        ahead = event.time - self._newest
        if serial in self._waiting or ahead < -_MAX_BLOCKED:
            return True
        if ahead > 0:
            return ahead > _MAX_DELAY or self._highest - serial > WINDOW
        return serial <= self._released and ahead < -_MAX_BOOT_TIME

    def _reboot(self, time: int) -> None:
        self.close()
        self._begin(booted=time)
        self._emit([Call(Action.BOOT, time, NOBODY)])

    def _release(self, count: int) -> list[Call]:
        """Removes the `count` waiting events with the lowest serials, and returns their calls."""
        calls: list[Call] = []
        waiting, emit = self._waiting, calls.append
        for serial in sorted(waiting)[:count]:
            event = waiting.pop(serial)
            if event.kind == "SYSTEM_BOOT" and event.time - self._booted > _MAX_BOOT_TIME:
                self._booted = event.time
                emit(Call(Action.BOOT, event.time, NOBODY))
            if event.time < self._clock - self._set_back - _MAX_DELAY and _never_blocks(event):
                self._set_back = self._clock - event.time
                emit(Call(Action.CLOCK_SET_BACK, self._clock, NOBODY, target=self._set_back))
            entered = event.time + self._set_back
            if entered > self._clock:
                self._clock = entered
            returned = self._clock + serial % MILLISECOND
            if serial != self._released + 1:
                self._count_missing(serial, returned)
            if serial > self._released:
                self._released = serial
            self._returned = returned = returned if returned > self._returned else self._returned + 1
            if event.changes_rules:
                emit(Call(Action.RULES_CHANGED, returned, NOBODY))
            if event.actor is None or event.syscall == UNKNOWN:
                self._skip(event)
            if event.actor is not None:
                emit(to_call(event, event.actor, entered, returned))
        return calls

    def _count_missing(self, serial: int, time: int) -> None:
        if self._released >= 0:
            lost = self._lost
            lost.target = max((lost.target or 0) + (serial - self._released - 1 if serial > self._released else -1), 0)
            lost.entered, lost.time = lost.entered or self._returned, time

    def _skip(self, event: AuditEvent) -> None:
        if event.syscall == UNKNOWN:
            self._report.skip("a system call that no table has for its architecture", event.origin)
        elif event.items or event.argv or event.sockaddr:
            self._report.skip("records whose SYSCALL record is missing", event.origin)


def _never_blocks(event: AuditEvent) -> bool:
    """Returns whether the event's call returns at once, so that its stamp is close to when it was written."""
    return event.actor is not None and event.syscall in _NEVER_BLOCK
