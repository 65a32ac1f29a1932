"""Sorts one host's calls by time, for sensors that report each CPU's events separately."""

from collections.abc import Callable
from operator import itemgetter

from backtrail_ingest.logs.audit.ordering import WINDOW
from backtrail_ingest.logs.calls import Call


class TimeOrder:
    """Sorts calls within a window, and drops the duplicates that overlapping files hold."""

    def __init__(self, emit: Callable[[list[Call]], None]) -> None:
        self._emit = emit
        self._waiting: dict[tuple[object, ...], Call] = {}

    def add(self, call: Call) -> None:
        path = call.file.path if call.file else None
        self._waiting[call.time, call.actor.pid, call.actor.exe, call.action, call.fd, call.target, path, call.ends] = (
            call
        )
        if len(self._waiting) >= 2 * WINDOW:
            self._release(WINDOW)

    def drain(self, keep: int) -> None:
        self._release(max(len(self._waiting) - keep, 0))

    def close(self) -> None:
        self.drain(0)

    def _release(self, count: int) -> None:
        oldest = sorted(self._waiting, key=itemgetter(0))[:count]
        self._emit([self._waiting.pop(key) for key in oldest])
