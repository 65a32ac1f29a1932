"""The places to which the batches of a build can go, besides the background process."""

from collections.abc import Callable
from itertools import count
from typing import Protocol

from backtrail_graph.model.runs import BUILD_PREFIX
from backtrail_graph.store import Store
from backtrail_ingest.loading import Loader
from backtrail_ingest.logs.incremental.undo import note_values
from backtrail_ingest.stream.events import Batch


class Sink(Protocol):
    """Takes the batches of one build after another."""

    def begin(self, build: str, *, undoable: bool = False) -> None:
        """Waits until all batches so far are stored, and files the next under this name.

        An `undoable` build lies on others, so what it changes of theirs is noted first.
        """

    def add(self, batch: Batch) -> None: ...


class _UndoableLoader(Loader):
    def __init__(self, store: Store, dataset: str, numbers: "count[int]") -> None:
        super().__init__(store, dataset)
        self._numbers = numbers

    def flush(self) -> None:
        if self._waiting:
            note_values(self._store, self._dataset, next(self._numbers), self._waiting)
        super().flush()


class StoreSink:
    def __init__(self, store: Store) -> None:
        self._store, self._loader, self._numbers = store, Loader(store, BUILD_PREFIX), count(1)

    def begin(self, build: str, *, undoable: bool = False) -> None:
        self._loader.flush()
        self._loader = _UndoableLoader(self._store, build, self._numbers) if undoable else Loader(self._store, build)

    def add(self, batch: Batch) -> None:
        self._loader.add(batch)


class StreamSink:
    """Sends batches on. A stream has no builds."""

    def __init__(self, send: Callable[[Batch], None]) -> None:
        self._send = send

    def begin(self, build: str, *, undoable: bool = False) -> None:
        pass

    def add(self, batch: Batch) -> None:
        self._send(batch)
