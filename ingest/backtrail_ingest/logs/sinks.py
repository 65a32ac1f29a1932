"""The places to which the batches of a build can go, besides the background process."""

from collections.abc import Callable

from backtrail_graph.store import Store
from backtrail_ingest.loading import Loader
from backtrail_ingest.logs.evidence.catalog import BUILD_PREFIX
from backtrail_ingest.stream.events import Batch


class StoreSink:
    def __init__(self, store: Store) -> None:
        self._store, self._loader = store, Loader(store, BUILD_PREFIX)

    def begin(self, build: str) -> None:
        self._loader.flush()
        self._loader = Loader(self._store, build)

    def add(self, batch: Batch) -> None:
        self._loader.add(batch)


class StreamSink:
    """Sends batches on. A stream has no builds."""

    def __init__(self, send: Callable[[Batch], None]) -> None:
        self._send = send

    def begin(self, build: str) -> None:
        pass

    def add(self, batch: Batch) -> None:
        self._send(batch)
