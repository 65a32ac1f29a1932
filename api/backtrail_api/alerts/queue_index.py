"""Pages, counts and searches the queue in a time that does not grow with its length.

A facet is one combination of the values that the queue filters by. The database files each row of the queue under its
facet and counts them, so a filter selects facets and reads no alert.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, func, select, true
from sqlalchemy.orm import Session

from backtrail_api.alerts import search
from backtrail_api.database.tables import QueueFacet, QueueRow

_STRIDE = 300
"""How many candidates a search takes from an index at a time."""


@dataclass
class QueueIndex:
    """The rows of the queue whose facets meet some conditions, and whose storms hold some words."""

    session: Session
    facets: Sequence[ColumnElement[bool]]
    words: Sequence[str]

    def newest(self, below: int | None, limit: int) -> tuple[list[int], bool]:
        """Returns at least `limit` serials if there are that many, newest first, and whether they are all."""
        if not self.words:
            serials = self._newest_filed(below, limit)
            return serials, len(serials) < limit
        # The two indexes take turns at naming candidates, so the one that leaves fewer sets the pace.
        found: list[int] = []
        while True:
            for step in (self._step_by_words, self._step_by_facets):
                candidates, matching = step(below)
                found += sorted(self.session.scalars(matching), reverse=True)
                if len(candidates) < _STRIDE or len(found) >= limit:
                    return found, len(candidates) < _STRIDE
                below = candidates[-1]

    def count(self) -> int:
        """Returns the number of rows. With words, that takes a look at every match."""
        if not self.words:
            return int(self.session.scalar(select(func.sum(QueueFacet.size)).where(*self.facets)) or 0)
        rows = self._filed().where(QueueRow.serial.in_(search.storms_with(self.session, self.words)))
        return self.session.scalar(rows.with_only_columns(func.count())) or 0

    def _step_by_words(self, below: int | None) -> tuple[list[int], Select[int]]:
        candidates = search.newest_storms_with(self.session, self.words, below, _STRIDE)
        return candidates, self._filed().where(QueueRow.serial.in_(candidates))

    def _step_by_facets(self, below: int | None) -> tuple[list[int], Select[int]]:
        candidates = self._newest_filed(below, _STRIDE)
        holds = search.storm_holds(QueueRow.serial, self.words)
        return candidates, select(QueueRow.serial).where(QueueRow.serial.in_(candidates), holds)

    def _filed(self) -> Select[int]:
        # Adding 0 keeps the planner from starting at the facets, which would read all their rows.
        return select(QueueRow.serial).join(QueueFacet, QueueFacet.id == QueueRow.facet + 0).where(*self.facets)

    def _newest_filed(self, below: int | None, limit: int) -> list[int]:
        rows = select(QueueRow.serial).order_by(QueueRow.serial.desc()).limit(limit)
        if below is not None:
            rows = rows.where(QueueRow.serial < below)
        facets = select(QueueFacet.id).where(*self.facets)
        if self.session.get_bind().dialect.name == "sqlite":  # it leaves a facet at its first row that is too old
            return list(self.session.scalars(rows.where(QueueRow.facet.in_(facets))))
        head = rows.where(QueueRow.facet == QueueFacet.id).limit(1).scalar_subquery()
        newest = facets.order_by(head.desc().nulls_last()).limit(limit).subquery()
        own = rows.where(QueueRow.facet == newest.c.id).lateral()
        merged = select(own.c.serial).select_from(newest.join(own, true())).order_by(own.c.serial.desc())
        return list(self.session.scalars(merged.limit(limit)))
