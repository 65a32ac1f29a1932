"""What code ran, and the sealed frames behind a case."""

from fastapi import APIRouter, Request, Response

from backtrail_api.cases import evidence, records
from backtrail_api.dependencies import Db, GraphReader
from backtrail_api.fields import Serial
from backtrail_api.routes.parameters import Selected
from backtrail_graph.errors import NoMatchError
from backtrail_ingest.integrity.frame_export import as_recording, excerpt
from backtrail_query.loaded_code import LoadedList, loaded_by

router = APIRouter(tags=["integrity"])

_RECORDING = "application/octet-stream"


@router.get("/loaded")
def list_loaded(subject: Selected, reader: GraphReader) -> LoadedList:
    """The program, scripts, loader and libraries of a process, oldest first."""
    return loaded_by(reader, subject.node(reader))


@router.get("/cases/{case_id}/frames", response_class=Response, responses={200: {"content": {_RECORDING: {}}}})
def export_frames(case_id: Serial, request: Request, database: Db) -> Response:
    """A recording for `backtrail verify --excerpt`. Nothing in it is masked, and it holds more than the case shows."""
    frames = []
    for summary in records.view(database, case_id).evidence:
        trace = evidence.view(evidence.load(database, case_id, summary.id)).trace
        origins = {edge.origin for edge in trace.edges if edge.origin}
        frames += excerpt(request.app.state.store, [node.id for node in trace.nodes], origins)
    if not frames:
        raise NoMatchError(f"case {case_id} has no sealed frames: its evidence is unsealed, or past retention")
    headers = {"Content-Disposition": f'attachment; filename="backtrail-case-{case_id}.btr"'}
    return Response(as_recording(frames), 200, headers, _RECORDING)
