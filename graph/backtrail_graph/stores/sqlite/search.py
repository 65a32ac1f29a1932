"""Runs a search in SQLite."""

from collections.abc import Callable, Collection
from typing import Any

from backtrail_graph.store import Match
from backtrail_graph.stores.sqlite.conditions import Conditions, Wanted, as_sql
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json

_ORDER = "ORDER BY last_seen DESC, id DESC"


class SqliteSearch:
    def __init__(
        self, rows: Callable[..., list[Any]], wanted: Wanted, hosts: Collection[str] | None, born_by: int, after: Match
    ) -> None:
        self.is_indexed = wanted.source is not None
        self._rows = rows
        self._wanted = wanted
        bounds: Conditions = {"first_seen <= ? AND (+last_seen, id) < (?, ?)": [born_by, *after]}
        if hosts is not None:
            bounds[f"host {ANY_OF}"] = [as_json(list(hosts))]
        self._where, self._values = as_sql(bounds | wanted.tests)

    def through_index(self, limit: int, *, in_order: bool) -> list[Match]:
        query = f"({self._wanted.source}) CROSS JOIN nodes ON n = row WHERE {self._where} {_ORDER * in_order}"
        return self._matches(query, *self._wanted.source_parameters, *self._values, limit)

    def between(self, oldest: int, newest: int, limit: int) -> list[Match]:
        query = f"nodes INDEXED BY by_last_seen WHERE last_seen BETWEEN ? AND ? AND {self._where} {_ORDER}"
        return self._matches(query, oldest, newest, *self._values, limit)

    def time_at_rank(self, newest: int, rank: int) -> int | None:
        query = "SELECT last_seen FROM nodes WHERE last_seen <= ? ORDER BY last_seen DESC LIMIT 1 OFFSET ?"
        return next((time for (time,) in self._rows(query, newest, rank)), None)

    def _matches(self, query: str, *parameters: object) -> list[Match]:
        return [Match(*row) for row in self._rows(f"SELECT last_seen, id FROM {query} LIMIT ?", *parameters)]
