"""Takes a log that was dropped on the UI, and lists and deletes datasets."""

from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool

from backtrail_graph.errors import BadInputError
from backtrail_graph.store import Store
from backtrail_ingest.logs import datasets
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import Source
from backtrail_query.import_schemas import DatasetList, ImportView, dataset_list, import_view

LARGEST_UPLOAD = 2**30

router = APIRouter(tags=["imports"])

_RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.post("/imports", status_code=201, openapi_extra=_RAW_BODY)
async def import_file(
    request: Request,
    name: Annotated[str, Query(min_length=1, max_length=255, description="The file's name, and so the dataset's.")],
    host: Annotated[str | None, Query(max_length=255)] = None,
) -> ImportView:
    """The body is one log or recording as it is, compressed or not, of at most 1 GiB."""
    too_large = HTTPException(413, "an upload may be 1 GiB at most; compress the file, or use `backtrail import`")
    if int(request.headers.get("content-length", 0)) > LARGEST_UPLOAD:
        raise too_large
    with NamedTemporaryFile(prefix="backtrail-upload-") as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
            if upload.tell() > LARGEST_UPLOAD:
                raise too_large
        upload.flush()
        return await run_in_threadpool(_import, request.app.state.store, Source(name, Path(upload.name)), host)


def _import(store: Store, source: Source, host: str | None) -> ImportView:
    report = ImportJob([source], Options(host)).into_store(store, source.name)
    if report.rejected and not report.batches:
        raise BadInputError(report.warnings[-1])
    return import_view(source.name, report)


@router.get("/datasets")
def list_datasets(request: Request) -> DatasetList:
    return dataset_list(request.app.state.store)


@router.delete("/datasets/{name:path}", status_code=204)
def delete_dataset(request: Request, name: str) -> None:
    """Removes all that no other dataset has also reported."""
    datasets.delete_dataset(request.app.state.store, name)
