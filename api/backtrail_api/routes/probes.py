"""What an orchestrator and Prometheus ask. None of it needs a token."""

import shutil
import time

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import func, select

from backtrail_api.database.tables import Delivery, StoredAlert
from backtrail_api.dependencies import Db
from backtrail_api.metrics import ALERTS_DUE, DATABASE_UP, DELIVERIES_WAITING
from backtrail_graph.errors import UnreachableError

_LEAST_FREE_BYTES = 16 * 2**20  # less than one transaction may need

router = APIRouter(tags=["probes"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def readiness(request: Request, database: Db) -> dict[str, str]:
    """Answers 503 while the graph store or the database is out of reach, or the data folder's disk is full."""
    request.app.state.store.runs([])
    database.revision()
    data = database.settings.data
    if data.is_dir() and shutil.disk_usage(data).free < _LEAST_FREE_BYTES:
        raise UnreachableError("the disk that holds the data folder is full")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(database: Db) -> Response:
    try:
        with database.reading() as session:
            ALERTS_DUE.set(session.scalar(select(func.count()).where(StoredAlert.due <= time.time_ns())) or 0)
            DELIVERIES_WAITING.set(session.scalar(select(func.count(Delivery.due))) or 0)
        DATABASE_UP.set(1)
    except UnreachableError:
        DATABASE_UP.set(0)
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
