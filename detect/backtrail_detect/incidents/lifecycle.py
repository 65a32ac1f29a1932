"""Changes an incident: who owns it, its case, and closing or reopening it."""

import time

from msgspec.structs import replace

from backtrail_detect.incidents import triage
from backtrail_detect.incidents.incident import Incident
from backtrail_detect.incidents.triage import Status, Suppression, Verdict
from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.metadata_store import MetadataStore


def assign(metadata: MetadataStore, incident: Incident, owner: str | None) -> None:
    _change(metadata, incident, owner=owner)


def attach_case(metadata: MetadataStore, incident: Incident, case: int, owner: str) -> None:
    set_open(metadata, incident, "investigating")
    _change(metadata, incident, case=case, owner=incident.triage.owner or owner)


def set_open(metadata: MetadataStore, incident: Incident, status: Status) -> None:
    """Gives it a status other than closed, and lifts the suppressions that closing it added."""
    for suppression in triage.load_suppressions(metadata).values():
        if suppression.incident in incident.ids:
            triage.lift_suppression(metadata, suppression.likeness)
    _change(metadata, incident, status=status, verdict=None, reason=None, closed_with=frozenset())


def close(
    metadata: MetadataStore, incident: Incident, reason: str, verdict: Verdict | None, suppressed_by: str | None = None
) -> None:
    """Closes it. With `suppressed_by`, an analyst's name, detections like its own count for nothing from now on."""
    if not reason.strip():
        raise BadInputError("reason: closing an incident needs a reason")
    if suppressed_by and verdict != "benign":
        raise BadInputError("suppress: only an incident that is closed as benign can suppress its like")
    known = frozenset(it.key for it in incident.sightings)
    _change(metadata, incident, status="closed", verdict=verdict, reason=reason, closed_with=known)
    if suppressed_by:
        decision = incident.id, reason, suppressed_by, time.time_ns()
        alike = (it.series for it in incident.sightings)
        triage.add_suppressions(
            metadata, (Suppression(it.likeness, it.rule.name, it.host, it.description, *decision) for it in alike)
        )


def _change(metadata: MetadataStore, incident: Incident, **changes: object) -> None:
    """Saves the change under the incident's id, and under each merged id that has an older decision."""
    incident.triage = replace(incident.triage, changed=time.time_ns(), **changes)
    decided = triage.load_triage(metadata).keys() & incident.ids
    triage.save_triage(metadata, {incident.id, *decided}, incident.triage)
