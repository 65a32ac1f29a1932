"""Retention's steps in SQLite. Each walks the live nodes that are older than the horizon, newest first."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from sqlite3 import Connection

from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import TIME_MAX, Gap
from backtrail_graph.retention import BUCKET, ORIGINS, ROWS_PER_TRANSACTION
from backtrail_graph.stores.changes import owner_mark, record_key
from backtrail_graph.stores.sqlite import counters, packs, text_index
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json

Opener = Callable[[], AbstractContextManager[Connection]]

_ONLY_LIVE = f"owners = '{owner_mark(LIVE)}'"
_STALE = f"last_seen < :horizon AND {_ONLY_LIVE}"
_REMOVABLE = f"{_ONLY_LIVE} AND op NOT IN {tuple(ORIGINS)}"
_OTHER_WRITERS_TURN = 0.11  # SQLite's waiting writers poll, at most every 100 ms

_OLDER = f"""
SELECT first_seen, n FROM nodes INDEXED BY live_by_first_seen WHERE instr(owners, '*') AND (first_seen, n) < (?, ?)
ORDER BY first_seen DESC, n DESC LIMIT {ROWS_PER_TRANSACTION}
"""
_OLD_FLOWS = f"""
DELETE FROM edges WHERE (target, first, source, op, thread) IN (
    SELECT target, first, source, op, thread FROM edges
    WHERE source IN (SELECT value FROM json_each(:rows)) AND last < :horizon AND {_REMOVABLE}
    LIMIT {ROWS_PER_TRANSACTION * 5})
"""
_CHILDLESS = f"""
SELECT n FROM nodes WHERE n IN (SELECT value FROM json_each(:rows)) AND kind = 'process' AND {_STALE}
AND NOT EXISTS (SELECT 1 FROM edges WHERE source = n AND op IN {tuple(sorted(LINEAGE))})
"""
_UNUSED = f"""
SELECT n FROM nodes WHERE n IN (SELECT value FROM json_each(:rows)) AND kind != 'process' AND {_STALE}
AND NOT EXISTS (SELECT 1 FROM edges WHERE source = n) AND NOT EXISTS (SELECT 1 FROM edges WHERE target = n)
"""


class SqlitePruner:
    def __init__(self, connection: Opener, transaction: Opener) -> None:
        self._connection = connection
        self._begin = transaction
        self._busy = 0.0

    def histogram(self) -> dict[int, int]:
        query = f"""SELECT last / {BUCKET}, sum(size) FROM (
            SELECT last, 1 AS size FROM edges WHERE last < {TIME_MAX} AND {_REMOVABLE}
            UNION ALL SELECT last, size FROM packs WHERE dataset = '{LIVE}') GROUP BY 1"""
        with self._connection() as db:
            return dict(db.execute(query))

    def note(self, gaps: list[Gap], horizon: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM gaps WHERE dataset = ? AND last < ?", (LIVE, horizon))
            db.execute("DELETE FROM relays WHERE dataset = ? AND last < ?", (LIVE, horizon))
            db.execute("DELETE FROM tallies WHERE dataset = ? AND last < ?", (LIVE, horizon))
            db.execute("DELETE FROM findings WHERE dataset = ? AND noted < ?", (LIVE, horizon))
            db.executemany(
                "INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)",
                ((record_key(gap, LIVE), LIVE, gap.host, gap.first, gap.last, as_json(gap)) for gap in gaps),
            )

    def flows(self, horizon: int) -> Iterator[int]:
        removed = 1
        while removed:
            with self._transaction() as db:
                removed = packs.remove(db, LIVE, horizon)
            yield removed
        yield from self._sweep(lambda db, rows: db.execute(_OLD_FLOWS, rows).rowcount, horizon)

    def processes(self, horizon: int) -> Iterator[int]:
        # Parents are mostly older than their children, so few sweeps are needed.
        while removed := sum(self._sweep(lambda db, rows: _remove(db, _CHILDLESS, rows), horizon)):
            yield removed

    def objects(self, horizon: int) -> Iterator[int]:
        return self._sweep(lambda db, rows: _remove(db, _UNUSED, rows), horizon)

    def forget_runs(self, keys: list[str]) -> None:
        with self._transaction() as db:
            db.execute(f"DELETE FROM runs WHERE key {ANY_OF}", (as_json(keys),))

    def _sweep(self, step: Callable[[Connection, dict[str, object]], int], horizon: int) -> Iterator[int]:
        """Runs the step over pages of nodes, and repeats a page until the step removes nothing."""
        position = horizon, 0
        while True:
            with self._connection() as db:
                page = db.execute(_OLDER, position).fetchall()
            if not page:
                return
            position, removed = page[-1], 1
            while removed:
                with self._transaction() as db:
                    removed = step(db, {"rows": as_json([n for _, n in page]), "horizon": horizon})
                yield removed

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        if self._busy > _OTHER_WRITERS_TURN:
            time.sleep(_OTHER_WRITERS_TURN)
            self._busy = 0
        began = time.monotonic()
        with self._begin() as db:
            yield db
        self._busy += time.monotonic() - began


def _remove(db: Connection, query: str, rows: dict[str, object]) -> int:
    doomed = [n for (n,) in db.execute(query, rows)]
    text_index.forget(db, "SELECT value FROM json_each(?)", as_json(doomed))
    counters.subtract(db, f"n {ANY_OF}", as_json(doomed))
    for table, column in (("edges", "source"), ("edges", "target"), ("names", "node"), ("nodes", "n")):
        db.execute(f"DELETE FROM {table} WHERE {column} {ANY_OF}", (as_json(doomed),))
    return len(doomed)
