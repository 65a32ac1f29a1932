"""Sorts more events than fit in memory: sorted blocks go to a temporary file, and are merged when they are read."""

import os
import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import IO, Any, NamedTuple

from backtrail_ingest.logs.formats.base import LogEvent

BY_TIME: Callable[[Any], int] = attrgetter("time")
BY_SERIAL: Callable[[Any], int] = attrgetter("serial")

EVENTS_IN_MEMORY = 150_000
MUCH_TEXT = 2**26

_BLOCK = 1024  # events


class Block(NamedTuple):
    """Events in the order of a key, with the lowest and highest of their keys and of their times."""

    low: int
    high: int
    first: int
    last: int
    count: int  # type: ignore[assignment]
    load: Callable[[], list[Any]]


class _Events:
    def __init__(self, events: list[LogEvent]) -> None:
        self._load: Callable[[], list[Any]] = lambda: events

    def load(self) -> list[Any]:
        return self._load()

    def spill(self, scratch: IO[bytes]) -> None:
        offset = scratch.tell()
        size = scratch.write(pickle.dumps(self._load(), pickle.HIGHEST_PROTOCOL))
        scratch.flush()
        self._load = lambda: pickle.loads(os.pread(scratch.fileno(), size, offset))


class Spool:
    """Holds the events of a small import in memory, and those of a large one in `scratch`, which nobody else can open.

    A replay of many events needs the memory for its own state.
    """

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._room = EVENTS_IN_MEMORY
        self._held: list[_Events] = []

    def hold_nothing(self) -> None:
        """Says that many events are to come. It is best said early, since memory once used is seldom given back."""
        self._room = 0
        while self._held:
            self._held.pop().spill(self._scratch)

    def put(self, events: list[LogEvent], key: Callable[[Any], int]) -> Iterator[Block]:
        events.sort(key=key)
        for start in range(0, len(events), _BLOCK):
            block = events[start : start + _BLOCK]
            times = list(map(BY_TIME, block))
            yield Block(key(block[0]), key(block[-1]), min(times), max(times), len(block), self._keep(block))

    def _keep(self, block: list[LogEvent]) -> Callable[[], list[Any]]:
        self._room -= len(block)
        events = _Events(block)
        self._held.append(events)
        if self._room < 0:
            self.hold_nothing()
        return events.load


def merged(blocks: Iterable[Block], key: Callable[[Any], int], times: range | None = None) -> Iterator[list[Any]]:
    """Yields the blocks' events in the order of the key, or only those whose times are in a range."""
    wanted = [block for block in blocks if not times or (block.last >= times.start and block.first < times.stop)]
    wanted.sort(key=lambda block: (block.low, block.high))
    waiting: list[Any] = []
    for block, following in zip(wanted, [*wanted[1:], None], strict=False):
        whole = not times or (block.first in times and block.last in times)
        waiting += block.load() if whole or not times else (event for event in block.load() if event.time in times)
        waiting.sort(key=key)
        ready = bisect_right(waiting, following.low, key=key) if following else len(waiting)
        if ready:
            yield waiting[:ready]
            del waiting[:ready]
