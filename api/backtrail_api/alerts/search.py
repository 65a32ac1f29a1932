"""Keeps the text that each alert is found by. It is masked, so that no search can confirm a secret."""

from collections.abc import Iterator
from typing import Any

import msgspec
from sqlalchemy import Select, func, insert, select
from sqlalchemy.orm import Session, aliased

from backtrail_api.database import Database
from backtrail_api.database.tables import AlertText, StoredAlert
from backtrail_api.search import search_text
from backtrail_graph.model.text import endpoint
from backtrail_query.alerts.model import Clue, FileClue, FlowClue, ProcessClue, Subject

_ROUND = 500
_FIRST = aliased(StoredAlert)
_SOURCES = (
    select(StoredAlert.serial, _FIRST.serial.label("leader"), StoredAlert.sensor, StoredAlert.rule)
    .add_columns(StoredAlert.message, StoredAlert.techniques, StoredAlert.subject)
    .join(_FIRST, _FIRST.id == StoredAlert.storm)
    .order_by(StoredAlert.serial)
)


def index_some(database: Database) -> bool:
    """Writes the texts of the oldest alerts that have none, and tells whether more may be waiting."""
    with database.reading() as session:
        rows = session.execute(_SOURCES.where(StoredAlert.serial > _indexed(session)).limit(_ROUND))
        texts = [{"serial": row.serial, "leader": row.leader, "text": _text(row)} for row in rows]
    if texts:
        with database.writing("alert texts") as session:
            indexed = _indexed(session)  # another process may have got there first
            if fresh := [text for text in texts if text["serial"] > indexed]:
                session.execute(insert(AlertText), fresh)
    return len(texts) == _ROUND


def index_all(database: Database) -> None:
    while index_some(database):
        pass


def leaders_with(word: str) -> Select[int]:
    """Returns a query for the serials that lead the storms in which any alert holds the word."""
    return select(AlertText.leader).where(AlertText.text.contains(word, autoescape=True))


def _indexed(session: Session) -> int:
    return session.scalar(select(func.max(AlertText.serial))) or 0


def _text(row: Any) -> str:
    subject = msgspec.json.decode(row.subject, type=Subject)
    clues = (value for clue in subject.clues for value in _values(clue))
    return search_text([row.sensor, row.rule, row.message, subject.host, *row.techniques, *clues])


def _values(clue: Clue) -> Iterator[str | None]:
    match clue:
        case ProcessClue():
            yield from (clue.exe, f"{clue.name or clue.exe or ''} {clue.arguments or ''}", clue.container, clue.pod)
        case FileClue():
            yield from (clue.path, clue.sha256)
        case FlowClue():
            yield from (endpoint(end.ip, end.port) for end in (clue.source, clue.destination) if end.ip)
            yield clue.community_id
