"""Cases. Every change answers with the whole case as it then stands."""

from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response

from backtrail_api.auth.guard import CurrentCaller, record_audit
from backtrail_api.auth.policy import Caller
from backtrail_api.cases import changes, evidence, records
from backtrail_api.cases.records import CaseQuery
from backtrail_api.cases.schemas import (
    AlertIds,
    CaseChange,
    CaseList,
    CaseView,
    Comparison,
    EvidenceView,
    Frozen,
    NewCase,
    NewNote,
    NoteChange,
    Snapshot,
)
from backtrail_api.database import Database
from backtrail_api.database.tables import Evidence
from backtrail_api.dependencies import Db, GraphReader
from backtrail_api.fields import TECHNIQUE, Serial
from backtrail_graph.tracking.reader import Reader

router = APIRouter(prefix="/cases", tags=["cases"])

Technique = Annotated[str, Path(pattern=TECHNIQUE, examples=["T1059.004"])]
IdempotencyKey = Annotated[str | None, Header(max_length=100, description="A retry with the same key opens no other")]


@router.get("")
def list_cases(database: Db, caller: CurrentCaller, query: Annotated[CaseQuery, Query()]) -> CaseList:
    """Newest first."""
    return records.listing(database, query, caller)


@router.post("", status_code=201)
def open_case(
    body: NewCase,
    request: Request,
    caller: CurrentCaller,
    database: Db,
    reader: GraphReader,
    idempotency_key: IdempotencyKey = None,
) -> CaseView:
    """The caller owns it. Each alert brings its storm, and the storm's later alerts follow."""
    frozen = _freeze(request, caller, database, reader, body.evidence) if body.evidence else None
    return records.view(database, changes.open_case(database, body, caller.name, frozen, idempotency_key))


@router.get("/{case_id}")
def get_case(case_id: Serial, database: Db) -> CaseView:
    return records.view(database, case_id)


@router.patch("/{case_id}")
def change_case(case_id: Serial, body: CaseChange, database: Db) -> CaseView:
    """The case's alerts follow its owner, and close and reopen with it."""
    changes.change(database, case_id, body)
    return records.view(database, case_id)


@router.delete("/{case_id}", status_code=204)
def delete_case(case_id: Serial, caller: CurrentCaller, database: Db) -> None:
    """For an admin, or for whoever opened it if all its notes and evidence are theirs. Its alerts stay."""
    changes.delete_case(database, case_id, caller)


@router.post("/{case_id}/alerts")
def attach_alerts(case_id: Serial, body: AlertIds, database: Db) -> CaseView:
    changes.attach(database, case_id, body.alerts)
    return records.view(database, case_id)


@router.delete("/{case_id}/alerts/{alert_id}")
def detach_alert(case_id: Serial, alert_id: str, database: Db) -> CaseView:
    changes.detach(database, case_id, alert_id)
    return records.view(database, case_id)


@router.put("/{case_id}/techniques/{technique}")
def tag_technique(case_id: Serial, technique: Technique, database: Db) -> CaseView:
    changes.tag(database, case_id, technique, present=True)
    return records.view(database, case_id)


@router.delete("/{case_id}/techniques/{technique}")
def untag_technique(case_id: Serial, technique: Technique, database: Db) -> CaseView:
    changes.tag(database, case_id, technique, present=False)
    return records.view(database, case_id)


@router.post("/{case_id}/notes", status_code=201)
def add_note(case_id: Serial, body: NewNote, caller: CurrentCaller, database: Db) -> CaseView:
    changes.add_note(database, case_id, body, caller.name)
    return records.view(database, case_id)


@router.put("/{case_id}/notes/{note_id}")
def change_note(case_id: Serial, note_id: Serial, body: NoteChange, caller: CurrentCaller, database: Db) -> CaseView:
    """For its author or an admin."""
    changes.change_note(database, case_id, note_id, body, caller)
    return records.view(database, case_id)


@router.delete("/{case_id}/notes/{note_id}")
def delete_note(case_id: Serial, note_id: Serial, caller: CurrentCaller, database: Db) -> CaseView:
    """For its author or an admin."""
    changes.delete_note(database, case_id, note_id, caller)
    return records.view(database, case_id)


@router.post("/{case_id}/evidence", status_code=201)
def freeze_evidence(
    case_id: Serial, body: Snapshot, request: Request, caller: CurrentCaller, database: Db, reader: GraphReader
) -> CaseView:
    """The server runs the trace itself, so what is frozen is what the graph said."""
    evidence.add_to_case(database, case_id, _freeze(request, caller, database, reader, body))
    return records.view(database, case_id)


@router.get("/{case_id}/evidence/{evidence_id}")
def get_evidence(case_id: Serial, evidence_id: Serial, database: Db) -> EvidenceView:
    return evidence.view(evidence.load(database, case_id, evidence_id))


@router.get("/{case_id}/evidence/{evidence_id}/file", response_model=Frozen)
def download_evidence(case_id: Serial, evidence_id: Serial, database: Db) -> Response:
    """The very bytes whose hash a report's manifest gives. Nothing in them is masked."""
    headers = {"Content-Disposition": f'attachment; filename="case-{case_id}-evidence-{evidence_id}.json"'}
    return Response(evidence.load(database, case_id, evidence_id).content, 200, headers, "application/json")


@router.get("/{case_id}/evidence/{evidence_id}/comparison")
def compare_evidence(case_id: Serial, evidence_id: Serial, database: Db, reader: GraphReader) -> Comparison:
    return evidence.compare(database, reader, evidence.view(evidence.load(database, case_id, evidence_id)))


@router.delete("/{case_id}/evidence/{evidence_id}")
def delete_evidence(case_id: Serial, evidence_id: Serial, caller: CurrentCaller, database: Db) -> CaseView:
    """For its author or an admin."""
    evidence.delete(database, case_id, evidence_id, caller)
    return records.view(database, case_id)


def _freeze(request: Request, caller: Caller, database: Database, reader: Reader, snapshot: Snapshot) -> Evidence:
    frozen = evidence.freeze(database, reader, snapshot, caller.name)
    question = f"{snapshot.query.direction} from {snapshot.query.select}"
    record_audit(request, caller.name, f"{frozen.title} ({question}), SHA-256 {frozen.sha256}")
    return frozen
