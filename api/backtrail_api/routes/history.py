"""Lets a trace go on in the archive."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request

from backtrail_api.dependencies import GraphReader
from backtrail_api.restores import Restores
from backtrail_api.routes.graph import Asked
from backtrail_graph.model.restored import MOST_HOURS
from backtrail_query.history.schemas import ArchiveView, RestoreStatus

router = APIRouter(tags=["history"])


async def _restores(request: Request) -> Restores:
    restores: Restores = request.app.state.restores
    return restores


Running = Annotated[Restores, Depends(_restores)]
RestoreId = Annotated[str, Path(pattern="^[0-9a-f]{1,32}$")]


@router.get("/archive")
def get_archive(restores: Running) -> ArchiveView:
    """Whether traces can go on in an archive."""
    return ArchiveView(available=restores.available)


@router.post("/trace/{direction}/restore", status_code=202)
def start_restore(
    restores: Running,
    reader: GraphReader,
    question: Asked,
    max_hours: Annotated[int, Query(ge=1, le=10_000, description="Counted over all hosts")] = MOST_HOURS,
) -> RestoreStatus:
    """Loads from the archive the hosts and hours that this trace needs. Ask for the trace again once that is done."""
    return restores.start(reader, question, max_hours)


@router.get("/restores/{restore_id}")
def get_restore(restores: Running, restore_id: RestoreId) -> RestoreStatus:
    """The progress of a restore, or how it ended."""
    return restores.status(restore_id)


@router.delete("/restores/{restore_id}", status_code=204)
def cancel_restore(restores: Running, restore_id: RestoreId) -> None:
    """Stops a restore. What it has loaded stays until it expires."""
    restores.cancel(restore_id)
