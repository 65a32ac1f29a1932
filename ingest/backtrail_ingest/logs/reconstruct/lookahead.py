"""Looks into the calls that have been read and not yet replayed, to see how a command turned out."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from operator import attrgetter

from msgspec import Struct

from backtrail_ingest.logs.calls import Action, Call
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage

_TIME = attrgetter("time")
_MAX_NAMESAKES = 50


class Future(Struct, gc=False):
    """What the log goes on to show of one program image."""

    calls: list[Call]  # its own, up to its exit or its next exec
    until: int  # the time of the last of them
    next_exec: Call | None = None
    exit_code: int | None = None


class _Chunk:
    """Calls in order of time. An index is built only when it is first needed."""

    def __init__(self, calls: list[Call], coverage: LogCoverage) -> None:
        self._calls, self._coverage = calls, coverage

    def _replayed(self, calls: list[Call]) -> list[Call]:
        return [call for call in calls if not (call.redundant and self._coverage.has_better(call.action))]

    @cached_property
    def by_pid(self) -> dict[int, list[Call]]:
        index = defaultdict(list)
        for call in self._replayed(self._calls):
            index[call.actor.pid].append(call)
        return index

    @cached_property
    def execs(self) -> dict[int | bytes | None, list[Call]]:
        """Indexes the execs by parent, and by the base names of the program and of a script that it may run."""
        index: dict[int | bytes | None, list[Call]] = defaultdict(list)
        execute = Action.EXEC
        for call in self._replayed([call for call in self._calls if call.action is execute]):
            for key in {call.actor.ppid, *(word.rpartition(b"/")[2] for word in (call.argv or ())[:2])}:
                index[key].append(call)
        return index


class Lookahead:
    """Holds the chunk of calls that is being replayed, and the next."""

    def __init__(self, coverage: LogCoverage) -> None:
        self.coverage = coverage
        self._chunks: list[_Chunk] = []

    def add(self, calls: list[Call]) -> None:
        if calls:
            self._chunks = [*self._chunks[-1:], _Chunk(calls, self.coverage)]

    def calls_of(self, pid: int, since: int) -> Iterator[Call]:
        for chunk in self._chunks:
            if calls := chunk.by_pid.get(pid):
                yield from calls if calls[0].time >= since else _since(calls, since)

    def first_exec(self, pid: int, since: int, until: int) -> Call | None:
        for chunk in self._chunks:
            if calls := chunk.by_pid.get(pid):
                for call in calls if calls[0].time >= since else _since(calls, since):
                    if call.time > until:
                        return None
                    if call.action is Action.EXEC:
                        return call
        return None

    def children(self, pid: int, since: int) -> Iterator[Call]:
        """Yields the execs whose parent has this pid."""
        for chunk in self._chunks:
            yield from _since(chunk.execs.get(pid), since)

    def named(self, name: bytes, since: int) -> Iterator[Call]:
        """Yields the next few execs of a program or script with this base name."""
        return islice((call for chunk in self._chunks for call in _since(chunk.execs.get(name), since)), _MAX_NAMESAKES)

    def future(self, start: Call) -> Future:
        """Returns what follows a process's exec, or its first record."""
        calls: list[Call] = []
        next_exec = exit_code = None
        for call in self.calls_of(start.actor.pid, start.time):
            if call.action is Action.EXEC and call is not start and call.time > start.time:
                if call.actor.ppid not in (start.actor.ppid, 1):
                    break  # another process has the pid
                next_exec = next_exec or call
            elif next_exec is None:
                calls.append(call)
            if call.action is Action.EXIT and not call.maybe_thread:
                exit_code = None if call.detail else call.target
                break
        return Future(calls, calls[-1].time if calls else start.time, next_exec, exit_code)


def _since(calls: list[Call] | None, time: int) -> Iterator[Call]:
    return map(calls.__getitem__, range(bisect_left(calls, time, key=_TIME), len(calls))) if calls else iter(())
