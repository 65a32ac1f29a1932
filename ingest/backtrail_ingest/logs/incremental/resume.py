"""Replays one sensor's log from its last checkpoint that still holds, and leaves new ones."""

from collections import Counter
from collections.abc import Callable
from hashlib import blake2b

import msgspec

from backtrail_graph.store import Store
from backtrail_ingest.logs.evidence.catalog import Part
from backtrail_ingest.logs.incremental.layers import Layers, new_name
from backtrail_ingest.logs.incremental.state import code_version, load_state, save_state
from backtrail_ingest.logs.replay import LogReplay, SensorLog
from backtrail_ingest.logs.sinks import Sink
from backtrail_ingest.logs.tally import Tally
from backtrail_ingest.stream.events import Batch

LONG_REPLAY = 200_000
"""The events after which a checkpoint is taken, as soon as a stretch ends."""

SHORT_REPLAY = 10_000
"""The events that are worth a checkpoint at the end of a log that has had one, or that is arriving in pieces."""


class ResumedLog:
    """`kept` are the segments that need not be written again."""

    def __init__(self, log: SensorLog, store: Store, layers: Layers) -> None:
        self._log, self._store, self._layers = log, store, layers
        self._inputs = _inputs_of(log)
        self.kept = layers.usable(log.host, self._inputs)

    @property
    def _done(self) -> int:
        return self._inputs.index(self.kept[-1].inputs) + 1 if self.kept else 0

    @property
    def remaining(self) -> list[list[Part]]:
        return self._log.stretches[self._done :]

    def replay(
        self, build: str, sink: Sink, tally: Tally, emit: Callable[[Batch], None], tick: Callable[[int], None]
    ) -> None:
        """Writes the segments that are worth a checkpoint, and the rest as part of `build`."""
        log, replay = self._log, self._resume()
        replay.emit = emit
        for segment in self.kept:
            tally.flows_by_label.update(segment.flows)
        done, before, replay.expects_checkpoint = self._done, replay.calls, True
        for end, events in self._checkpoints():
            (segment,) = self._layers.add([new_name()], log.host)
            sink.begin(segment.name, undoable=bool(self.kept))
            flows = Counter(tally.flows_by_label)
            for stretch in log.stretches[done:end]:
                replay.feed(log.events(stretch), tick)
            done, segment.events, segment.flows = end, events, dict(tally.flows_by_label - flows)
            sink.begin(build)
            segment.inputs = self._inputs[end - 1]
            segment.has_state = save_state(self._store.metadata, segment.name, replay)
            self._layers.save([segment])
            self._layers.thin_out(log.host)
            self.kept.append(segment)
        replay.expects_checkpoint = False
        if sum(part.events for part in log.files) >= SHORT_REPLAY:
            sink.begin(build, undoable=bool(self.kept))
        for stretch in log.stretches[done:]:
            replay.feed(log.events(stretch), tick)
        replay.close(tally.report)
        tally.report.events -= before

    def _resume(self) -> LogReplay:
        if self.kept and (replay := load_state(self._store.metadata, self.kept[-1].name)):
            return replay
        if self.kept:
            self._layers.remove([segment.name for segment in self.kept])
            self.kept = []
        return LogReplay(self._log, None)

    def _checkpoints(self) -> list[tuple[int, int]]:
        """Returns the number of stretches and of events before each checkpoint that is to be taken."""
        log, checkpoints = self._log, []
        total = saved = self.kept[-1].events if self.kept else 0
        for end, stretch in enumerate(self.remaining, self._done + 1):
            total += sum(part.events for part in stretch)
            is_enough = end == len(log.stretches) and (saved or log.is_in_pieces) and total - saved >= SHORT_REPLAY
            if is_enough or total - saved >= LONG_REPLAY:
                checkpoints.append((end, total))
                saved = total
        return checkpoints


def _inputs_of(log: SensorLog) -> list[str]:
    """Returns, for each stretch, a digest of all that decides the replay up to its end."""
    digest, digests = blake2b(digest_size=16), []
    digest.update(msgspec.json.encode((code_version(), log.name, log.kind, log.format, log.addresses)))
    for stretch in log.stretches:
        files = (log.files[part].file for part in stretch)
        digest.update(msgspec.json.encode([(it.text, it.label, part) for it, part in zip(files, stretch, strict=True)]))
        digests.append(digest.hexdigest())
    return digests
