"""Packs of short connections in Neo4j. No index serves the items of a list, so each digest is a loop on its pack."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from neo4j import ManagedTransaction

from backtrail_graph.model.index_keys import Value, digest
from backtrail_graph.store import Prevalence, TimeLimit, Window
from backtrail_graph.stores.connections.packing import REMOVED_AT_ONCE, GraphWriter, uncounted
from backtrail_graph.stores.connections.packs import FIELDS, Connection, Pack, digests_of, text_of
from backtrail_graph.stores.connections.reading import FEW_PACKS, Bounds, widened
from backtrail_graph.stores.neo4j import counters
from backtrail_graph.stores.prevalence import CounterChange

_ROW = f"[{', '.join(f'p.{name}' for name in FIELDS)}, elementId(p)]"
_BY_DIGEST = "MATCH (p)-[k:HOLDS]->() USING INDEX k:HOLDS(digest, last) WHERE k.digest = digest"
_HOLDING = f"UNWIND $digests AS digest {_BY_DIGEST} AND k.last IS NOT NULL WITH DISTINCT p RETURN collect({_ROW})"
_WITHIN = "($hosts IS NULL OR p.host IN $hosts) AND p.first <= $begun_by"
_OF_PROCESS = {
    True: "p:Pack(process, last) WHERE p.process = w[0] AND w[1] <= p.last <= w[4] AND p.first <= w[2]",
    False: "p:Pack(process, first) WHERE p.process = w[0] AND w[3] <= p.first <= w[2] AND p.last >= w[1]",
}
_ADD = """
UNWIND $rows AS row CREATE (p:Pack) SET p = row[0]
FOREACH (digest IN row[1] | CREATE (p)-[:HOLDS {digest: digest, last: row[0].last}]->(p))
"""


class Neo4jPackReader:
    def __init__(self, list_by: Callable[[TimeLimit | None, str, dict[str, Any]], list[Any]]) -> None:
        self._list_by = list_by

    def holding(self, digests: Collection[int]) -> list[Pack]:
        return _packs(self._list_by(None, _HOLDING, {"digests": list(digests)}))

    def around(
        self, windows: Sequence[Window], latest_first: bool, ops: Collection[str] | None, limit: int
    ) -> list[list[Pack]]:
        order = "p.process DESC, p.last DESC" if latest_first else "p.process, p.first"
        query = f"""UNWIND $windows AS w WITH w, w[5] AS digest CALL (w) {{
                MATCH (p:Pack) USING INDEX {_OF_PROCESS[latest_first]}
                AND ($ops IS NULL OR any(op IN $ops WHERE p.ops CONTAINS ' ' + op + ' '))
                WITH p ORDER BY {order} LIMIT $limit RETURN collect({_ROW}) AS of_process
            }} CALL (digest) {{ {_BY_DIGEST} AND k.last IS NOT NULL RETURN collect({_ROW}) AS of_socket }}
            RETURN collect(of_process + of_socket)"""
        rows = [[*window, *widened(window), digest(window.node)] for window in windows]
        parameters = {"windows": rows, "ops": None if ops is None else list(ops), "limit": limit}
        return [_packs(page) for page in self._list_by(None, query, parameters)]

    def latest_holding(self, digests: Collection[int], bounds: Bounds, limit: int) -> list[Pack]:
        query = f"""UNWIND $digests AS digest CALL (digest) {{
                {_BY_DIGEST} AND k.last <= $ended_by AND {_WITHIN}
                WITH p, k ORDER BY k.digest DESC, k.last DESC LIMIT $limit RETURN p
            }} WITH DISTINCT p ORDER BY p.last DESC"""
        return self._packs(query, bounds, limit, digests=list(set(digests)))

    def latest_containing(self, text: str, bounds: Bounds, limit: int) -> list[Pack]:
        wanted = f"{_WITHIN} AND p.text CONTAINS $text"
        if text:
            query = f"MATCH (p:Pack) USING TEXT INDEX p:Pack(text) WHERE {wanted} WITH p"
            if len(found := self._packs(query, bounds, FEW_PACKS, text=text)) < FEW_PACKS:
                return sorted(found, key=lambda pack: pack.last, reverse=True)[:limit]
        query = f"""MATCH (p:Pack) USING INDEX p:Pack(last) WHERE p.last <= $ended_by
            WITH p ORDER BY p.last DESC SKIP 0 WITH p WHERE {wanted} WITH p"""
        return self._packs(query, bounds, limit, text=text)

    def _packs(self, query: str, bounds: Bounds, limit: int, **parameters: object) -> list[Pack]:
        hosts = None if bounds.hosts is None else list(bounds.hosts)
        parameters |= {"hosts": hosts, "begun_by": bounds.begun_by, "ended_by": bounds.ended_by, "limit": limit}
        return _packs(self._list_by(bounds.deadline, f"{query} LIMIT $limit RETURN collect({_ROW})", parameters))

    def counted(self, key: str, values: Collection[Value]) -> list[Prevalence]:
        return [Prevalence(*row) for row in self._list_by(None, counters.READ, counters.prefixes_of(key, values))]


class Neo4jPackWriter:
    def __init__(self, tx: ManagedTransaction, write_graph: GraphWriter) -> None:
        self._tx = tx
        self.write_graph = write_graph

    def in_graph(self, ids: Collection[str]) -> set[str]:
        query = "UNWIND $ids AS id MATCH (n:Node {id: id}) RETURN collect(id)"
        return set(self._tx.run(query, ids=list(ids)).single(strict=True)[0])

    def holding(self, digests: Collection[int]) -> list[Pack]:
        return _packs(self._tx.run(_HOLDING, digests=list(digests)).single(strict=True)[0])

    def add(self, packs: Sequence[tuple[Pack, Sequence[Connection]]]) -> None:
        rows = [
            [dict(zip(FIELDS, pack, strict=False), text=text_of(connections)), list(digests_of(connections))]
            for pack, connections in packs
        ]
        self._tx.run(_ADD, rows=rows)

    def mark(self, marks: Sequence[tuple[Pack, str]]) -> None:
        query = "UNWIND $rows AS row MATCH (p) WHERE elementId(p) = row[0] SET p.moved = p.moved + row[1]"
        self._tx.run(query, rows=[[pack.handle, mark] for pack, mark in marks])

    def count(self, changes: list[CounterChange]) -> None:
        counters.add(self._tx, changes)


def remove(tx: ManagedTransaction, dataset: str, horizon: int) -> int:
    """Removes some of a dataset's packs that end before the horizon, and returns the number of their flows."""
    query = f"""MATCH (p:Pack) USING INDEX p:Pack(dataset, last) WHERE p.dataset = $dataset AND p.last < $horizon
        WITH p LIMIT {REMOVED_AT_ONCE} WITH p, {_ROW} AS row DETACH DELETE p RETURN collect(row)"""
    doomed = _packs(tx.run(query, dataset=dataset, horizon=horizon).single(strict=True)[0])
    counters.add(tx, uncounted(socket for pack in doomed for socket in pack.sockets()))
    return sum(len(pack.edges(entry)) for pack in doomed for entry in pack.entries(even_moved=True))


def _packs(rows: list[list[Any]]) -> list[Pack]:
    return [pack._replace(packed=bytes(pack.packed)) for pack in map(Pack._make, rows)]
