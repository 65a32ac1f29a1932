"""The tallies in Neo4j."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from neo4j import Session

from backtrail_graph.stores.neo4j.write import tally_rows
from backtrail_graph.summary.tallies import HOUR, Order, Scope, Summary, Tally, Topic, Total

_ROWS_PER_TRANSACTION = 10_000

_IN_SCOPE = f"""
MATCH (n:Tally) USING INDEX n:Tally(topic, bucket)
WHERE n.topic = $topic AND n.bucket >= $since - {HOUR} AND n.bucket <= $until AND n.last >= $since AND n.first <= $until
AND ($hosts IS NULL OR n.host IN $hosts) AND ($users IS NULL OR n.user IN $users OR n.login IN $logins)
AND ($sessions IS NULL OR n.session IN $sessions)
WITH n.bucket AS bucket, n.host AS host, n.subject AS subject, n.user AS user, n.login AS login, n.session AS session,
    n.run AS run, max(n.times) AS times, min(n.first) AS first, max([n.last, n.node, n.host]) AS latest
"""


class Neo4jSummary(Summary):
    def __init__(self, listed: Callable[..., Any], session: Callable[[], AbstractContextManager[Session]]) -> None:
        self._list = listed
        self._session = session

    def replace(self, tallies: Sequence[Tally]) -> None:
        query = "UNWIND $rows AS row MERGE (n:Tally {key: row.key}) SET n = row"
        with self._session() as session:
            for start in range(0, len(tallies), _ROWS_PER_TRANSACTION):
                rows = tally_rows(tallies[start : start + _ROWS_PER_TRANSACTION])
                session.execute_write(lambda tx, given: tx.run(query, rows=given).consume(), rows)

    def totals(self, topic: Topic, scope: Scope, order: Order, limit: int, *, by_host: bool = False) -> list[Total]:
        rows = self._list(
            f"""{_IN_SCOPE}
            WITH subject, {"host AS one_host," if by_host else ""} sum(times) AS times, min(first) AS first,
                max(latest) AS latest, count(DISTINCT host) AS hosts, count(DISTINCT user) AS users
            WITH *, latest[0] AS last ORDER BY {order} LIMIT $limit
            RETURN collect([subject, times, first, last, hosts, users, latest[1], latest[2]])""",
            topic=topic.value,
            limit=limit,
            **asdict(scope),
        )
        return [Total(*row) for row in rows]

    def series(self, topic: Topic, scope: Scope, step: int) -> list[tuple[int, str, int]]:
        rows = self._list(
            f"""{_IN_SCOPE} WITH bucket - bucket % $step AS start, subject, sum(times) AS times
            RETURN collect([start, subject, times])""",
            topic=topic.value,
            step=step,
            **asdict(scope),
        )
        return list(map(tuple, rows))
