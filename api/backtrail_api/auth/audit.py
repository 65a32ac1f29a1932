"""Writes and lists the audit trail. No route removes an entry, or changes it once its request has ended."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, or_, select, update
from sqlalchemy.orm import Session

from backtrail_api.auth.schemas import AuditEntry, AuditFilters, AuditList
from backtrail_api.database import Database
from backtrail_api.database.pagination import CURSOR, page
from backtrail_api.database.tables import AuditRow
from backtrail_api.fields import storable
from backtrail_api.search import words
from backtrail_graph.masking.text import mask_text
from backtrail_graph.model.times import format_time

_MAX_TARGET_LENGTH = 25_000


class AuditQuery(BaseModel):
    q: str | None = Field(None, max_length=1000, description="Words in any column")
    actor: str | None = None
    action: str | None = Field(None, description="An operation id, or a part of one")
    cursor: Annotated[str | None, Field(pattern=CURSOR, description="The previous page's next_cursor")] = None
    limit: int = Field(100, ge=1, le=1000)


def record(database: Database, actor: str, address: str, action: str, target: str, *, allowed: bool = True) -> int:
    """Adds an entry, and returns its id."""
    row = AuditRow(
        actor=actor, address=address, action=action, target=mask_text(target[:_MAX_TARGET_LENGTH]), allowed=allowed
    )
    with database.writing() as session:
        session.add(row)
    return row.id


def record_failure(database: Database, entries: Sequence[int], status: int) -> None:
    """Notes on a request's entries that it did not succeed."""
    outcome = {"allowed": False} if status == 403 else {"failure": status}
    with database.writing() as session:
        session.execute(update(AuditRow).where(AuditRow.id.in_(entries), AuditRow.allowed).values(outcome))


def listing(database: Database, wanted: AuditQuery) -> AuditList:
    query = select(AuditRow)
    if wanted.actor:
        query = query.where(func.lower(AuditRow.actor) == func.lower(storable(wanted.actor)))
    if wanted.action:
        query = query.where(AuditRow.action.icontains(wanted.action, autoescape=True))
    searched = words(wanted.q)
    for word in searched:
        columns = (AuditRow.actor, AuditRow.address, AuditRow.action, AuditRow.target)
        query = query.where(or_(*(column.icontains(word, autoescape=True) for column in columns)))
    with database.reading() as session:
        shown = (_entry(row) for row in _rows(session, query, wanted))
        entries = list(islice((entry for entry in shown if _shows(entry, searched)), wanted.limit + 1))
    next_cursor = str(entries[-2].id) if len(entries) > wanted.limit else None
    return AuditList(entries=entries[: wanted.limit], next_cursor=next_cursor)


def _rows(session: Session, query: Select[AuditRow], wanted: AuditQuery) -> Iterator[AuditRow]:
    cursor = wanted.cursor
    while True:
        rows, cursor = page(session, query, AuditRow.id, cursor, wanted.limit + 1)
        yield from rows
        if not cursor:
            return


def _shows(entry: AuditEntry, searched: list[str]) -> bool:
    """Tells whether the words are in an entry as it is shown, so that no search confirms a secret that is stored."""
    text = f"{entry.actor} {entry.address} {entry.action} {entry.target}".lower()
    return all(word in text for word in searched)


def filters(database: Database) -> AuditFilters:
    with database.reading() as session:
        # A refused sign-in's actor is whatever was typed.
        actors = session.scalars(select(AuditRow.actor).where(AuditRow.allowed).distinct())
        actions = session.scalars(select(AuditRow.action).distinct())
        return AuditFilters(actors=sorted(actors), actions=sorted(actions))


def _entry(row: AuditRow) -> AuditEntry:
    return AuditEntry(
        id=row.id,
        time=format_time(row.at),
        actor=row.actor,
        address=row.address,
        action=row.action,
        target=mask_text(row.target),  # it may have been stored before its form of secret was known
        allowed=row.allowed,
        failure=row.failure,
    )
