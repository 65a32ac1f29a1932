"""Retention's steps in Neo4j. Each walks the nodes that are older than the horizon, oldest first."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import msgspec
from neo4j import ManagedTransaction, Session

from backtrail_graph.model.operations import LINEAGE
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import TIME_MAX, Gap
from backtrail_graph.retention import BUCKET, ORIGINS, ROWS_PER_TRANSACTION
from backtrail_graph.stores.changes import owner_mark, record_key
from backtrail_graph.stores.neo4j import counters, packs
from backtrail_graph.stores.neo4j.write import prefix

_CONSTANTS = {"live": LIVE, "mark": owner_mark(LIVE), "origins": ORIGINS, "lineage": sorted(LINEAGE)}
_STALE = "n.last_seen < $horizon AND n.owners = $mark"

_PAGE = f"""
MATCH (n:Node) WHERE n.first_seen >= $after[0] AND n.first_seen < $horizon AND [n.first_seen, n.id] > $after
WITH n ORDER BY n.first_seen, n.id LIMIT {ROWS_PER_TRANSACTION}
RETURN [max([n.first_seen, n.id]), collect(CASE WHEN {{wanted}} THEN n.id END)]
"""
# Ingest locks its runs before it looks for nodes. Holding them, we cannot remove a node that it has just found.
_LOCK_RUNS = """
MATCH (n:Node) WHERE n.id IN $ids WITH collect(DISTINCT n.host) AS hosts
MATCH (r:Run) WHERE r.host IN hosts AND r.dataset = $live WITH r ORDER BY r.key SET r.dataset = $live
"""
_OLD_FLOWS = f"""
UNWIND $prefixes AS source MATCH ()-[e:FLOW]->() USING INDEX e:FLOW(source, last)
WHERE e.source = source AND e.last < $horizon AND e.owners = $mark AND NOT e.op IN $origins
WITH e LIMIT {ROWS_PER_TRANSACTION} DELETE e RETURN count(*)
"""
_CHILDLESS = f"""
UNWIND $ids AS id MATCH (n:Node {{id: id}})
WHERE {_STALE} AND NOT EXISTS {{ (n)-[e:FLOW]->() WHERE e.op IN $lineage }}
WITH collect(n) AS doomed WITH doomed, [n IN doomed | n.parent] AS parents
{counters.subtract()}
FOREACH (n IN doomed | DETACH DELETE n) RETURN parents
"""
_UNUSED = f"""
UNWIND $ids AS id MATCH (n:Node {{id: id}}) WHERE {_STALE} AND NOT EXISTS {{ (n)-[:FLOW]-() }}
WITH collect(n) AS doomed
{counters.subtract()}
FOREACH (n IN doomed | FOREACH (name IN [(n)-[:NAMED]->(m) | m] | DETACH DELETE name) DELETE n) RETURN size(doomed)
"""
_NOTE = """
CALL () { MATCH (g:Gap {dataset: $live}) WHERE g.last < $horizon DELETE g }
CALL () { MATCH (f:Finding) WHERE f.noted < $horizon AND f.dataset = $live DELETE f }
CALL () { MATCH (t:Tally) WHERE t.last < $horizon AND t.dataset = $live DELETE t }
CALL () { MATCH (r:Relays) WHERE r.last < $horizon AND r.dataset = $live DELETE r }
CALL () { UNWIND $rows AS row CREATE (g:Gap) SET g = row } RETURN 0
"""


class Neo4jPruner:
    def __init__(self, session: Callable[[], AbstractContextManager[Session]]) -> None:
        self._session = session

    def histogram(self) -> dict[int, int]:
        query = f"""CALL () {{
                MATCH ()-[e:FLOW]->() WHERE e.last < {TIME_MAX} AND e.owners = $mark AND NOT e.op IN $origins
                RETURN e.last AS last, 1 AS size
                UNION ALL MATCH (p:Pack {{dataset: $live}}) RETURN p.last AS last, p.size AS size
            }} WITH last / {BUCKET} AS bucket, sum(size) AS edges RETURN collect([bucket, edges])"""
        return dict(self._run(query))

    def note(self, gaps: list[Gap], horizon: int) -> None:
        rows = [
            {"key": record_key(gap, LIVE), "dataset": LIVE, "body": msgspec.json.encode(gap).decode()}
            | {"host": gap.host, "first": gap.first, "last": gap.last}
            for gap in gaps
        ]
        self._run(_NOTE, rows=rows, horizon=horizon)

    def flows(self, horizon: int) -> Iterator[int]:
        with self._session() as session:
            while removed := session.execute_write(packs.remove, LIVE, horizon):
                yield removed
        for ids in self._pages("n.owners CONTAINS $mark", horizon):
            removed = ROWS_PER_TRANSACTION
            while removed == ROWS_PER_TRANSACTION:
                removed = self._run(_OLD_FLOWS, ids=ids, prefixes=list(map(prefix, ids)), horizon=horizon)
                yield removed

    def processes(self, horizon: int) -> Iterator[int]:
        for ids in self._pages(f"n.kind = 'process' AND {_STALE}", horizon):
            while ids:
                parents = self._run(_CHILDLESS, ids=ids, horizon=horizon)
                yield len(parents)
                ids = sorted(set(filter(None, parents)))

    def objects(self, horizon: int) -> Iterator[int]:
        for ids in self._pages(f"n.kind <> 'process' AND {_STALE}", horizon):
            yield self._run(_UNUSED, ids=ids, horizon=horizon)

    def forget_runs(self, keys: list[str]) -> None:
        self._run("MATCH (r:Run) WHERE r.key IN $keys DELETE r RETURN count(*)", keys=keys)

    def _pages(self, wanted: str, horizon: int) -> Iterator[list[str]]:
        after = [-TIME_MAX, ""]
        while after is not None:
            after, ids = self._run(_PAGE.format(wanted=wanted), after=after, horizon=horizon)
            if ids:
                yield ids

    def _run(self, query: str, **parameters: Any) -> Any:
        def work(tx: ManagedTransaction) -> Any:
            if "ids" in parameters:
                tx.run(_LOCK_RUNS, _CONSTANTS | parameters).consume()
            return tx.run(query, _CONSTANTS | parameters).single(strict=True)[0]

        with self._session() as session:
            return session.execute_write(work)
