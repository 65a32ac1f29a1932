"""Loads batches into a store. Every import goes through here."""

import gc
from collections.abc import Callable, Sequence

from backtrail_graph.model.types import Update
from backtrail_graph.store import Store
from backtrail_ingest.builder import build
from backtrail_ingest.integrity.admission import Admission
from backtrail_ingest.integrity.hash_sets import bad_code
from backtrail_ingest.logs.evidence.sent_text import check_text, keep_texts
from backtrail_ingest.stream.events import Batch, Envelope

EVENTS_PER_TRANSACTION = 20_000

_TEXTS_PER_TRANSACTION = 100

Detector = Callable[[Sequence[Update]], None]
"""Runs detection rules on updates that have just been stored. It may be given the same ones again."""


def collect_garbage_rarely() -> None:
    """Makes the garbage collector run rarely, which suits a process that mostly loads: its data has few cycles."""
    gc.set_threshold(100_000, 50, 100)


def collect_garbage_again() -> None:
    """Ends a long load: a replay's state is full of cycles, and so is all that detections read."""
    gc.collect()
    gc.set_threshold(20_000, 2, 2)


class Loader:
    """Gathers small batches into transactions. Call `flush` at the end."""

    def __init__(self, store: Store, dataset: str, detector: Detector | None = None) -> None:
        self.batches = 0
        self.new_batches = 0
        self.events = 0
        self._store = store
        self._dataset = dataset
        self._detector = detector
        self._admission = Admission(store.metadata, dataset)
        self.rejected = self._admission.rejected
        self._waiting: list[Update] = []
        self._waiting_events = 0
        self._texts: list[Envelope] = []

    def add(self, batch: Batch) -> None:
        update = build(batch)
        if not self._admission.admits(batch, update):
            return
        if batch.envelope.text:
            check_text(batch.envelope.text)
            self._texts.append(batch.envelope)
            self._waiting_events += EVENTS_PER_TRANSACTION // _TEXTS_PER_TRANSACTION
        else:
            self.batches += 1
            self.events += len(batch.events)
            self._waiting.append(update)
            self._waiting_events += len(batch.events) + 1
        if self._waiting_events >= EVENTS_PER_TRANSACTION:
            self.flush()

    def flush(self) -> None:
        keep_texts(self._store.metadata, self._texts, self._dataset)
        if self._waiting:
            measured = [it for update in self._waiting for it in update.measurements]
            if findings := bad_code(self._store.metadata, measured):
                self._store.metadata.note(findings, self._dataset)
            self.new_batches += self._store.apply(self._waiting, self._dataset)
            if self._detector:
                self._detector(self._waiting)
        self._waiting, self._texts, self._waiting_events = [], [], 0
