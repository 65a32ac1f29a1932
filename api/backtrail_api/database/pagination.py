"""Cursor pagination of a table, newest row first."""

from typing import TypeVar

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

Row = TypeVar("Row")

CURSOR = r"^[0-9]{1,18}$"


def page(
    session: Session, query: Select[Row], serial: InstrumentedAttribute[int], cursor: str | None, limit: int
) -> tuple[list[Row], str | None]:
    """Returns one page of rows, and the cursor of the next page if there is one."""
    rows = _one_more(session, query, serial, cursor, limit)
    return rows[:limit], str(getattr(rows[limit - 1], serial.key)) if len(rows) > limit else None


def page_of_keys(
    session: Session, query: Select[int], serial: InstrumentedAttribute[int], cursor: str | None, limit: int
) -> tuple[list[int], str | None]:
    """Like `page`, for a query that selects only the serial."""
    keys = _one_more(session, query, serial, cursor, limit)
    return keys[:limit], str(keys[limit - 1]) if len(keys) > limit else None


def _one_more(
    session: Session, query: Select[Row], serial: InstrumentedAttribute[int], cursor: str | None, limit: int
) -> list[Row]:
    if cursor:
        query = query.where(serial < int(cursor))
    return list(session.scalars(query.order_by(serial.desc()).limit(limit + 1)))
