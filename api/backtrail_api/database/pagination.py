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
    rows = one_more(session, query, serial, cursor, limit)
    return rows[:limit], str(getattr(rows[limit - 1], serial.key)) if len(rows) > limit else None


def one_more(
    session: Session, query: Select[Row], serial: InstrumentedAttribute[int], cursor: str | None, limit: int
) -> list[Row]:
    """Returns one page of rows, and the first row of the next page if there is one."""
    if cursor:
        query = query.where(serial < int(cursor))
    return list(session.scalars(query.order_by(serial.desc()).limit(limit + 1)))
