"""Runs the rules over events as they are stored, for Kafka's workers and for a log that is followed."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from backtrail_detect.events.event import Event, events_of
from backtrail_detect.events.process import Processes
from backtrail_detect.examiner import Examiner
from backtrail_detect.recording import Recorder
from backtrail_detect.rules import catalog
from backtrail_detect.rules.matcher import Matcher
from backtrail_graph.errors import ServiceError
from backtrail_graph.model.types import Kind, Update
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader

_log = logging.getLogger(__name__)


class LiveDetector:
    """It keeps nothing between calls but the matches that have not yet reached a rule's threshold."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._revision: str | None = None
        self._matcher = Matcher([])
        self._examiners: dict[str, Examiner] = {}

    def __call__(self, updates: Sequence[Update]) -> None:
        try:
            self._load_rules()
            self._examine(updates)
        except ServiceError:
            raise
        except Exception:  # the events are stored, and a fault here must not send their frames to the dead letters
            _log.exception("cannot run the detection rules on a transaction")

    def _load_rules(self) -> None:
        if (revision := catalog.revision(self._store.metadata)) != self._revision:
            self._matcher = Matcher(catalog.rules_in_force(self._store.metadata))
            self._revision, self._examiners = revision, {}

    def _examine(self, updates: Sequence[Update]) -> None:
        """Reads for all the hosts together, since a call to the store costs more than what it returns."""
        reader, wanted = Reader(self._store), self._matcher.events
        reported = {node.id: node for update in reversed(updates) for node in update.nodes if node.kind is Kind.PROCESS}
        # The collector describes a living process again from time to time.
        starts = [it for it in reader.load(reported) if it.first_seen >= reported[it.id].first_seen]
        edges = [edge for update in updates for edge in update.edges if edge.op in wanted]
        by_host: defaultdict[str, list[Event]] = defaultdict(list)
        for event in events_of(Processes(reader), starts, edges):
            by_host[event.process.node.host].append(event)
        for host, now in {update.writer.host: update.last for update in updates}.items():
            recorder = Recorder(self._store.metadata, host)
            examiner = self._examiners.setdefault(host, Examiner(self._matcher))
            examiner.examine(recorder, by_host[host])
            examiner.settle(reader, recorder, now)
            recorder.save()
