"""Finds cases by the words and indicators in their text, notes, alerts and evidence."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, Text, cast, or_, select, update

from backtrail_api.alerts.search import index_all
from backtrail_api.cases.schemas import Frozen
from backtrail_api.database import Database
from backtrail_api.database.tables import AlertText, Case, Evidence, Note, StoredAlert
from backtrail_api.search import search_text, whole_value

_WRITE_UP = (Case.title, Case.summary, Case.root_cause, Case.impact, Case.actions, Case.questions)


def holds_word(word: str) -> ColumnElement[bool]:
    return _anywhere(lambda text: text.icontains(word, autoescape=True))


def holds_indicator(value: str) -> ColumnElement[bool]:
    return _anywhere(lambda text: text.icontains(value, autoescape=True) & text.regexp_match(whole_value(value)))


def index(database: Database) -> None:
    """Writes the search texts that alerts and evidence still lack."""
    index_all(database)
    with database.reading() as session:
        waiting = session.scalars(select(Evidence.id).filter_by(search_text=None)).all()
    for evidence_id in waiting:
        with database.reading() as session:
            content = session.scalar(select(Evidence.content).filter_by(id=evidence_id))
        if content:
            text = search_text(_values(Frozen.model_validate_json(content)))
            with database.writing() as session:
                session.execute(update(Evidence).filter_by(id=evidence_id).values(search_text=text))


def _anywhere(test: Callable[[SQLColumnExpression[Any]], ColumnElement[bool]]) -> ColumnElement[bool]:
    alerts = select(StoredAlert.case_id).join(AlertText).where(StoredAlert.case_id > 0, test(AlertText.text))
    return or_(
        *map(test, _WRITE_UP),
        test(cast(Case.techniques, Text)),
        Case.id.in_(select(Note.case_id).where(test(Note.text) | test(Note.host))),
        Case.id.in_(select(Evidence.case_id).where(test(Evidence.title) | test(Evidence.search_text))),
        Case.id.in_(alerts),
    )


def _values(frozen: Frozen) -> Iterator[str | None]:
    for node in frozen.trace.nodes:
        yield from (node.name, node.host, node.user, node.exe, node.path, node.sha256, node.dns, node.container)
        yield from (*(node.paths or ()), " ".join(node.argv or ()))
        yield from (end.ip for end in (node.remote, node.nat_remote) if end)
    yield from (item.name for item in frozen.trace.impact)
