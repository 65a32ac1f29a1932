"""Runs one import from start to finish. The CLI and the API both call it, so that they report the same."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from backtrail_graph.store import Store
from backtrail_ingest.loading import Loader
from backtrail_ingest.logs.background import BackgroundLoader
from backtrail_ingest.logs.follow import follow_log
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.importer import Importer
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.sources import Source
from backtrail_ingest.stream.events import Batch


@dataclass
class ImportJob:
    """What to import, and how. With `follow_until`, the one source is followed until that event is set."""

    sources: list[Source]
    options: Options
    progress: Callable[[], None] = lambda: None
    follow_until: threading.Event | None = None

    def into_store(self, store: Store, dataset: str, background: BackgroundLoader | None = None) -> Report:
        """Imports into a dataset. `background`, if given, stores the batches that are made from logs."""
        loader = Loader(store, dataset)
        report = self._run(
            Importer(self.options, loader.add, store, background.add if background else None), loader.flush
        )
        if background:
            background.flush()
        loader.flush()
        report.batches, report.new_batches = loader.batches, loader.new_batches
        report.rejected = loader.rejected.total()
        report.warnings += [f"{cause} [{count:,}]" for cause, count in loader.rejected.items()]
        return report

    def into_stream(self, send: Callable[[Batch], None]) -> Report:
        """Passes the batches to `send`, and uses no store."""
        return self._run(Importer(self.options, send), lambda: None)

    def _run(self, importer: Importer, flush: Callable[[], None]) -> Report:
        if self.follow_until and (path := self.sources[0].path):
            follow_log(path, importer, flush, self.follow_until)
        else:
            importer.read(self.sources, self.progress)
        return importer.close()
