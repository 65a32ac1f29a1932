"""Makes endless streams of batches from recordings. Each lap has new connections, and new files where it made any."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from backtrail_graph.model.types import SECOND
from backtrail_ingest.stream.events import Batch, Description, Event, Flow, Naming, Object, ObjectKind, RelayedSend
from bench.stories.runs import read_batches

CUT = SECOND // 2
DEMO = Path(__file__).parents[2] / "cli/backtrail_cli/demo.btr"


class Cut(NamedTuple):
    """One batch of a tape. Its times count from the tape's beginning."""

    base: int
    until: int
    objects: list[Object]
    events: list[Event]

    def ages(self) -> Iterator[int]:
        """Yields how long before the cut each flow became known. An interval that is reported again is no news."""
        for event in self.events:
            if isinstance(event, RelayedSend):
                yield max(self.until - self.base - event.at, 0)
            elif isinstance(event, Flow) and not (event.interval and event.count > 1) and event.op != "map":
                yield max(self.until - self.base - event.first - (event.span or 0), 0)


class Tape(Protocol):
    @property
    def cut(self) -> Callable[[int], Cut]:
        """Gives the batch with a sequence number."""


def _of_lap(named: Object, lap: int) -> Object:
    return replace(named, key=b"%d/%s" % (lap, named.key))


def _created(batches: Sequence[Batch], *ops: str) -> set[Object]:
    return {
        it.objects[flow.target] for it in batches for flow in it.events if isinstance(flow, Flow) and flow.op in ops
    }


def _described_before(batches: Sequence[Batch], time: int, wanted: set[Object]) -> Cut:
    """Returns a batch with the descriptions and names that these objects had been given by then."""
    indexes: dict[Object, int] = {}
    events: list[Event] = [
        replace(event, object=indexes.setdefault(batch.objects[event.object], len(indexes)), at=0)
        for batch in batches
        if batch.envelope.until < time
        for event in batch.events
        if isinstance(event, Description | Naming) and batch.objects[event.object] in wanted
    ]
    return Cut(0, 0, list(indexes), events)


class EvenTape:
    """A recording's events, evenly spaced at a chosen rate."""

    def __init__(self, recording: Path, events_per_second: int) -> None:
        self._per_frame = events_per_second * CUT // SECOND
        batches = read_batches(recording)
        self._events = [
            (it, b.objects) for b in batches for it in b.events if isinstance(it, Flow | Description | Naming)
        ]
        self._created = _created(batches, "create")
        self.cut = lru_cache(maxsize=4096)(self._cut)

    def _cut(self, number: int) -> Cut:
        indexes: dict[Object, int] = {}
        events: list[Event] = []

        def index(named: Object, lap: int) -> int:
            lasts = named.durable and named not in self._created
            return indexes.setdefault(named if lasts else _of_lap(named, lap), len(indexes))

        for place in range(self._per_frame):
            lap, position = divmod(number * self._per_frame + place, len(self._events))
            (event, objects), at = self._events[position], place * CUT // self._per_frame
            if isinstance(event, Flow):
                source, target = index(objects[event.source], lap), index(objects[event.target], lap)
                events.append(replace(event, source=source, target=target, first=at, span=0))
            else:
                events.append(replace(event, object=index(objects[event.object], lap), at=at))
        return Cut(number * CUT, (number + 1) * CUT, list(indexes), events)


class LoadTape:
    """One load of `bench.servers`, in the batches and at the pace at which the collector cut them."""

    def __init__(self, folder: Path, name: str) -> None:
        load = json.loads((folder / "truth.json").read_text())["loads"][name]
        began, self._length = load["began"], load["stopped"] - load["began"]
        self.units_per_second = load["units"] * SECOND / self._length
        every = read_batches(folder / "recording.btr")
        batches = [it for it in every if began <= it.envelope.until < load["ended"]]
        self._fresh = _created(batches, "create", "fork", "exec")
        # Intervals close well after the load has stopped. Those batches come at once, before the next lap.
        self._lap = [
            Cut(it.envelope.base - began, min(it.envelope.until - began, self._length), it.objects, it.events)
            for it in batches
            if it.events or it.envelope.until < load["stopped"]
        ]
        self._servers = _described_before(every, began, {named for it in batches for named in it.objects})
        self.cut = lru_cache(maxsize=4096)(self._cut)

    def _cut(self, number: int) -> Cut:
        if number == 0:
            return self._servers
        lap, place = divmod(number - 1, len(self._lap))
        base, until, objects, events = self._lap[place]
        objects = [_of_lap(it, lap) if it.kind == ObjectKind.SOCKET or it in self._fresh else it for it in objects]
        return Cut(base + lap * self._length, until + lap * self._length, objects, events)
