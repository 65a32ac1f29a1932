"""Takes what was dropped on the UI, reports on its import, and lists and deletes datasets."""

import asyncio
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from backtrail_api.dependencies import set_on_disconnect
from backtrail_api.uploads import Upload, cancel_upload, import_status
from backtrail_detect.review import review_spans
from backtrail_ingest.logs import datasets
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import check_options
from backtrail_query.import_schemas import DatasetList, ImportStatus, ImportView, dataset_list

LARGEST_UPLOAD = 2**30

router = APIRouter(tags=["imports"])

_RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


@router.post(
    "/imports",
    status_code=201,
    response_model=ImportView,
    responses={202: {"model": ImportStatus, "description": "With `background`"}},
    openapi_extra=_RAW_BODY,
)
async def import_file(
    request: Request,
    name: Annotated[
        str, Query(min_length=1, max_length=255, description="The file's name, and the dataset's unless it is taken.")
    ],
    host: Annotated[str | None, Query(max_length=255, description="The host of the logs that name none.")] = None,
    timezone: Annotated[str | None, Query(max_length=64, description="The zone of the times that have none.")] = None,
    background: Annotated[bool, Query(description="Answer at once, and report at GET /imports/{dataset}.")] = False,
) -> ImportView | JSONResponse:
    """The body is one log, recording or archive of them as it is, of at most 1 GiB. Send several files as one tar."""
    options = Options(timezone=timezone or None, default_host=(host or "").strip() or None)
    check_options(options)
    upload = await _receive(request, name, options)
    if background:
        upload.start()
        return JSONResponse(ImportStatus(dataset=upload.dataset, state="running").model_dump(), 202)
    watcher = asyncio.create_task(set_on_disconnect(request, upload.cancelled))
    try:
        return await run_in_threadpool(upload.run)
    finally:
        watcher.cancel()


async def _receive(request: Request, name: str, options: Options) -> Upload:
    too_large = HTTPException(413, "an upload may be 1 GiB at most; compress the file, or use `backtrail import`")
    if int(request.headers.get("content-length", 0)) > LARGEST_UPLOAD:
        raise too_large
    with ExitStack() as on_failure:
        content = on_failure.enter_context(TemporaryFile())
        try:
            async for chunk in request.stream():
                await run_in_threadpool(content.write, chunk)
                if content.tell() > LARGEST_UPLOAD:
                    raise too_large
        except ClientDisconnect:
            raise HTTPException(400, "the upload was broken off") from None
        state = request.app.state
        upload = await run_in_threadpool(Upload, state.store, state.database, name, content, options)
        on_failure.pop_all()
        return upload


@router.get("/imports/{dataset:path}")
def get_import(request: Request, dataset: str) -> ImportStatus:
    """The progress of an upload, or the report of a dataset's latest import."""
    return import_status(request.app.state.store, dataset)


@router.delete("/imports/{dataset:path}", status_code=204)
def cancel_import(request: Request, dataset: str) -> None:
    """Stops the import of an upload, and removes what it has added. Its state becomes `cancelled` once that is done."""
    cancel_upload(request.app.state.store, dataset)


@router.get("/datasets")
def list_datasets(request: Request) -> DatasetList:
    return dataset_list(request.app.state.store)


@router.delete("/datasets/{name:path}", status_code=204)
def delete_dataset(request: Request, name: str) -> None:
    """Removes all that no other dataset has also reported, and the dataset's lines."""
    datasets.delete_dataset(request.app.state.store, name, review_spans)
