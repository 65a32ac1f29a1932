"""Loads hours of the archive back into a graph, and removes them again.

They go into a dataset of their own, which retention spares until it is old enough. They raise no alerts, since ingest
raised those when the events were new.
"""

import io
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from backtrail_graph.errors import UnreachableError
from backtrail_graph.model.restored import is_restored, restored_dataset
from backtrail_graph.model.runs import LIVE, Span, joined
from backtrail_graph.model.types import TIME_MAX, Facts, Update
from backtrail_graph.store import Store
from backtrail_graph.summary.tallies import HOUR
from backtrail_ingest.archive.catalog import Catalog, Report, fetch_all
from backtrail_ingest.archive.index import Extent, Part
from backtrail_ingest.archive.layout import PODS, written_at
from backtrail_ingest.builder import build
from backtrail_ingest.integrity.admission import Admission
from backtrail_ingest.integrity.enrolment import enrolments
from backtrail_ingest.kafka.pods import Pods
from backtrail_ingest.loading import EVENTS_PER_TRANSACTION
from backtrail_ingest.stream.events import Batch, Description
from backtrail_ingest.stream.frames import Damage, read_frames

_DAY = 24 * HOUR
_NO_FACTS = Facts()


def kept_from(store: Store) -> defaultdict[str, int]:
    """Returns the stream time from which the graph has each host's live events, and TIME_MAX for any other host."""
    times: defaultdict[str, int] = defaultdict(lambda: TIME_MAX)
    for run in store.runs():
        if run.dataset == LIVE:
            times[run.writer.host] = min(times[run.writer.host], run.first)
    for gap in store.gaps(list(times), -TIME_MAX, 0):
        if gap.reason == "retention":
            times[gap.host] = max(times[gap.host], gap.last + 1)
    return times


def expire_restored(store: Store, before: int) -> list[str]:
    """Removes what was restored on the days before the one of this time, and returns those datasets' names."""
    ends: defaultdict[str, int] = defaultdict(int)
    for run in store.runs():
        if is_restored(run.dataset) and run.dataset < restored_dataset(before):
            ends[run.dataset] = max(ends[run.dataset], run.last)
    for dataset, end in ends.items():
        store.delete_dataset(dataset, min(end + HOUR, TIME_MAX))
    return sorted(ends)


class Restorer:
    def __init__(self, store: Store, catalog: Catalog, kept: dict[str, int]) -> None:
        self.dataset = restored_dataset(time.time_ns())
        self._store = store
        self._catalog = catalog
        self._kept_from = kept
        self._admission = Admission(store.metadata, self.dataset)
        self._enrolled = enrolments(store.metadata)
        self._faults: Counter[str] = Counter()
        self._loaded: set[Part] = set()
        self._pods = Pods()
        self._restored: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        for run in store.runs():
            if is_restored(run.dataset):
                self._restored[run.writer.host, run.writer.run] += run.spans

    @property
    def warnings(self) -> list[str]:
        faults = self._faults + self._admission.rejected
        return [fault + (f" ({times:,} times)" if times > 1 else "") for fault, times in faults.items()]

    def has(self, part: Part) -> bool:
        """Returns whether the graph holds the part, from this restore or an earlier one."""
        if part in self._loaded or part.first >= self._kept_from[part.host]:
            return True
        return all(
            any(held.low <= span.low and span.high <= held.high for held in joined(self._restored[part.host, run]))
            for run, spans in part.runs.items()
            for span in spans
        )

    def load(self, parts: Sequence[Part], report: Report) -> None:
        done, total = 0, sum(part.size for part in parts) or 1
        waiting: list[Update] = []
        events = 0
        for part in parts:
            for size, batch in self._batches(part):
                update = build(batch)
                update.findings = []
                if self._admission.admits(batch, update):
                    waiting.append(update)
                    events += len(batch.events) + 1
                done += size
                if events >= EVENTS_PER_TRANSACTION:
                    self._apply_what_can_be(waiting)
                    waiting, events = [], 0
                    report(min(done / total, 1))
        self._apply_what_can_be(waiting)
        self._loaded.update(parts)

    def _batches(self, part: Part) -> Iterator[tuple[int, Batch]]:
        """Yields the part's batches, each with the size of its frame."""
        extents = self._catalog.contents(part).extents
        if expired := sum(extent.name not in self._catalog.objects for extent in extents):
            self._faults["an object that the index lists is no longer in the archive"] += expired
        for extent in (extent for extent in extents if extent.name in self._catalog.objects):
            for item in read_frames(io.BytesIO(self._catalog.storage.get(*extent))):
                if isinstance(item, Damage):
                    self._faults[f"{extent.name}: skipped damaged bytes: {item.cause}"] += 1
                elif not part.includes(item.batch.envelope):
                    continue
                elif self._came_unsealed(item.batch, extent):
                    self._faults[
                        f"rejected a batch of host {part.host} that came unsealed after it enrolled a key"
                    ] += 1
                else:
                    yield len(item.raw), self._with_pods(item.batch, extent)

    def _came_unsealed(self, batch: Batch, extent: Extent) -> bool:
        """Anyone who can write to Kafka can claim an old time, so the archiver's clock decides what needs a seal."""
        enrolled = self._enrolled.get(batch.envelope.host.hex())
        return bool(enrolled and not batch.sealed and written_at(extent.name) > enrolled.since + HOUR)

    def _with_pods(self, batch: Batch, extent: Extent) -> Batch:
        """Every pod's record is published again each day, so those of the days around the object are enough."""
        if any(isinstance(event, Description) and event.facts.container for event in batch.events):
            day = written_at(extent.name) // _DAY
            names = [name for near in range(day - 2, day + 2) for name in self._unread_pod_objects.pop(near, ())]
            for content in fetch_all(self._catalog.storage.get, names, lambda _: None) if names else ():
                for line in content.splitlines():
                    self._pods.learn(line)
        return self._pods.describe(batch)

    @cached_property
    def _unread_pod_objects(self) -> dict[int, list[str]]:
        by_day = defaultdict(list)
        for name in self._catalog.storage.names(PODS):
            by_day[written_at(name) // _DAY].append(name)
        return by_day

    def _apply(self, updates: list[Update]) -> None:
        """Stores the updates, except for the facts that the graph has from a later time, such as a file's hash."""
        described = [node for update in updates for node in update.nodes if node.facts != _NO_FACTS]
        stored = self._store.nodes({node.id for node in described})
        for node in described:
            if (later := stored.get(node.id)) and later.last_seen > node.last_seen:
                node.facts = node.facts.overlaid(later.facts)
        if updates:
            self._store.apply(updates, self.dataset)

    def _apply_what_can_be(self, updates: list[Update]) -> None:
        """The archive also holds the frames that became dead letters. If all are refused, the store is at fault."""
        if not (error := self._attempt(updates)):
            return
        errors = [error for update in updates if (error := self._attempt([update]))] if len(updates) > 1 else [error]
        if len(errors) == len(updates):
            raise errors[0]
        self._faults.update(f"a batch could not be stored: {error}" for error in errors)

    def _attempt(self, updates: list[Update]) -> Exception | None:
        try:
            self._apply(updates)
        except UnreachableError:
            raise
        except Exception as error:
            return error
        return None
