"""Alerts in, and their results out."""

import asyncio
import gzip
import io
import time
import zlib
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from backtrail_api.alerts import queue
from backtrail_api.alerts.enrichment import Results
from backtrail_api.alerts.queue import AlertFilter, AlertQuery
from backtrail_api.alerts.schemas import (
    AlertFilters,
    AlertList,
    AlertSummary,
    AlertView,
    BulkTriage,
    Choice,
    Intake,
    Triage,
    Triaged,
)
from backtrail_api.auth.guard import CurrentCaller
from backtrail_api.auth.limits import MAX_ALERTS_BODY, too_large
from backtrail_api.dependencies import Db
from backtrail_api.problems import problem
from backtrail_graph.errors import BadInputError

router = APIRouter(prefix="/alerts", tags=["alerts"])

Wait = Annotated[float, Query(ge=0, le=120, description="Seconds to wait for a pending alert's events")]
Zone = Annotated[str | None, Query(description="The zone of fast.log's times, such as Europe/Oslo")]

_ANY_BODY = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


@router.post("", status_code=202, response_model=Intake, openapi_extra=_ANY_BODY)
async def post_alerts(request: Request, wait: Wait = 0, timezone: Zone = None) -> Intake | Response:
    """Takes a sensor's output as it is, whatever the Content-Type. Answers 400 if there are faults and no alert."""
    zone, body = _zone(timezone), await request.body()
    if body.startswith(b"\x1f\x8b"):
        body = await run_in_threadpool(_inflated, body)
    if not body.strip():
        raise BadInputError("the body is empty")
    intake: Intake = await request.app.state.desk.take(body, zone)
    if intake.rejected and not intake.alerts:
        detail = "; ".join(f"line {fault.line}: {fault.detail}" for fault in intake.rejected[:3])
        return problem(400, detail, **intake.model_dump(exclude={"alerts"}))
    deadline = time.monotonic() + wait
    for receipt in intake.alerts if wait else ():
        receipt.result = await get_alert(receipt.id, request, deadline - time.monotonic())
        if time.monotonic() >= deadline:
            break
    return intake


@router.get("")
def list_alerts(database: Db, query: Annotated[AlertQuery, Query()]) -> AlertList:
    """One row for each storm, newest first."""
    return queue.listing(database, query)


@router.patch("")
def triage_alerts(body: BulkTriage, database: Db, wanted: Annotated[AlertFilter, Query()]) -> Triaged:
    """Changes every storm that the filters leave."""
    return Triaged(count=queue.triage_all(database, wanted, body))


@router.get("/filters")
def list_alert_filters(database: Db) -> AlertFilters:
    return queue.filters(database)


@router.get("/{alert_id}")
async def get_alert(alert_id: str, request: Request, wait: Wait = 0) -> AlertView:
    """The match as the graph now stands, with entry points and impact."""
    results: Results = request.app.state.results
    deadline = time.monotonic() + wait
    while True:
        alert = await run_in_threadpool(results.of, alert_id)
        if alert.match.quality != "pending" or time.monotonic() >= deadline or await request.is_disconnected():
            return alert
        await asyncio.sleep(min(0.25, deadline - time.monotonic()))


@router.patch("/{alert_id}")
def triage_alert(alert_id: str, body: Triage, database: Db) -> AlertSummary:
    return queue.triage(database, alert_id, body)


@router.put("/{alert_id}/match")
def choose_match(alert_id: str, body: Choice, request: Request, caller: CurrentCaller) -> AlertView:
    """Settles which of the candidates the alert is about."""
    results: Results = request.app.state.results
    results.choose(alert_id, body.node, caller.name)
    return results.of(alert_id)


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (LookupError, ValueError, OSError):
        raise BadInputError(f"timezone: {name!r} is not the name of a zone, such as Europe/Oslo") from None


def _inflated(body: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_ALERTS_BODY + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInputError(f"the body is not valid gzip: {error}") from None
    if len(inflated) > MAX_ALERTS_BODY:
        raise too_large(MAX_ALERTS_BODY)
    return inflated
