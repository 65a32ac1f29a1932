"""Moves frames from the backlog into the store, and tells a bad frame from a failing store."""

import time
from collections.abc import Callable

from backtrail_graph.errors import RefusedError, UnreachableError
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store
from backtrail_ingest.kafka import metrics
from backtrail_ingest.kafka.backlog import Backlog, PendingFrame
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.kafka.pods import Pods
from backtrail_ingest.loading import EVENTS_PER_TRANSACTION, Detector, Loader
from backtrail_ingest.logs.evidence.sent_text import OPTIONS_LINE
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import decode_frame

_MAX_REFUSALS = 3

DecodedFrames = list[tuple[PendingFrame, Batch]]


class StoreWriter:
    def __init__(
        self,
        store: Store,
        backlog: Backlog,
        pods: Pods,
        dead_letters: DeadLetters,
        detector: Detector,
        on_service_lines: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_service_lines = on_service_lines
        self._store = store
        self._backlog = backlog
        self._pods = pods
        self._detector = detector
        self._dead_letters = dead_letters

    def store_some(self) -> None:
        """Stores one transaction of frames. Those neither stored nor dead-lettered stay in the backlog."""
        frames, unreadable = self._next_transaction()
        if frames and self._attempt(frames):
            self._one_by_one(frames)
        for frame, error in unreadable:
            self._dead_letter(frame, error)

    def _next_transaction(self) -> tuple[DecodedFrames, list[tuple[PendingFrame, Exception]]]:
        frames, unreadable, size = [], [], 0
        for frame in self._backlog.in_fair_order():
            try:
                batch = self._pods.describe(decode_frame(frame.raw))
            except Exception as error:  # these bytes are untrusted, and no error in them may stop other frames
                unreadable.append((frame, error))
                size += EVENTS_PER_TRANSACTION // 20
            else:
                frames.append((frame, batch))
                size += len(batch.events) + 1
            if size >= EVENTS_PER_TRANSACTION:
                break
        return frames, unreadable

    def _attempt(self, frames: DecodedFrames) -> Exception | None:
        """Tries to store the frames, and returns the error if that fails. Raises if the store is down."""
        loader = Loader(self._store, LIVE, self._detector)
        try:
            for _, batch in frames:
                loader.add(batch)
            loader.flush()
        except Exception as error:
            metrics.STORE_ERRORS.inc()
            if isinstance(error, UnreachableError):
                raise
            return error
        metrics.FRAMES.labels("stored").inc(loader.new_batches)
        metrics.FRAMES.labels("repeat").inc(loader.batches - loader.new_batches)
        metrics.FRAMES.labels("forged").inc(loader.rejected.total())
        metrics.EVENTS.inc(loader.events)
        if any(batch.envelope.text and batch.envelope.text.line == OPTIONS_LINE for _, batch in frames):
            self._on_service_lines()
        for frame, _ in frames:
            metrics.DELAY.observe(time.time() - frame.produced)
            self._backlog.remove(frame)
        return None

    def _one_by_one(self, frames: DecodedFrames) -> None:
        """Retries the frames singly, to find the bad ones.

        A full disk refuses every frame, so a refusal counts against a frame only if another frame's events were stored.
        """
        refused: dict[bytes, tuple[PendingFrame, Exception]] = {}
        takes_events = False
        for frame, batch in frames:
            if frame.key in refused:
                continue
            error = self._attempt([(frame, batch)])
            if isinstance(error, RefusedError):
                refused[frame.key] = frame, error
            elif error:
                self._dead_letter(frame, error)
            else:
                takes_events |= bool(batch.events)
        for frame, error in refused.values():
            if not takes_events:
                raise error
            frame.refusals += 1
            if frame.refusals >= _MAX_REFUSALS:
                self._dead_letter(frame, error)

    def _dead_letter(self, frame: PendingFrame, error: Exception) -> None:
        self._dead_letters.put(frame, str(error) or type(error).__name__)
        self._backlog.remove(frame)
