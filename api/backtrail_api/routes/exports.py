"""Reports and machine formats, of a case or of one trace."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from backtrail_api.auth.guard import CurrentCaller, record_audit
from backtrail_api.cases import evidence
from backtrail_api.cases.schemas import Snapshot
from backtrail_api.dependencies import Db, GraphReader
from backtrail_api.exports.contents import ExportContents, contents_of_case, contents_of_trace
from backtrail_api.exports.draft import Draft, draft
from backtrail_api.exports.formats import FORMATS, FormatName
from backtrail_api.exports.masking import masked
from backtrail_api.exports.story import Story
from backtrail_api.fields import Line, Serial

router = APIRouter(tags=["exports"])

_FILES: dict[int | str, dict[str, Any]] = {200: {"content": {format.media_type: {} for format in FORMATS.values()}}}
_INERT = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox"


class Export(BaseModel):
    format: FormatName = "html"
    redact: list[Line] = Field([], max_length=100, description="More words to mask, such as a host's or user's name")
    preview: bool = Field(False, description="For a frame of the UI, not for saving")


Wanted = Annotated[Export, Query()]


@router.get("/cases/{case_id}/export", response_class=Response, responses=_FILES)
def export_case(case_id: Serial, wanted: Wanted, request: Request, database: Db) -> Response:
    """Made from the frozen evidence alone."""
    return _file(request, contents_of_case(database, case_id), wanted, f"case-{case_id}")


@router.get("/cases/{case_id}/draft")
def draft_report(case_id: Serial, database: Db) -> Draft:
    """The sentences of the report's first page, as the frozen evidence gives them."""
    return draft(Story(contents_of_case(database, case_id)))


@router.post("/export", response_class=Response, responses=_FILES)
def export_trace(
    body: Snapshot, wanted: Wanted, request: Request, caller: CurrentCaller, database: Db, reader: GraphReader
) -> Response:
    """Stores nothing."""
    record_audit(request, caller.name, f"{body.query.direction} from {body.query.select}")
    return _file(
        request, contents_of_trace(evidence.view(evidence.freeze(database, reader, body, caller.name))), wanted, "trace"
    )


def _file(request: Request, contents: ExportContents, wanted: Export, name: str) -> Response:
    format = FORMATS[wanted.format]
    disposition = f'{"inline" if wanted.preview else "attachment"}; filename="backtrail-{name}.{format.extension}"'
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": _INERT}
    return Response(
        format.write(masked(contents, wanted.redact, secrets=request.state.masked)), 200, headers, format.media_type
    )
