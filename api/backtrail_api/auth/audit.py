"""Writes and lists the audit trail. No route changes or removes an entry."""

from sqlalchemy import insert, select

from backtrail_api.auth.schemas import AuditEntry, AuditList
from backtrail_api.database import Database
from backtrail_api.database.pagination import page
from backtrail_api.database.tables import AuditRow
from backtrail_graph.model.times import format_time

_MAX_TARGET_LENGTH = 25_000


def record(database: Database, actor: str, address: str, action: str, target: str, *, allowed: bool = True) -> None:
    row = {"actor": actor, "address": address, "action": action, "target": target[:_MAX_TARGET_LENGTH]}
    with database.writing() as session:
        session.execute(insert(AuditRow), row | {"allowed": allowed})


def listing(database: Database, actor: str | None, action: str | None, cursor: str | None, limit: int) -> AuditList:
    query = select(AuditRow).filter_by(
        **{name: value for name, value in (("actor", actor), ("action", action)) if value}
    )
    with database.reading() as session:
        rows, next_cursor = page(session, query, AuditRow.id, cursor, limit)
    entries = [
        AuditEntry(
            id=row.id,
            time=format_time(row.at),
            actor=row.actor,
            address=row.address,
            action=row.action,
            target=row.target,
            allowed=row.allowed,
        )
        for row in rows
    ]
    return AuditList(entries=entries, next_cursor=next_cursor)
