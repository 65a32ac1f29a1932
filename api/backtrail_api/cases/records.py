"""Reads cases, and locks one for a change."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from backtrail_api.alerts import queue
from backtrail_api.auth.policy import ANALYSTS, Caller
from backtrail_api.cases import search
from backtrail_api.cases.schemas import CaseList, CaseStatus, CaseSummary, CaseView, EvidenceSummary, NoteView
from backtrail_api.database import Database
from backtrail_api.database.pagination import CURSOR, page
from backtrail_api.database.tables import Case, Evidence, Note, StoredAlert, Table
from backtrail_api.fields import storable
from backtrail_api.search import words
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import format_time

_TIMES = {"created", "updated", "frozen"}


class CaseQuery(BaseModel):
    q: str | None = Field(None, max_length=1000, description="Words in its text, notes, alerts or evidence")
    indicator: str | None = Field(None, max_length=1000, description="A whole address, name, path or hash in those")
    status: list[CaseStatus] = []
    owner: str | None = Field(None, description=f"{queue.NOBODY} for nobody")
    cursor: Annotated[str | None, Field(pattern=CURSOR)] = None
    limit: int = Field(100, ge=1, le=1000)


def listing(database: Database, wanted: CaseQuery, caller: Caller) -> CaseList:
    if wanted.q or wanted.indicator:
        search.index(database)
    query = select(Case).filter_by(deleted=None)
    if wanted.status:
        query = query.where(Case.status.in_(wanted.status))
    if wanted.owner:
        query = query.filter_by(owner=None if wanted.owner == queue.NOBODY else wanted.owner)
    with database.reading() as session:
        finder = search.CaseSearch(session, sees_prose=caller.scope in ANALYSTS)
        query = query.where(*map(finder.holds_word, words(wanted.q)))
        if wanted.indicator:
            query = query.where(finder.holds_indicator(storable(wanted.indicator)))
        cases, cursor = page(session, query, Case.id, wanted.cursor, wanted.limit)
    return CaseList(cases=[CaseSummary(**fields_of(case, CaseSummary)) for case in cases], next_cursor=cursor)


def view(database: Database, case_id: int) -> CaseView:
    with database.reading() as session:
        case = _stored(session, case_id)
        own = StoredAlert.case_id == case_id
        leaders = select(StoredAlert.id).where(own, StoredAlert.leads).correlate(None)
        shown = queue.SUMMARIES.where(own, or_(StoredAlert.leads, StoredAlert.storm.not_in(leaders)))
        alerts = session.scalars(shown.order_by(StoredAlert.at)).all()
        notes = session.scalars(select(Note).filter_by(case_id=case_id).order_by(Note.id)).all()
        evidence = session.scalars(select(Evidence).filter_by(case_id=case_id).order_by(Evidence.id)).all()
    return CaseView.model_validate(
        fields_of(case, CaseView)
        | {
            "alerts": [queue.summary(alert, database.settings.origin) for alert in alerts],
            "notes": [fields_of(note, NoteView) for note in notes],
            "evidence": [fields_of(frozen, EvidenceSummary) for frozen in evidence],
        }
    )


@contextmanager
def editing(database: Database, case_id: int) -> Iterator[tuple[Session, Case]]:
    """Yields a case in a write transaction. It takes the alerts' lock, since a storm may be joining the case."""
    with database.writing("alerts") as session:
        case = _stored(session, case_id)
        case.updated = time.time_ns()
        yield session, case


def fields_of(row: Table, shape: type[BaseModel]) -> dict[str, Any]:
    """Returns the row's values for the schema's fields, with times formatted."""
    values = {name: getattr(row, name) for name in shape.model_fields if hasattr(row, name)}
    return values | {name: format_time(values[name]) for name in _TIMES & values.keys()}


def _stored(session: Session, case_id: int) -> Case:
    case = session.get(Case, case_id)
    if not case or case.deleted:
        raise NoMatchError(f"there is no case {case_id}")
    return case
