"""Finds cases by the words and indicators in their text, notes, alerts and evidence."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, SQLColumnExpression, Text, cast, or_, select, union_all, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from backtrail_api.alerts.search import index_all
from backtrail_api.cases.schemas import Frozen
from backtrail_api.database import Database
from backtrail_api.database.tables import AlertText, Case, Evidence, Note, StoredAlert
from backtrail_api.search import search_text, whole_value
from backtrail_graph.masking.records import mask_record

_Test = Callable[[SQLColumnExpression[Any]], ColumnElement[bool]]
_CaseText = tuple[InstrumentedAttribute[int], InstrumentedAttribute[Any]]

_WRITE_UP = (Case.title, Case.summary, Case.root_cause, Case.impact, Case.actions, Case.questions)
_PROSE: list[_CaseText] = [
    *((Case.id, text) for text in _WRITE_UP),
    (Note.case_id, Note.text),
    (Note.case_id, Note.host),
]


class CaseSearch(NamedTuple):
    """Makes conditions on cases. What people wrote is searched as the caller is shown it, masked or not."""

    session: Session
    sees_prose: bool

    def holds_word(self, word: str) -> ColumnElement[bool]:
        return self._anywhere(lambda text: text.icontains(word, autoescape=True), re.escape(word))

    def holds_indicator(self, value: str) -> ColumnElement[bool]:
        pattern = whole_value(value)
        return self._anywhere(lambda text: text.icontains(value, autoescape=True) & text.regexp_match(pattern), pattern)

    def _anywhere(self, test: _Test, pattern: str) -> ColumnElement[bool]:
        written = self._written(test, pattern, _PROSE, is_masked=not self.sees_prose)
        written |= self._written(test, pattern, [(Evidence.case_id, Evidence.title)], is_masked=True)
        alerts = select(StoredAlert.case_id).join(AlertText).where(StoredAlert.case_id > 0, test(AlertText.text))
        return or_(
            Case.id.in_(written),
            test(cast(Case.techniques, Text)),
            Case.id.in_(select(Evidence.case_id).where(test(Evidence.search_text))),
            Case.id.in_(alerts),
        )

    def _written(self, test: _Test, pattern: str, texts: Sequence[_CaseText], *, is_masked: bool) -> set[int]:
        rows = self.session.execute(union_all(*(select(case, text).where(test(text)) for case, text in texts)))
        return {case for case, text in rows if not is_masked or re.search(pattern, mask_record(text), re.IGNORECASE)}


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


def _values(frozen: Frozen) -> Iterator[str | None]:
    followed = frozen.aftermath
    for node in (*frozen.trace.nodes, *((*followed.graph.nodes, *followed.commands) if followed else ())):
        yield from (node.name, node.host, node.user, node.exe, node.path, node.sha256, node.dns, node.container)
        yield from (*(node.paths or ()), " ".join(node.argv or ()))
        yield from (end.ip for end in (node.remote, node.nat_remote) if end)
    yield from (item.name for item in (*frozen.trace.impact, *(followed.effects if followed else ())))
