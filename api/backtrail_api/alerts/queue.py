"""The alerts as analysts see them: one row for each storm, with an owner and a status."""

from typing import Annotated, Any, cast

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.orm import Session, defer

from backtrail_api.alerts.schemas import AlertList, AlertSummary, Status, Triage
from backtrail_api.database import Database
from backtrail_api.database.pagination import CURSOR, page
from backtrail_api.database.tables import StoredAlert
from backtrail_api.fields import Serial
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import format_time
from backtrail_query.alerts.model import Quality, Severity
from backtrail_query.alerts.schemas import MatchView

NOBODY = "-"
SUMMARIES = select(StoredAlert).options(*map(defer, (StoredAlert.raw, StoredAlert.subject, StoredAlert.explanation)))


class AlertQuery(BaseModel):
    q: str | None = Field(None, max_length=1000, description="Text in the rule, the message or the host; or an id")
    status: list[Status] = []
    severity: list[Severity] = []
    quality: list[Quality] = []
    owner: str | None = Field(None, description=f"{NOBODY} for nobody")
    sensor: str | None = None
    host: str | None = None
    case: Serial | None = None
    storm: str | None = Field(None, description="List every alert of this storm")
    cursor: Annotated[str | None, Field(pattern=CURSOR)] = None
    limit: int = Field(100, ge=1, le=1000)

    def conditions(self) -> list[ColumnElement[bool]]:
        alert = StoredAlert
        found = [alert.storm == self.storm if self.storm else alert.leads.is_(True)]
        among = ((alert.status, self.status), (alert.severity, self.severity), (alert.quality, self.quality))
        found += [column.in_(values) for column, values in among if values]
        equal: tuple[tuple[Any, object], ...] = (
            (alert.sensor, self.sensor),
            (alert.host, self.host),
            (alert.case_id, self.case),
        )
        found += [column == value for column, value in equal if value]
        if self.owner:
            found.append(alert.owner == (None if self.owner == NOBODY else self.owner))
        if text := (self.q or "").strip():
            inside = (column.icontains(text, autoescape=True) for column in (alert.rule, alert.message, alert.host))
            # A storm is found by any of its alerts.
            hit = or_(alert.id == text, *inside)
            found.append(hit if self.storm else alert.id.in_(select(alert.storm).where(hit).correlate(None)))
        return found


def listing(database: Database, query: AlertQuery) -> AlertList:
    conditions = query.conditions()
    with database.reading() as session:
        rows, cursor = page(session, SUMMARIES.where(*conditions), StoredAlert.serial, query.cursor, query.limit)
        total = session.scalar(select(func.count()).select_from(StoredAlert).where(*conditions)) or 0
    summaries = [summary(row, database.settings.origin) for row in rows]
    return AlertList(alerts=summaries, total=total, next_cursor=cursor)


def stored(session: Session, alert_id: str) -> StoredAlert:
    row = session.scalar(select(StoredAlert).filter_by(id=alert_id))
    if not row:
        raise NoMatchError(f"there is no alert with the id {alert_id[:80]!r}")
    return row


def with_its_storm(alert_id: str) -> ColumnElement[bool]:
    return or_(StoredAlert.id == alert_id, StoredAlert.storm == alert_id)


def triage(database: Database, alert_id: str, change: Triage) -> AlertSummary:
    values = change.model_dump(exclude_unset=True, exclude={"status"} if change.status is None else set())
    with database.writing("alerts") as session:
        if values:
            session.execute(update(StoredAlert).where(with_its_storm(alert_id)).values(values))
        return summary(stored(session, alert_id), database.settings.origin)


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
        owner=row.owner,
        case=row.case_id,
        storm=row.storm,
        count=row.count,
        last_time=format_time(row.last_at),
        match=MatchView.model_validate(row.match),
        link=f"{origin}/alerts/{row.id}",
    )
