"""Runs a search in Neo4j."""

from collections.abc import Callable, Collection
from typing import Any

from backtrail_graph.store import Match
from backtrail_graph.stores.neo4j.conditions import Wanted

_ORDER = "ORDER BY n.last_seen DESC, n.id DESC"
_LATEST = "MATCH (n:Node) USING INDEX n:Node(last_seen) WHERE n.last_seen <= $newest"


class Neo4jSearch:
    def __init__(
        self,
        listed: Callable[[str, dict[str, Any]], list[Any]],
        wanted: Wanted,
        hosts: Collection[str] | None,
        born_by: int,
        after: Match,
    ) -> None:
        self.is_indexed = wanted.source is not None
        self._list = listed
        self._source = wanted.source
        self._where = f"""WHERE ($hosts IS NULL OR n.host IN $hosts) AND n.first_seen <= $born_by
            AND [n.last_seen, n.id] < $after AND {wanted.test}"""
        bounds = {"hosts": None if hosts is None else list(hosts), "born_by": born_by, "after": list(after)}
        self._parameters = wanted.parameters | bounds

    def through_index(self, limit: int, *, in_order: bool) -> list[Match]:
        return self._matches(f"{self._source} {self._where} WITH n {_ORDER * in_order}", limit=limit)

    def between(self, oldest: int, newest: int, limit: int) -> list[Match]:
        # SKIP keeps the planner from trying the test through another index.
        query = f"{_LATEST} AND n.last_seen >= $oldest WITH n {_ORDER} SKIP 0 WITH n {self._where} WITH n"
        return self._matches(query, oldest=oldest, newest=newest, limit=limit)

    def time_at_rank(self, newest: int, rank: int) -> int | None:
        query = f"{_LATEST} WITH n.last_seen AS time ORDER BY time DESC SKIP $rank LIMIT 1 RETURN collect(time)"
        return next(iter(self._list(query, {"newest": newest, "rank": rank})), None)

    def _matches(self, query: str, **parameters: int) -> list[Match]:
        rows = self._list(f"{query} LIMIT $limit RETURN collect([n.last_seen, n.id])", self._parameters | parameters)
        return [Match(*row) for row in rows]
