"""Removes old alerts and audit entries in small transactions, and spares what a case holds."""

from sqlalchemy import ColumnElement, delete, or_, select
from sqlalchemy.orm import Session, aliased

from backtrail_api.database import Database
from backtrail_api.database.tables import AlertText, AuditRow, Bookmark, StoredAlert

ACTION = "prune"
"""The audit trail's name for pruning. Those entries stay, so that the trail always says where it begins."""

_PRUNED_ALERTS = "pruned alerts"
_ROWS_PER_TRANSACTION = 500


def prune_alerts(database: Database, horizon: int) -> int:
    """Removes the storms that were received wholly before the horizon, unless they are in a case or being worked on."""
    with database.writing("alerts") as session:
        session.merge(Bookmark(name=_PRUNED_ALERTS, place={"before": max(horizon, alerts_pruned_before(session))}))
    member = aliased(StoredAlert)
    is_kept = or_(member.received >= horizon, member.case_id.is_not(None), member.status == "investigating")
    is_old = ~select(member.serial).where(member.storm == StoredAlert.id, is_kept).exists()
    old = select(StoredAlert.serial, StoredAlert.id).where(StoredAlert.leads, StoredAlert.received < horizon, is_old)
    removed = last = 0
    while True:
        with database.writing("alerts") as session:
            page = old.where(StoredAlert.serial > last).order_by(StoredAlert.serial).limit(_ROWS_PER_TRANSACTION)
            if not (leaders := session.execute(page).all()):
                return removed
            last, doomed = leaders[-1].serial, StoredAlert.storm.in_([leader.id for leader in leaders])
            session.execute(delete(AlertText).where(AlertText.serial.in_(select(StoredAlert.serial).where(doomed))))
            removed += session.connection().execute(delete(StoredAlert).where(doomed)).rowcount


def alerts_pruned_before(session: Session) -> int:
    bookmark = session.get(Bookmark, _PRUNED_ALERTS)
    return int(bookmark.place["before"]) if bookmark else 0


def prune_audit(database: Database, horizon: int) -> int:
    """Removes the entries from before the horizon, except those about a case."""
    old = select(AuditRow.id).where(AuditRow.at < horizon, ~_is_kept()).order_by(AuditRow.id)
    removed = last = 0
    while True:
        with database.writing() as session:
            if not (ids := session.scalars(old.where(AuditRow.id > last).limit(_ROWS_PER_TRANSACTION)).all()):
                return removed
            session.execute(delete(AuditRow).where(AuditRow.id.in_(ids)))
        removed, last = removed + len(ids), ids[-1]


def _is_kept() -> ColumnElement[bool]:
    about_a_case = AuditRow.action.in_(("open_case", "open_incident_case", "freeze_evidence"))
    return or_(AuditRow.action == ACTION, about_a_case, AuditRow.target.startswith("/api/v1/cases/"))
