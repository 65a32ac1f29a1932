"""Serves the original lines of flows, and lists the files that were imported."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from backtrail_query.sources import SourceFileList, SourceList, source_file_list, source_list

router = APIRouter(tags=["imports"])


@router.get("/source")
def get_source(
    request: Request, origin: Annotated[list[str], Query(max_length=200, description="An edge's `origin`.")]
) -> SourceList:
    """The lines of the record at each origin. One whose lines are not kept, such as a collector's, is left out."""
    return source_list(request.app.state.store, origin)


@router.get("/source-files")
def list_source_files(request: Request, dataset: str | None = None) -> SourceFileList:
    """The files of one dataset or of all, each with its SHA-256."""
    return source_file_list(request.app.state.store, dataset)
