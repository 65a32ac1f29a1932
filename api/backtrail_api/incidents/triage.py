"""Applies an analyst's decisions to an incident."""

from contextlib import suppress

from pydantic import Field

from backtrail_api.cases import changes, evidence, records
from backtrail_api.cases.schemas import CaseChange, NewCase, NewNote, Snapshot
from backtrail_api.database import Database
from backtrail_api.fields import Body, Line
from backtrail_detect.incidents import lifecycle
from backtrail_detect.incidents.incident import Incident, find_incident
from backtrail_detect.incidents.triage import Status, Verdict
from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.model.types import Direction
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.incidents.service import incident_view


class IncidentChange(Body):
    """A field that is left out stays as it is."""

    status: Status | None = None
    owner: Line | None = Field(default=None, description="Null for nobody")
    reason: Line | None = Field(default=None, description="Why it is closed; closing needs one")
    verdict: Verdict | None = None
    suppress: bool = Field(default=False, description="With the verdict benign: its like counts for nothing from now")


def change_incident(store: Store, incident_id: str, change: IncidentChange, analyst: str) -> Incident:
    incident = find_incident(store, incident_id)
    if change.status == "closed":
        lifecycle.close(
            store.metadata, incident, change.reason or "", change.verdict, analyst if change.suppress else None
        )
    elif change.reason or change.verdict or change.suppress:
        raise BadInputError("status: reason, verdict and suppress go with the status closed")
    elif change.status:
        lifecycle.set_open(store.metadata, incident, change.status)
    if "owner" in change.model_fields_set:
        lifecycle.assign(store.metadata, incident, change.owner)
    return find_incident(store, incident.id)


def case_for(database: Database, reader: Reader, incident_id: str, analyst: str) -> int:
    """Returns the incident's case. If it has none, opens one with its account, techniques and frozen traces."""
    incident = find_incident(reader.store, incident_id)
    if incident.triage.case:
        with suppress(NoMatchError):  # it has been deleted
            return records.view(database, incident.triage.case).id
    view = incident_view(reader, incident.id)
    queries = ({"select": f"incident:{incident.id}", "direction": direction} for direction in Direction)
    frozen = [evidence.freeze(database, reader, Snapshot.model_validate({"query": it}), analyst) for it in queries]
    case = changes.open_case(database, NewCase(title=view.title[:300]), analyst)
    account = {"version": 1, "severity": view.severity}
    changes.change(database, case, CaseChange.model_validate(account))
    changes.add_note(
        database, case, NewNote.model_validate({"text": "\n".join(it.text for it in view.account)}), analyst
    )
    for technique in dict.fromkeys(technique for it in view.detections for technique in it.techniques):
        changes.tag(database, case, technique, present=True)
    for snapshot in frozen:
        evidence.add_to_case(database, case, snapshot)
    lifecycle.attach_case(reader.store.metadata, incident, case, analyst)
    return case
