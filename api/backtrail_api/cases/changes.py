"""Applies changes to a case. Concurrent changes to different fields are merged; a second to one field is refused."""

import time
from collections.abc import Sequence
from typing import get_args

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from backtrail_api.alerts import queue
from backtrail_api.auth.policy import Caller, require_author
from backtrail_api.cases.records import editing
from backtrail_api.cases.schemas import CaseChange, NewCase, NewNote, NoteChange
from backtrail_api.database import Database
from backtrail_api.database.tables import Case, Evidence, Note, StoredAlert
from backtrail_api.problems import BadFieldError
from backtrail_graph.errors import ConflictError, NoMatchError
from backtrail_query.alerts.model import Severity

_CLOSE_REASONS = {"malicious": "resolved", "benign": "benign", "false_positive": "false_positive"}
"""Why a case's alerts are closed with it, by its verdict."""


def open_case(
    database: Database, new: NewCase, author: str, evidence: Evidence | None = None, key: str | None = None
) -> int:
    """Opens a case and returns its id. A retry under the same key returns the case that the first try opened."""
    with database.writing("alerts") as session:
        earlier = select(Case.id).filter_by(idempotency_key=key, created_by=author, deleted=None)
        if key and (case_id := session.scalar(earlier)):
            return case_id
        alerts = [queue.stored(session, alert_id) for alert_id in new.alerts]
        if not (new.title or alerts):
            raise BadFieldError("title", "A case needs a title or an alert.")
        severity = max((alert.severity for alert in alerts), key=get_args(Severity).index, default="medium")
        case = Case(title=new.title or alerts[0].rule[:300], severity=severity, owner=author, created_by=author)
        case.idempotency_key = key
        session.add(case)
        session.flush()
        _attach(session, case, new.alerts)
        if evidence:
            evidence.case_id = case.id
            session.add(evidence)
        return case.id


def delete_case(database: Database, case_id: int, caller: Caller) -> None:
    """Removes a case's text, notes and evidence. Its alerts stay in the queue."""
    with editing(database, case_id) as (session, case):
        require_author(caller, case.created_by)
        for part in (Note, Evidence):
            for author in session.scalars(select(part.author).filter_by(case_id=case_id).distinct()).all():
                require_author(caller, author)
            session.execute(delete(part).filter_by(case_id=case_id))
        _update_alerts(session, case, case_id=None)
        case.title = case.summary = case.root_cause = case.impact = case.actions = case.questions = ""
        case.deleted = time.time_ns()


def change(database: Database, case_id: int, wanted: CaseChange) -> None:
    given = wanted.model_dump(exclude_unset=True, exclude={"version"})
    with editing(database, case_id) as (session, case):
        values = {
            field: value
            for field, value in given.items()
            if value != getattr(case, field) and (value is not None or field == "owner")
        }
        if clashes := [field for field in values if case.changed_in.get(field, 0) > wanted.version]:
            raise ConflictError(f"someone else has changed the {' and '.join(clashes)}; nothing of yours was saved")
        case.version += 1
        case.changed_in = case.changed_in | dict.fromkeys(values, case.version)
        if "owner" in values:
            _update_alerts(session, case, owner=values["owner"])
        if "status" in values and "closed" in (case.status, values["status"]):
            status = "closed" if values["status"] == "closed" else "investigating"
            reason = _CLOSE_REASONS.get(values.get("verdict", case.verdict))
            _update_alerts(session, case, status=status, close_reason=reason)
        for field, value in values.items():
            setattr(case, field, value)


def attach(database: Database, case_id: int, alert_ids: Sequence[str]) -> None:
    with editing(database, case_id) as (session, case):
        _attach(session, case, alert_ids)


def detach(database: Database, case_id: int, alert_id: str) -> None:
    with editing(database, case_id) as (session, _):
        if queue.stored(session, alert_id).case_id != case_id:
            raise NoMatchError(f"alert {alert_id} is not in case {case_id}")
        session.execute(
            update(StoredAlert).filter_by(case_id=case_id).where(queue.with_its_storm(alert_id)).values(case_id=None)
        )


def tag(database: Database, case_id: int, technique: str, *, present: bool) -> None:
    with editing(database, case_id) as (_, case):
        case.techniques = sorted({*case.techniques, technique} - (set() if present else {technique}))


def add_note(database: Database, case_id: int, new: NewNote, author: str) -> None:
    with editing(database, case_id) as (session, _):
        session.add(Note(case_id=case_id, author=author, **new.model_dump()))


def change_note(database: Database, case_id: int, note_id: int, wanted: NoteChange, caller: Caller) -> None:
    with editing(database, case_id) as (session, _):
        note = _own_note(session, case_id, note_id, caller)
        if note.version != wanted.version:
            raise ConflictError("the note has changed since you read it; nothing of yours was saved")
        note.text, note.at, note.host, note.version = wanted.text, wanted.at, wanted.host, note.version + 1


def delete_note(database: Database, case_id: int, note_id: int, caller: Caller) -> None:
    with editing(database, case_id) as (session, _):
        session.delete(_own_note(session, case_id, note_id, caller))


def _own_note(session: Session, case_id: int, note_id: int, caller: Caller) -> Note:
    note = session.get(Note, note_id)
    if not note or note.case_id != case_id:
        raise NoMatchError(f"case {case_id} has no note {note_id}")
    require_author(caller, note.author)
    return note


def _attach(session: Session, case: Case, alert_ids: Sequence[str]) -> None:
    """Adds alerts and their storms to the case, moving any that are in another case."""
    for alert_id in alert_ids:
        case.techniques = sorted({*case.techniques, *queue.stored(session, alert_id).techniques})
        status = "closed" if case.status == "closed" else "investigating"
        values = {"case_id": case.id, "status": status, "owner": func.coalesce(StoredAlert.owner, case.owner)}
        session.connection().execute(update(StoredAlert).where(queue.with_its_storm(alert_id)).values(values))


def _update_alerts(session: Session, case: Case, **values: str | None) -> None:
    session.connection().execute(update(StoredAlert).filter_by(case_id=case.id).values(values))
