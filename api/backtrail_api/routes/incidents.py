"""Incidents, and the suppressions that closing them can add."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from backtrail_api.auth.guard import CurrentCaller
from backtrail_api.cases import records
from backtrail_api.cases.schemas import CaseView
from backtrail_api.dependencies import Db, GraphReader
from backtrail_api.incidents.triage import IncidentChange, case_for, change_incident
from backtrail_detect.incidents import triage
from backtrail_query.incidents import service
from backtrail_query.incidents.schemas import (
    IncidentList,
    IncidentQuery,
    IncidentSummary,
    IncidentView,
    SuppressionList,
)

router = APIRouter(tags=["incidents"])


@router.get("/incidents")
def list_incidents(reader: GraphReader, query: Annotated[IncidentQuery, Query()]) -> IncidentList:
    """Best first."""
    return service.incident_list(reader, query)


@router.get("/incidents/{incident_id}")
def get_incident(incident_id: str, reader: GraphReader) -> IncidentView:
    """The id of an incident that has merged into an older one gives that one."""
    return service.incident_view(reader, incident_id)


@router.patch("/incidents/{incident_id}")
def triage_incident(
    incident_id: str, body: IncidentChange, caller: CurrentCaller, reader: GraphReader
) -> IncidentSummary:
    """Reopening an incident lifts the suppressions that closing it added."""
    return service.summary(reader, change_incident(reader.store, incident_id, body, caller.name))


@router.post("/incidents/{incident_id}/case", status_code=201)
def open_incident_case(incident_id: str, caller: CurrentCaller, database: Db, reader: GraphReader) -> CaseView:
    """Opens a case with the incident's account and both its traces, or gives the case that it already has."""
    return records.view(database, case_for(database, reader, incident_id, caller.name))


@router.get("/suppressions")
def list_suppressions(request: Request) -> SuppressionList:
    """Newest first."""
    return service.suppression_list(request.app.state.store)


@router.delete("/suppressions/{suppression_id}", status_code=204)
def lift_suppression(suppression_id: str, request: Request) -> None:
    """The detections that it covered count again, the earlier ones too."""
    triage.lift_suppression(request.app.state.store.metadata, suppression_id)
