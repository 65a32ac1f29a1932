"""The overview."""

from typing import Annotated

from fastapi import APIRouter, Query

from backtrail_api.dependencies import GraphReader
from backtrail_api.routes.parameters import Referenced
from backtrail_query.overview.schemas import Overview, OverviewQuery
from backtrail_query.overview.service import overview

router = APIRouter(tags=["graph"])


@router.get("/overview")
def get_overview(reader: GraphReader, references: Referenced, query: Annotated[OverviewQuery, Query()]) -> Overview:
    """Where to start: incidents, activity, logins, peers and what is rare or new. Every row opens a trace."""
    return overview(reader, query, references)
