"""The audit trail. Nothing in the API changes or removes an entry."""

from sqlalchemy import insert, select

from backtrail_api.auth.schemas import AuditEntry, AuditList
from backtrail_api.database import Database
from backtrail_api.database.pagination import page
from backtrail_api.database.tables import Deed
from backtrail_graph.model.times import format_time

_LONGEST_TARGET = 25_000


def record(database: Database, actor: str, address: str, action: str, target: str, *, allowed: bool = True) -> None:
    deed = {"actor": actor, "address": address, "action": action, "target": target[:_LONGEST_TARGET]}
    with database.writing() as session:
        session.execute(insert(Deed), deed | {"allowed": allowed})


def listing(database: Database, actor: str | None, action: str | None, cursor: str | None, limit: int) -> AuditList:
    query = select(Deed).filter_by(**{name: value for name, value in (("actor", actor), ("action", action)) if value})
    with database.reading() as session:
        deeds, next_cursor = page(session, query, Deed.id, cursor, limit)
    entries = [
        AuditEntry(
            id=deed.id,
            time=format_time(deed.at),
            actor=deed.actor,
            address=deed.address,
            action=deed.action,
            target=deed.target,
            allowed=deed.allowed,
        )
        for deed in deeds
    ]
    return AuditList(entries=entries, next_cursor=next_cursor)
