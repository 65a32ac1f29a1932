"""Resolves the alerts that are due, and tells the webhooks."""

import time
from collections.abc import Callable

from sqlalchemy import bindparam, case, select, update

from backtrail_api.alerts import webhooks
from backtrail_api.alerts.enrichment import Results
from backtrail_api.database.tables import StoredAlert
from backtrail_graph.model.types import SECOND

_ROUND = 10
_LEASE = 120 * SECOND
_RECENT = 600 * SECOND
_LONGEST_REST = 30 * SECOND


class Worker:
    """Leases each alert first, so that replicas share the work and take over what a dead one held."""

    def __init__(self, results: Results, on_resolved: Callable[[list[StoredAlert]], None]) -> None:
        self._results = results
        self._database = results.database
        self._on_resolved = on_resolved

    def work(self) -> bool:
        lease = time.time_ns() + _LEASE
        rows = self._claim(lease)
        if not rows:
            return False
        self._results.resolve(rows)
        self._on_resolved(rows)
        if webhooks.any_exist(self._database):
            for row in rows:
                if _outcome(row) not in (None, row.announced):
                    self._announce(row)
        self._release(rows, lease)
        return True

    def _claim(self, lease: int) -> list[StoredAlert]:
        """Leases the next alerts. Those that have long been at rest, and that an import has woken, come last."""
        now = time.time_ns()
        due = select(StoredAlert).where(StoredAlert.due <= now).order_by(StoredAlert.due).limit(_ROUND)
        with self._database.reading() as session:
            if not session.scalar(due.with_only_columns(StoredAlert.serial).limit(1)):
                return []
        with self._database.writing("alerts") as session:
            rows = list(session.scalars(due.where(StoredAlert.due > now - _RECENT))) or list(session.scalars(due))
            claimed = StoredAlert.serial.in_([row.serial for row in rows])
            session.connection().execute(update(StoredAlert).where(claimed).values(due=lease))
        return rows

    def _announce(self, row: StoredAlert) -> None:
        self._results.explain(row)
        with self._database.writing("alerts") as session:
            first = update(StoredAlert).filter_by(id=row.id, announced=row.announced).values(announced=_outcome(row))
            if session.connection().execute(first).rowcount:
                webhooks.announce(session, self._results.view(row))

    def _release(self, rows: list[StoredAlert], lease: int) -> None:
        now = time.time_ns()
        # If new events have made the alert due again meanwhile, it stays so.
        due = case((StoredAlert.due == lease, bindparam("next", type_=StoredAlert.due.type)), else_=StoredAlert.due)
        release = update(StoredAlert).filter_by(id=bindparam("alert")).values(due=due, rests_until=bindparam("rest"))
        changes = [
            {
                "alert": row.id,
                "next": self._results.patience_ends(row) if row.quality == "pending" else None,
                "rest": now + min((now - row.received) // 4, _LONGEST_REST),
            }
            for row in rows
        ]
        with self._database.writing("alerts") as session:
            session.connection().execute(release, changes)


def _outcome(row: StoredAlert) -> str | None:
    return None if row.quality == "pending" else f"{row.quality} {row.node}"
