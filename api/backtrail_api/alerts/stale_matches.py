"""Reopens the matches whose node has left the graph because its dataset was deleted or rebuilt.

A node that retention removed is different: the match was right, and it stays.
"""

import time
from collections.abc import Sequence

from sqlalchemy import select, update

from backtrail_api.database import Database
from backtrail_api.database.tables import StoredAlert
from backtrail_graph.model.imports import current_nodes
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import TIME_MAX
from backtrail_graph.store import Store
from backtrail_query.alerts.schemas import MatchView

_ROUND = 500


def reopen_all(database: Database, store: Store) -> None:
    with database.reading() as session:
        nodes = session.scalars(select(StoredAlert.node).where(StoredAlert.node.is_not(None)).distinct()).all()
    for start in range(0, len(nodes), _ROUND):
        wanted = [node for node in nodes[start : start + _ROUND] if node]
        if missing := set(wanted) - set(store.nodes(wanted)):
            with database.reading() as session:
                rows = session.scalars(select(StoredAlert).where(StoredAlert.node.in_(missing))).all()
            reopen(database, store, rows)


def reopen(database: Database, store: Store, rows: Sequence[StoredAlert]) -> None:
    """Makes those of the alerts whose node was deleted due again, in the database and in place."""
    present = set(store.nodes({row.node for row in rows if row.node}))
    # An analyst's choice holds for the node that a rebuild has put in the chosen one's place.
    present |= set(current_nodes(store, {row.node for row in rows if row.node and row.match.get("chosen_by")}))
    stale = [row for row in rows if row.node and row.node not in present and not has_expired(store, row)]
    if stale:
        with database.writing("alerts") as session:
            for row in stale:
                row.final = False
                session.execute(update(StoredAlert).filter_by(id=row.id).values(final=False, due=time.time_ns()))


def has_expired(store: Store, row: StoredAlert) -> bool:
    """Tells whether retention has passed the time at which the alert's node was last seen."""
    node = MatchView.model_validate(row.match).candidates[0]
    seen = parse_time(node.last_seen) if node.last_seen else row.at
    return any(gap.reason == "retention" and gap.last >= seen for gap in store.gaps([node.host_id], seen, TIME_MAX))
