"""Keeps the text that each alert is found by, and searches it. It is masked, so that no search can confirm a secret."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    SQLColumnExpression,
    column,
    func,
    insert,
    literal,
    select,
    table,
    update,
)
from sqlalchemy.orm import Session, aliased

from backtrail_api.database import Database
from backtrail_api.database.tables import AlertText, StoredAlert
from backtrail_api.search import search_text
from backtrail_graph.model.text import endpoint
from backtrail_query.alerts.model import Clue, FileClue, FlowClue, ProcessClue, Subject

_ROUND = 500
_STORM = 2**32
"""A text's id is its storm's first serial times this, plus how much later its own is. So texts sort by storm."""

_MOST_TRIGRAMS = 64
_TRIGRAMS = table("alert_trigrams", column("rowid", BigInteger), column("alert_trigrams"))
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
        rows = session.execute(_SOURCES.where(StoredAlert.serial > _indexed(session)).limit(_ROUND)).all()
    if texts := {row.serial: (row.leader * (_STORM - 1) + row.serial, _text(row)) for row in rows}:
        with database.writing("alerts") as session:
            # Meanwhile another process may have written some of them, and a match may have changed a host.
            waiting = StoredAlert.serial.in_(texts) & (StoredAlert.serial > _indexed(session))
            fresh = [
                {"id": texts[serial][0], "serial": serial, "text": _with_host(texts[serial][1], host)}
                for serial, host in session.execute(select(StoredAlert.serial, StoredAlert.host).where(waiting))
            ]
            if fresh:
                # SQLite writes a segment of its index after each statement, and whenever the ids go down.
                session.execute(insert(AlertText).values(sorted(fresh, key=itemgetter("id"))))
    return len(rows) == _ROUND


def index_all(database: Database) -> None:
    while index_some(database):
        pass


def note_host(session: Session, alert: StoredAlert, host: str | None) -> None:
    """Makes an alert be found by the host to which it has been matched."""
    if host != alert.host:
        session.execute(update(AlertText).filter_by(serial=alert.serial).values(text=_with_host(_text(alert), host)))


def alerts_with(session: Session, words: Sequence[str]) -> Select[int]:
    """Returns a query for the serials of the alerts that hold all the words."""
    texts, _ = _texts_with(session, words)
    return texts.with_only_columns(AlertText.serial)


def storms_with(session: Session, words: Sequence[str]) -> Select[int]:
    """Returns a query for the first serials of the storms in which an alert holds all the words, with repeats."""
    texts, _ = _texts_with(session, words)
    return texts.with_only_columns(AlertText.id // literal(_STORM, BigInteger))


def newest_storms_with(session: Session, words: Sequence[str], below: int | None, limit: int) -> list[int]:
    """Returns the first rows of `storms_with`, newest first."""
    texts, text_id = _texts_with(session, words)
    if below is not None and below < _STORM // 2:
        texts = texts.where(text_id < below * _STORM)
    return [found // _STORM for found in session.scalars(texts.order_by(text_id.desc()).limit(limit))]


def storm_holds(first: SQLColumnExpression[int], words: Sequence[str]) -> ColumnElement[bool]:
    """Returns the condition that one storm has an alert with all the words. It reads that storm's texts alone."""
    start = first * literal(_STORM, BigInteger)
    own = select(AlertText.id).where(AlertText.id >= start, AlertText.id < start + literal(_STORM, BigInteger))
    return own.where(*_holds(words)).limit(1).scalar_subquery().is_not(None)


def _holds(words: Sequence[str]) -> list[ColumnElement[bool]]:
    return [AlertText.text.contains(word, autoescape=True) for word in words]


def _texts_with(session: Session, words: Sequence[str]) -> tuple[Select[int], SQLColumnExpression[int]]:
    """Returns a query for the ids of the texts with all the words, and the column by which to sort or bound it."""
    texts = select(AlertText.id).where(*_holds(words))
    if session.get_bind().dialect.name != "sqlite":
        # PostgreSQL takes its index of trigrams for a rare word, which it can tell only by planning for that word.
        session.execute(select(func.set_config("plan_cache_mode", "force_custom_plan", True)))
        return texts, AlertText.id
    trigrams = list(dict.fromkeys(word[at : at + 3] for word in words for at in range(len(word) - 2)))
    if not trigrams:
        return texts, AlertText.id
    wanted = " ".join('"{}"'.format(trigram.replace('"', '""')) for trigram in trigrams[-_MOST_TRIGRAMS:])
    indexed = texts.select_from(_TRIGRAMS).join(AlertText, AlertText.id == _TRIGRAMS.c.rowid)
    return indexed.where(_TRIGRAMS.c.alert_trigrams.op("MATCH")(wanted)), _TRIGRAMS.c.rowid


def _indexed(session: Session) -> int:
    return session.scalar(select(func.max(AlertText.serial))) or 0


def _with_host(text: str, host: str | None) -> str:
    return f"{text}\n{search_text([host])}"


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
