"""The selector `incident:ID`."""

from backtrail_detect.incidents.incident import Incident, find_incident
from backtrail_detect.incidents.scoring import THRESHOLDS
from backtrail_graph.model.types import Direction
from backtrail_graph.store import Store
from backtrail_graph.tracking.selectors import Selector, by_ids

_MOST_STARTS = 64


def incident_selector(store: Store, incident_id: str, direction: Direction) -> Selector:
    return starts_of(find_incident(store, incident_id), direction)


def starts_of(incident: Incident, direction: Direction) -> Selector:
    """Selects the processes of its detections going backward, and the roots of their trees going forward.

    Where a daemon acted, the start is what it acted on, since the rest of a daemon's work is no part of the story.
    """
    least = min(max(it.weight for it in incident.sightings), THRESHOLDS["low"])
    weighty = sorted((it for it in incident.sightings if it.weight >= least), key=lambda it: -it.weight)
    detections = (it.detection for it in weighty)
    ids = (
        it.ties.root if direction is Direction.FORWARD or it.ties.root == it.target else it.node for it in detections
    )
    return by_ids(list(dict.fromkeys(ids))[:_MOST_STARTS], f"incident:{incident.id}")
