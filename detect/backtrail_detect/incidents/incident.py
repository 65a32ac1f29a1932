"""An incident, and how the stored detections and decisions give the current ones."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from weakref import WeakKeyDictionary

from backtrail_detect import storage
from backtrail_detect.incidents import triage
from backtrail_detect.incidents.grouping import group
from backtrail_detect.incidents.scoring import Sighting, score, severity_of
from backtrail_detect.incidents.sightings import sightings_of
from backtrail_detect.incidents.triage import Status, Triage
from backtrail_detect.model import Series, Severity
from backtrail_detect.storage import HostDay
from backtrail_graph.errors import NoMatchError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.store import Store


@dataclass
class Incident:
    sightings: list[Sighting]  # in order of time
    triage: Triage = field(default_factory=Triage)

    @cached_property
    def ids(self) -> list[str]:
        """Returns the incident's id, and then those of the incidents that have merged into it."""
        by_age = sorted(self.sightings, key=lambda it: (it.series.rule.supporting, it.detection.noted))
        return list(dict.fromkeys(it.detection.seed for it in by_age))

    @property
    def id(self) -> str:
        return self.ids[0]

    @cached_property
    def score(self) -> float:
        return score(self.sightings)

    @property
    def severity(self) -> Severity:
        return severity_of(self.score)

    @property
    def first(self) -> int:
        return self.sightings[0].detection.at

    @property
    def last(self) -> int:
        return max(it.detection.last for it in self.sightings)

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(it.series.host for it in self.sightings))

    @cached_property
    def reopened(self) -> bool:
        """Returns whether it was closed, and has since gained a detection that is not suppressed."""
        known = self.triage.closed_with
        return self.triage.status == "closed" and any(not (it.suppressed or it.key in known) for it in self.sightings)

    @property
    def status(self) -> Status:
        if all(it.suppressed or it.series.rule.supporting for it in self.sightings):
            return "closed"
        return "new" if self.reopened else self.triage.status


def load_incidents(store: Store) -> list[Incident]:
    """Returns all incidents, the best first."""
    decisions = triage.load_triage(store.metadata)
    incidents = [Incident(sightings) for sightings in _CACHES.setdefault(store, _Cache()).groups(store.metadata)]
    for incident in incidents:
        incident.triage = triage.merged([decisions[it] for it in incident.ids if it in decisions])
    return sorted(incidents, key=lambda incident: (-incident.score, incident.first, incident.id))


def find_incident(store: Store, incident_id: str) -> Incident:
    """Returns the incident that has this id, or into which the one with this id has merged."""
    for incident in load_incidents(store):
        if incident_id in incident.ids:
            return incident
    raise NoMatchError(f"there is no incident with the id {incident_id[:80]!r}; `backtrail incidents` lists them")


class _Cache:
    """Holds a store's groups, and reads a host's day again only when it has changed. Threads share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._days: dict[tuple[HostDay, str], list[Series]] = {}
        self._suppressed: set[str] = set()
        self._groups: list[list[Sighting]] = []

    def groups(self, metadata: MetadataStore) -> list[list[Sighting]]:
        """Returns the groups that make incidents."""
        with self._lock:
            revisions, suppressed = sorted(storage.revisions(metadata).items()), set(triage.load_suppressions(metadata))
            if revisions != list(self._days) or suppressed != self._suppressed:
                days = {it: self._days.get(it) or storage.load_series(metadata, it[0]) for it in revisions}
                groups = group(sightings_of(chain.from_iterable(days.values()), suppressed))
                self._groups = [members for members in groups if not all(it.series.rule.supporting for it in members)]
                self._days, self._suppressed = days, suppressed
            return self._groups


_CACHES: WeakKeyDictionary[Store, _Cache] = WeakKeyDictionary()
