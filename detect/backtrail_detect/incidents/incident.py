"""An incident, and how the stored detections and decisions give the current ones."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from backtrail_detect import storage
from backtrail_detect.incidents import triage
from backtrail_detect.incidents.grouping import group
from backtrail_detect.incidents.scoring import Sighting, score, severity_of
from backtrail_detect.incidents.triage import Status, Triage
from backtrail_detect.model import Detection, Series, Severity
from backtrail_graph.errors import NoMatchError
from backtrail_graph.store import Store

_GROUPED: WeakKeyDictionary[Store, tuple[object, list[list[Sighting]]]] = WeakKeyDictionary()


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
    incidents = [Incident(sightings) for sightings in _groups(store)]
    for incident in incidents:
        incident.triage = triage.merged([decisions[it] for it in incident.ids if it in decisions])
    return sorted(incidents, key=lambda incident: (-incident.score, incident.first, incident.id))


def find_incident(store: Store, incident_id: str) -> Incident:
    """Returns the incident that has this id, or into which the one with this id has merged."""
    for incident in load_incidents(store):
        if incident_id in incident.ids:
            return incident
    raise NoMatchError(f"there is no incident with the id {incident_id[:80]!r}; `backtrail incidents` lists them")


def _groups(store: Store) -> list[list[Sighting]]:
    """Returns the groups that make incidents. They are worked out again only when something has changed."""
    revisions, suppressed = storage.revisions(store.metadata), triage.load_suppressions(store.metadata).keys()
    version, groups = _GROUPED.get(store, (None, []))
    if version != (revisions, suppressed):
        stored = [series for where in sorted(revisions) for series in storage.load_series(store.metadata, where)]
        history = _history(stored)
        sightings = (
            Sighting(series, detection, *history[series.likeness], series.likeness in suppressed)
            for series in stored
            for detection in series.detections
        )
        groups = [members for members in group(sightings) if not all(it.series.rule.supporting for it in members)]
        _GROUPED[store] = (revisions, suppressed), groups
    return groups


def _history(stored: list[Series]) -> dict[str, tuple[int, int]]:
    """Returns, for each likeness, in how many process trees it has occurred, and when it first did."""
    alike: defaultdict[str, list[Detection]] = defaultdict(list)
    for series in stored:
        alike[series.likeness] += series.detections
    return {key: (len({it.ties.root for it in own}), min(it.at for it in own)) for key, own in alike.items()}
