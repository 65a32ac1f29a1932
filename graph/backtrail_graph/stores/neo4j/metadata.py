"""The metadata store in Neo4j."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import msgspec
from neo4j import Session

from backtrail_graph.integrity.metadata_store import Chunk, MetadataEntry, MetadataStore
from backtrail_graph.model.index_keys import digest
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import Finding, Measurement
from backtrail_graph.stores.changes import record_key

_ROWS_PER_TRANSACTION = 10_000


class Neo4jMetadata(MetadataStore):
    def __init__(self, listed: Callable[..., Any], session: Callable[[], AbstractContextManager[Session]]) -> None:
        self._list = listed
        self._session = session

    def _write(self, query: str, rows: Sequence[object], **parameters: Any) -> None:
        with self._session() as session:
            for start in range(0, len(rows), _ROWS_PER_TRANSACTION):
                values = parameters | {"rows": rows[start : start + _ROWS_PER_TRANSACTION]}
                session.execute_write(lambda tx, given: tx.run(query, given).consume(), values)

    def _delete(self, match: str, **parameters: Any) -> int:
        with self._session() as session:
            query = f"{match} CALL (n) {{ DELETE n }} IN TRANSACTIONS OF {_ROWS_PER_TRANSACTION} ROWS"
            return session.run(query, parameters).consume().counters.nodes_deleted

    def put(self, namespace: str, entries: Mapping[str, str], *, replace: bool = True) -> None:
        query = f"""UNWIND $rows AS row MERGE (n:Entry {{key: row[0], shelf: $shelf}})
            {"" if replace else "ON CREATE"} SET n.value = row[1]"""
        self._write(query, [[key, value] for key, value in entries.items()], shelf=namespace)

    def namespace(self, namespace: str) -> dict[str, str]:
        return dict(self._list("MATCH (n:Entry {shelf: $shelf}) RETURN collect([n.key, n.value])", shelf=namespace))

    def entries(self, keys: Collection[str]) -> list[MetadataEntry]:
        query = "MATCH (n:Entry) WHERE n.key IN $keys RETURN collect([n.shelf, n.key, n.value])"
        return [MetadataEntry(*row) for row in self._list(query, keys=list(keys))]

    def namespace_sizes(self) -> dict[str, int]:
        return dict(self._list("MATCH (n:Entry) WITH n.shelf AS shelf, count(*) AS size RETURN collect([shelf, size])"))

    def remove(self, namespace: str, key: str | None = None) -> int:
        return self._delete(
            "MATCH (n:Entry {shelf: $shelf}) WHERE $key IS NULL OR n.key = $key", shelf=namespace, key=key
        )

    def note(self, findings: Sequence[Finding], dataset: str) -> None:
        query = """UNWIND $rows AS row MERGE (n:Finding {key: row[0]})
            ON CREATE SET n.body = row[1], n.dataset = $dataset, n.noted = $noted"""
        rows = [[record_key(it, dataset), msgspec.json.encode(it).decode()] for it in findings]
        self._write(query, rows, dataset=dataset, noted=time.time_ns())

    def frames(self, host: str, origins: Collection[str], times: Collection[int]) -> list[bytes]:
        found = self._list(
            """CALL () {
                MATCH (n:Frame) WHERE n.origin IN $origins AND n.host = $host RETURN n
                UNION UNWIND $times AS time CALL (time) {
                    MATCH (n:Frame) WHERE n.host = $host AND n.last >= time RETURN n ORDER BY n.host, n.last LIMIT 2
                } RETURN n
            } RETURN collect(n.raw)""",
            host=host,
            origins=list(origins),
            times=list(times),
        )
        return list(dict.fromkeys(map(bytes, found)))

    def measurements(self, nodes: Collection[str]) -> list[Measurement]:
        return self._measurements("node", list(nodes))

    def sightings(self, hashes: Collection[str]) -> list[Measurement]:
        return [it for it in self._measurements("digest", list(map(digest, hashes))) if it.sha256 in hashes]

    def _measurements(self, field: str, values: object) -> list[Measurement]:
        query = f"MATCH (n:Measurement) WHERE n.{field} IN $values RETURN collect(DISTINCT n.body)"
        return [msgspec.json.decode(body, type=Measurement) for body in self._list(query, values=values)]

    def put_chunks(self, text: str, chunks: Sequence[Chunk]) -> None:
        query = "UNWIND $rows AS row MERGE (n:Chunk {text: $text, line: row[0]}) ON CREATE SET n.packed = row[1]"
        self._write(query, [list(chunk) for chunk in chunks], text=text)

    def chunks(self, text: str, line: int, limit: int) -> list[Chunk]:
        query = """MATCH (n:Chunk) WHERE n.text = $text AND n.line >= $line
            WITH n ORDER BY n.text, n.line LIMIT $limit RETURN collect([n.line, n.packed])"""
        return [Chunk(last, bytes(packed)) for last, packed in self._list(query, text=text, line=line, limit=limit)]

    def remove_chunks(self, text: str) -> None:
        self._delete("MATCH (n:Chunk) WHERE n.text = $text AND n.line >= 0", text=text)

    def expire(self, before: int) -> None:
        self._delete("MATCH (n:Frame {dataset: $live}) WHERE n.last < $before", live=LIVE, before=before)
        self._delete(
            "MATCH (n:Measurement) WHERE n.at < $before AND NOT EXISTS { (:Node {id: n.node}) }", before=before
        )
