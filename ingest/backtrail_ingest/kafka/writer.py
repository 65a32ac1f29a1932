"""Moves frames from the backlog into the store, and tells a frame that is at fault from a store that is."""

import time

from backtrail_graph.errors import UnreachableError
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store
from backtrail_ingest.kafka import metrics
from backtrail_ingest.kafka.backlog import Backlog, Waiting
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.kafka.pods import Pods
from backtrail_ingest.loading import EVENTS_PER_TRANSACTION, Loader
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import decode_frame

_STRIKES = 3

Turn = list[tuple[Waiting, Batch]]


class Storer:
    def __init__(self, store: Store, backlog: Backlog, pods: Pods, dead_letters: DeadLetters) -> None:
        self._store = store
        self._backlog = backlog
        self._pods = pods
        self._dead_letters = dead_letters

    def store_some(self) -> None:
        """One transaction's worth. What is neither stored nor a dead letter stays in the backlog."""
        turn, unreadable = self._next_turn()
        if turn and self._attempt(turn):
            self._one_by_one(turn)
        for frame, error in unreadable:
            self._bury(frame, error)

    def _next_turn(self) -> tuple[Turn, list[tuple[Waiting, Exception]]]:
        turn, unreadable, size = [], [], 0
        for frame in self._backlog.in_fair_order():
            try:
                batch = self._pods.describe(decode_frame(frame.raw))
            except Exception as error:  # a host chooses these bytes, and whatever they provoke must not stop the rest
                unreadable.append((frame, error))
                size += EVENTS_PER_TRANSACTION // 20
            else:
                turn.append((frame, batch))
                size += len(batch.events) + 1
            if size >= EVENTS_PER_TRANSACTION:
                break
        return turn, unreadable

    def _attempt(self, turn: Turn) -> Exception | None:
        """Returns the store's objection. Raises if the store does not even answer."""
        loader = Loader(self._store, LIVE)
        try:
            for _, batch in turn:
                loader.add(batch)
            loader.flush()
        except Exception as error:
            metrics.STORE_ERRORS.inc()
            self._store.runs([])
            return error
        metrics.FRAMES.labels("stored").inc(loader.new_batches)
        metrics.FRAMES.labels("repeat").inc(loader.batches - loader.new_batches)
        metrics.FRAMES.labels("forged").inc(loader.rejected.total())
        metrics.EVENTS.inc(loader.events)
        for frame, _ in turn:
            metrics.DELAY.observe(time.time() - frame.produced)
            self._backlog.remove(frame)
        return None

    def _one_by_one(self, turn: Turn) -> None:
        """A full disk refuses every frame, so a refusal counts against a frame only if another's events were taken."""
        refused: dict[bytes, tuple[Waiting, Exception]] = {}
        takes_events = False
        for frame, batch in turn:
            if frame.key in refused:
                continue
            error = self._attempt([(frame, batch)])
            if isinstance(error, UnreachableError):
                refused[frame.key] = frame, error
            elif error:
                self._bury(frame, error)
            else:
                takes_events |= bool(batch.events)
        for frame, error in refused.values():
            if not takes_events:
                raise error
            frame.strikes += 1
            if frame.strikes >= _STRIKES:
                self._bury(frame, error)

    def _bury(self, frame: Waiting, error: Exception) -> None:
        self._dead_letters.put(frame, str(error) or type(error).__name__)
        self._backlog.remove(frame)
