"""The alerts as analysts see them: one row for each storm, with an owner and a status."""

from typing import Annotated, NamedTuple, cast

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.orm import Session, defer

from backtrail_api.alerts import search
from backtrail_api.alerts.queue_index import QueueIndex
from backtrail_api.alerts.schemas import AlertFilters, AlertList, AlertSummary, BulkTriage, CloseReason, Status, Triage
from backtrail_api.database import Database
from backtrail_api.database.pagination import CURSOR, one_more
from backtrail_api.database.tables import QueueFacet, StoredAlert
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

    def on_facets(self, table: type[StoredAlert | QueueFacet]) -> list[ColumnElement[bool]]:
        """Returns the conditions on the columns that alerts and facets share."""
        among = ((table.status, self.status), (table.severity, self.severity), (table.quality, self.quality))
        found: list[ColumnElement[bool]] = [column.in_(values) for column, values in among if values]
        named = ((table.sensor, self.sensor), (table.host, self.host))
        found += [func.lower(column) == func.lower(storable(name)) for column, name in named if name]
        if self.owner:
            found.append(func.coalesce(table.owner, "") == ("" if self.owner == NOBODY else storable(self.owner)))
        return found

    def on_alerts(self, session: Session) -> list[ColumnElement[bool]]:
        """Returns all the conditions. A storm is found by the words or the id of any of its alerts."""
        alert = StoredAlert
        found = [alert.storm == self.storm if self.storm else alert.leads.is_(True), *self.on_facets(alert)]
        if self.case:
            found.append(alert.case_id == self.case)
        storms = self.storms_by_id(session)
        found += [alert.id == (named if self.storm else storm) for named, storm in storms.items()]
        if others := [word for word in words(self.q) if word not in storms]:
            found.append(alert.serial.in_((search.alerts_with if self.storm else search.storms_with)(session, others)))
        return found

    def storms_by_id(self, session: Session) -> dict[str, str]:
        """Returns the storm of each alert whose id is among the words."""
        named = select(StoredAlert.id, StoredAlert.storm).where(StoredAlert.id.in_(words(self.q)))
        return {row.id: row.storm for row in session.execute(named)} if self.q else {}


class AlertQuery(AlertFilter):
    cursor: Annotated[str | None, Field(pattern=CURSOR)] = None
    limit: int = Field(100, ge=1, le=1000)
    count_all: bool = Field(True, description="If false, a search stops counting once the page is full")


def listing(database: Database, query: AlertQuery) -> AlertList:
    if query.q:
        search.index_all(database)
    with database.reading() as session:
        is_narrow = query.storm or query.case or query.storms_by_id(session)
        serials, total, is_partial = (_page_of_alerts if is_narrow else _page_of_index)(session, query)
        shown = serials[: query.limit]
        rows = session.scalars(SUMMARIES.where(StoredAlert.serial.in_(shown)).order_by(StoredAlert.serial.desc()))
        summaries = [summary(row, database.settings.origin) for row in rows]
    cursor = str(shown[-1]) if len(serials) > len(shown) else None
    return AlertList(alerts=summaries, total=total, total_is_partial=is_partial or None, next_cursor=cursor)


class _Page(NamedTuple):
    serials: list[int]  # one more than the limit, if there is a next page
    total: int
    is_partial: bool = False


def _page_of_index(session: Session, query: AlertQuery) -> _Page:
    index = QueueIndex(session, query.on_facets(QueueFacet), words(query.q))
    serials, are_all = index.newest(int(query.cursor) if query.cursor else None, query.limit + 1)
    if are_all and not query.cursor:
        return _Page(serials, len(serials))
    if index.words and not query.count_all:
        return _Page(serials, len(serials), is_partial=True)
    return _Page(serials, index.count())


def _page_of_alerts(session: Session, query: AlertQuery) -> _Page:
    """Reads the alerts themselves, for one storm, case or id."""
    matching = select(StoredAlert.serial).where(*query.on_alerts(session))
    serials = one_more(session, matching, StoredAlert.serial, query.cursor, query.limit)
    return _Page(serials, session.scalar(matching.with_only_columns(func.count())) or 0)


def filters(database: Database) -> AlertFilters:
    with database.reading() as session:
        sensors, hosts = (
            sorted(session.scalars(select(column).where(column != "").distinct().limit(_MOST_VALUES)), key=str.lower)
            for column in (QueueFacet.sensor, QueueFacet.host)
        )
    return AlertFilters(sensors=sensors, hosts=hosts)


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
        ids = select(StoredAlert.id).where(seen, *wanted.on_alerts(session)).correlate(None)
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
