"""The tallies in SQLite."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from sqlite3 import Connection
from typing import Any

from backtrail_graph.stores.sqlite.parameters import as_json
from backtrail_graph.summary.tallies import HOUR, IDENTITY, Order, Scope, Summary, Tally, Topic, Total

_IN_SCOPE = f"""
SELECT bucket, host, subject, user, max(times) AS times, min(first) AS first, max(last) AS last, node FROM tallies
WHERE topic = ?1 AND bucket BETWEEN ?2 - {HOUR} AND ?3 AND last >= ?2 AND first <= ?3
AND (?4 IS NULL OR host IN (SELECT value FROM json_each(?4)))
AND (?5 IS NULL OR user IN (SELECT value FROM json_each(?5)) OR login IN (SELECT value FROM json_each(?6)))
AND (?7 IS NULL OR session IN (SELECT value FROM json_each(?7)))
GROUP BY {", ".join(name for name in IDENTITY if name != "dataset")}
"""


def _parameters(topic: Topic, scope: Scope) -> list[object]:
    lists = scope.hosts, scope.users, scope.logins, scope.sessions
    return [topic.value, scope.since, scope.until, *(None if values is None else as_json(values) for values in lists)]


class SqliteSummary(Summary):
    def __init__(
        self, rows: Callable[..., list[Any]], transaction: Callable[[], AbstractContextManager[Connection]]
    ) -> None:
        self._rows = rows
        self._transaction = transaction

    def replace(self, tallies: Sequence[Tally]) -> None:
        with self._transaction() as db:
            db.executemany(f"INSERT OR REPLACE INTO tallies VALUES ({', '.join('?' * len(Tally._fields))})", tallies)

    def totals(self, topic: Topic, scope: Scope, order: Order, limit: int, *, by_host: bool = False) -> list[Total]:
        rows = self._rows(
            f"""SELECT * FROM (
                SELECT subject, sum(times) AS times, min(first), max(last) AS last, count(DISTINCT host),
                    count(DISTINCT user), max(printf('%019d %s %s', last, node, host))
                FROM ({_IN_SCOPE}) GROUP BY subject{", host" if by_host else ""}
            ) ORDER BY {order} LIMIT ?8""",
            *_parameters(topic, scope),
            limit,
        )
        return [Total._make([*row, *latest.split()[1:]]) for *row, latest in rows]

    def series(self, topic: Topic, scope: Scope, step: int) -> list[tuple[int, str, int]]:
        query = f"SELECT bucket - bucket % ?8, subject, sum(times) FROM ({_IN_SCOPE}) GROUP BY 1, 2"
        return self._rows(query, *_parameters(topic, scope), step)
