"""The metadata store in SQLite."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from sqlite3 import Connection
from typing import Any

from backtrail_graph.integrity.metadata_store import Chunk, MetadataEntry, MetadataStore
from backtrail_graph.model.index_keys import digest
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import Finding, Measurement
from backtrail_graph.stores.changes import record_key
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json


class SqliteMetadata(MetadataStore):
    def __init__(
        self, rows: Callable[..., list[Any]], transaction: Callable[[], AbstractContextManager[Connection]]
    ) -> None:
        self._rows = rows
        self._transaction = transaction

    def put(self, namespace: str, entries: Mapping[str, str], *, replace: bool = True) -> None:
        with self._transaction() as db:
            statement = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO entries VALUES (?, ?, ?)"
            db.executemany(statement, ((namespace, key, value) for key, value in entries.items()))

    def namespace(self, namespace: str) -> dict[str, str]:
        return dict(self._rows("SELECT key, value FROM entries WHERE shelf = ?", namespace))

    def entries(self, keys: Collection[str]) -> list[MetadataEntry]:
        rows = self._rows(f"SELECT shelf, key, value FROM entries WHERE key {ANY_OF}", as_json(list(keys)))
        return [MetadataEntry(*row) for row in rows]

    def namespace_sizes(self) -> dict[str, int]:
        return dict(self._rows("SELECT shelf, count(*) FROM entries GROUP BY shelf"))

    def remove(self, namespace: str, key: str | None = None) -> int:
        with self._transaction() as db:
            return db.execute(
                "DELETE FROM entries WHERE shelf = ?1 AND (?2 IS NULL OR key = ?2)", (namespace, key)
            ).rowcount

    def note(self, findings: Sequence[Finding], dataset: str) -> None:
        with self._transaction() as db:
            rows = ((record_key(it, dataset), dataset, time.time_ns(), as_json(it)) for it in findings)
            db.executemany("INSERT OR IGNORE INTO findings VALUES (?, ?, ?, ?)", rows)

    def frames(self, host: str, origins: Collection[str], times: Collection[int]) -> list[bytes]:
        rows = self._rows(
            """SELECT DISTINCT raw FROM frames WHERE rowid IN (
                SELECT rowid FROM frames WHERE host = ?1 AND origin IN (SELECT value FROM json_each(?2))
                UNION SELECT frame.rowid FROM json_each(?3) AS moment JOIN frames AS frame ON frame.rowid IN (
                    SELECT rowid FROM frames WHERE host = ?1 AND last >= moment.value ORDER BY last LIMIT 2))""",
            host,
            as_json(list(origins)),
            as_json(list(times)),
        )
        return [raw for (raw,) in rows]

    def measurements(self, nodes: Collection[str]) -> list[Measurement]:
        return self._measurements("node", list(nodes))

    def sightings(self, hashes: Collection[str]) -> list[Measurement]:
        return [it for it in self._measurements("digest", list(map(digest, hashes))) if it.sha256 in hashes]

    def _measurements(self, column: str, values: object) -> list[Measurement]:
        query = f"SELECT DISTINCT host, at, node, sha256 FROM measurements WHERE {column} {ANY_OF}"
        return [Measurement(*row) for row in self._rows(query, as_json(values))]

    def put_chunks(self, text: str, chunks: Sequence[Chunk]) -> None:
        with self._transaction() as db:
            db.execute("PRAGMA shrink_memory")  # or a long log fills the cache, though it is not read again soon
            db.executemany("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?)", ((text, *chunk) for chunk in chunks))

    def chunks(self, text: str, line: int, limit: int) -> list[Chunk]:
        query = "SELECT line, packed FROM chunks WHERE text = ? AND line >= ? ORDER BY line LIMIT ?"
        return [Chunk(*row) for row in self._rows(query, text, line, limit)]

    def remove_chunks(self, text: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM chunks WHERE text = ?", (text,))

    def expire(self, before: int) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM frames WHERE dataset = ? AND last < ?", (LIVE, before))
            db.execute("DELETE FROM measurements WHERE at < ? AND node NOT IN (SELECT id FROM nodes)", (before,))
