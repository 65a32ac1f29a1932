"""The alerts as analysts see them: one row for each storm, with an owner and a status."""

from typing import Annotated, cast

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.orm import Session, aliased, defer

from backtrail_api.alerts import search
from backtrail_api.alerts.schemas import AlertFilters, AlertList, AlertSummary, BulkTriage, CloseReason, Status, Triage
from backtrail_api.database import Database
from backtrail_api.database.pagination import CURSOR, page_of_keys
from backtrail_api.database.tables import AlertText, StoredAlert
from backtrail_api.fields import Serial, storable
from backtrail_api.search import words
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import format_time
from backtrail_query.alerts.model import Quality, Severity
from backtrail_query.alerts.schemas import MatchView

_MOST_VALUES = 10_000

NOBODY = "-"
SUMMARIES = select(StoredAlert).options(*map(defer, (StoredAlert.raw, StoredAlert.subject, StoredAlert.explanation)))


class AlertFilter(BaseModel):
    q: str | None = Field(
        None, max_length=1000, description="Words in the rule, message, host, sensor, addresses or paths; or an id"
    )
    status: list[Status] = []
    severity: list[Severity] = []
    quality: list[Quality] = []
    owner: str | None = Field(None, description=f"{NOBODY} for nobody")
    sensor: str | None = None
    host: str | None = None
    case: Serial | None = None
    storm: str | None = Field(None, description="List every alert of this storm")

    def conditions(self) -> list[ColumnElement[bool]]:
        alert = StoredAlert
        found = [alert.storm == self.storm if self.storm else alert.leads.is_(True)]
        among = ((alert.status, self.status), (alert.severity, self.severity), (alert.quality, self.quality))
        found += [column.in_(values) for column, values in among if values]
        named = ((alert.sensor, self.sensor), (alert.host, self.host))
        found += [func.lower(column) == func.lower(storable(name)) for column, name in named if name]
        if self.case:
            found.append(alert.case_id == self.case)
        if self.owner:
            found.append(alert.owner == (None if self.owner == NOBODY else self.owner))
        return found + [self._holds(word) for word in words(self.q)]

    def _holds(self, word: str) -> ColumnElement[bool]:
        """Returns the condition that a row holds the word. A storm is found by any of its alerts."""
        texts, named = search.leaders_with(word), aliased(StoredAlert)
        if self.storm:
            serials = texts.with_only_columns(AlertText.serial).union_all(select(named.serial).filter_by(id=word))
        else:
            storm = select(StoredAlert.storm).filter_by(id=word).correlate(None)
            serials = texts.union_all(select(named.serial).where(named.id.in_(storm)))
        return or_(StoredAlert.serial.in_(serials), StoredAlert.host.icontains(word, autoescape=True))


class AlertQuery(AlertFilter):
    cursor: Annotated[str | None, Field(pattern=CURSOR)] = None
    limit: int = Field(100, ge=1, le=1000)


def listing(database: Database, query: AlertQuery) -> AlertList:
    if query.q:
        search.index_all(database)
    matching = select(StoredAlert.serial).where(*query.conditions())
    with database.reading() as session:
        # The page is chosen from the index, and only its own rows are read.
        serials, cursor = page_of_keys(session, matching, StoredAlert.serial, query.cursor, query.limit)
        rows = session.scalars(SUMMARIES.where(StoredAlert.serial.in_(serials)).order_by(StoredAlert.serial.desc()))
        summaries = [summary(row, database.settings.origin) for row in rows]
        is_whole = not (cursor or query.cursor)
        total = len(serials) if is_whole else session.scalar(matching.with_only_columns(func.count())) or 0
    return AlertList(alerts=summaries, total=total, next_cursor=cursor)


def filters(database: Database) -> AlertFilters:
    pairs = select(StoredAlert.sensor, StoredAlert.host).where(StoredAlert.leads.is_(True)).distinct()
    with database.reading() as session:
        rows = session.execute(pairs.limit(_MOST_VALUES)).all()
    sensors, hosts = {sensor for sensor, _ in rows}, {host for _, host in rows if host}
    return AlertFilters(sensors=sorted(sensors, key=str.lower), hosts=sorted(hosts, key=str.lower))


def stored(session: Session, alert_id: str) -> StoredAlert:
    row = session.scalar(select(StoredAlert).filter_by(id=alert_id))
    if not row:
        raise NoMatchError(f"there is no alert with the id {alert_id[:80]!r}")
    return row


def with_its_storm(alert_id: str) -> ColumnElement[bool]:
    return or_(StoredAlert.id == alert_id, StoredAlert.storm == alert_id)


def triage(database: Database, alert_id: str, change: Triage) -> AlertSummary:
    with database.writing("alerts") as session:
        _apply(session, with_its_storm(alert_id), change)
        return summary(stored(session, alert_id), database.settings.origin)


def triage_all(database: Database, wanted: AlertFilter, change: BulkTriage) -> int:
    """Changes every row that the filters leave, with its storm, and returns how many rows those are."""
    if wanted.q:
        search.index_all(database)
    with database.writing("alerts") as session:
        seen = StoredAlert.serial <= stored(session, change.newest).serial
        ids = select(StoredAlert.id).where(seen, *wanted.conditions()).correlate(None)
        count = session.scalar(ids.with_only_columns(func.count())) or 0
        _apply(session, (StoredAlert.id if wanted.storm else StoredAlert.storm).in_(ids), change)
    return count


def _apply(session: Session, where: ColumnElement[bool], change: Triage) -> None:
    values = change.model_dump(include={"owner"}, exclude_unset=True)
    if change.status:
        values |= {"status": change.status, "close_reason": change.close_reason}
    if values:
        session.connection().execute(update(StoredAlert).where(where).values(values))


def summary(row: StoredAlert, origin: str) -> AlertSummary:
    return AlertSummary(
        id=row.id,
        sensor=row.sensor,
        rule=row.rule,
        message=row.message,
        severity=cast(Severity, row.severity),
        time=format_time(row.at),
        received=format_time(row.received),
        host=row.host,
        techniques=row.techniques,
        status=cast(Status, row.status),
        close_reason=cast(CloseReason, row.close_reason) if row.status == "closed" else None,
        owner=row.owner,
        case=row.case_id,
        storm=row.storm,
        count=row.count,
        last_time=format_time(row.last_at),
        match=MatchView.model_validate(row.match),
        link=f"{origin}/alerts/{row.id}",
    )
