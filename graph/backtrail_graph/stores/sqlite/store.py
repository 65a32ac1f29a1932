"""The graph in one SQLite file, for one machine."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import msgspec

from backtrail_graph.errors import RefusedError, UnreachableError
from backtrail_graph.model.index_keys import MAYBE_CUT, Key, Value, digest
from backtrail_graph.model.runs import LIVE, Run
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Facts, Finding, Gap, Kind, Move, Name, Node, Update
from backtrail_graph.store import Match, Occurrences, Prevalence, Scan, Store, Window
from backtrail_graph.stores import create_private
from backtrail_graph.stores.edge_rows import PROPERTIES, edge_of
from backtrail_graph.stores.migrations import pending
from backtrail_graph.stores.sqlite import write
from backtrail_graph.stores.sqlite.metadata import SqliteMetadata
from backtrail_graph.stores.sqlite.retention import SqlitePruner
from backtrail_graph.stores.sqlite.summary import SqliteSummary
from backtrail_graph.stores.sqlite.write import ANY_OF, as_json

Record = TypeVar("Record")

_FACTS = msgspec.json.Decoder(Facts)
_SIDES = {Direction.BACKWARD: ("target", "source", "first"), Direction.FORWARD: ("source", "target", "last")}
_BUSY_SECONDS = 120
_REFUSALS = {sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_TOOBIG}
_PRIMARY_CODE = 0xFF  # the low byte of an extended result code


def _having(key: Key) -> str:
    if key is Key.PATH:
        return f"n IN (SELECT node FROM names WHERE path {ANY_OF})"
    if key is Key.SHA256:  # any that the node has had
        return """n IN (WITH wanted AS (SELECT value FROM json_each(?)) SELECT n FROM nodes WHERE sha256 IN wanted
            UNION SELECT n FROM measurements JOIN nodes ON id = node WHERE digest IN wanted)"""
    return f"{key} {ANY_OF}"


def _in_window(direction: Direction) -> str:
    near, _, time = _SIDES[direction]
    return f"{near} = (SELECT n FROM nodes WHERE id = ?1) AND {time} BETWEEN ?2 AND ?3"


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.metadata = SqliteMetadata(self._rows, self._transaction)
        self.summary = SqliteSummary(self._rows, self._transaction)
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        create_private(path)
        self._migrate()

    def _migrate(self) -> None:
        """Applies the missing migrations in one transaction. A graph that has them all is opened without a lock."""
        if not pending(self._rows("PRAGMA user_version")[0][0], str(self._path)):
            return
        self._rows("PRAGMA journal_mode = WAL")
        with self._transaction() as db:
            # Another process may have migrated while this one waited for the lock.
            for migration in pending(db.execute("PRAGMA user_version").fetchone()[0], str(self._path)):
                for statement in migration.sqlite:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {migration.version}")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.get_nowait()
            except Empty:
                db = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
                db.executescript(
                    "PRAGMA synchronous = FULL; PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 16000;"
                )
            try:
                yield db
            finally:
                self._idle.put(db)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & _PRIMARY_CODE in _REFUSALS:
                raise RefusedError(f"the graph in {self._path} refused the request: {error}") from error
            raise UnreachableError(f"cannot use the graph in {self._path}: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with self._connection() as db:
            return db.execute(query, parameters).fetchall()

    def _records(self, kind: type[Record], query: str, *parameters: object) -> list[Record]:
        return [msgspec.json.decode(body, type=kind) for (body,) in self._rows(query, *parameters)]

    def apply(self, updates: Sequence[Update], dataset: str = LIVE) -> int:
        with self._transaction() as db:
            return write.apply(db, self, updates, dataset)

    def delete_dataset(self, dataset: str) -> None:
        with self._transaction() as db:
            write.delete_dataset(db, dataset)

    def edges(
        self,
        direction: Direction,
        windows: Sequence[Window],
        limit: int,
        *,
        farthest: bool = False,
        ops: Collection[str] | None = None,
    ) -> list[list[Edge]]:
        _, far, time = _SIDES[direction]
        backward = direction is Direction.BACKWARD
        query = f"""
            SELECT {"nodes.id, ?1" if backward else "?1, nodes.id"}, {", ".join(f"edges.{name}" for name in PROPERTIES)}
            FROM edges CROSS JOIN nodes ON n = {far} WHERE {_in_window(direction)}
            AND (?5 IS NULL OR instr(?5, ' ' || op || ' '))
            ORDER BY {time} {"DESC" if backward != farthest else "ASC"} LIMIT ?4"""
        wanted = None if ops is None else f" {' '.join(ops)} "
        with self._connection() as db:
            return [list(map(edge_of, db.execute(query, (*window, limit, wanted)))) for window in windows]

    def degrees(self, direction: Direction, windows: Sequence[Window], cap: int) -> list[int]:
        query = f"SELECT count(*) FROM (SELECT 1 FROM edges WHERE {_in_window(direction)} LIMIT ?4)"
        with self._connection() as db:
            return [db.execute(query, (*window, cap)).fetchone()[0] for window in windows]

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        rows = self._rows(
            f"""SELECT id, kind, host, boot, first_seen, last_seen, facts, raw, namespace, since, seen, gone
            FROM nodes LEFT JOIN names ON node = n WHERE id {ANY_OF}""",
            as_json(list(ids)),
        )
        found: dict[str, Node] = {}
        for node_id, kind, host, boot, first_seen, last_seen, facts, *name in rows:
            if node_id not in found:
                found[node_id] = Node(node_id, Kind(kind), host, boot, first_seen, last_seen, _FACTS.decode(facts))
            if name[0] is not None:
                found[node_id].names.append(Name(*name))
        return found

    def lookup(
        self,
        key: Key,
        values: Collection[Value],
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
    ) -> list[Match]:
        digests = as_json([digest(value) for value in values])
        return self._matches({_having(key): [digests]}, limit, hosts, born_by, after)

    def scan(
        self,
        scan: Scan,
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
    ) -> list[Match]:
        conditions: dict[str, list[object]] = {"kind = ?": [scan.kind]} if scan.kind else {}
        if scan.text:
            named = "n IN (SELECT node FROM names WHERE instr(names.text, ?))"
            conditions[f"instr(text, ?) OR length(text) >= {MAYBE_CUT} OR {named}"] = [scan.text, scan.text]
        if scan.facts:
            has = f"EXISTS (SELECT 1 FROM json_each(facts, ?) WHERE value {ANY_OF})"
            conditions[" OR ".join([has] * len(scan.facts))] = [
                parameter for name, values in scan.facts.items() for parameter in (f"$.{name}", as_json(values))
            ]
        return self._matches(conditions, limit, hosts, born_by, after)

    def _matches(
        self,
        conditions: dict[str, list[object]],
        limit: int,
        hosts: Collection[str] | None,
        born_by: int,
        after: Match | None,
    ) -> list[Match]:
        """Returns a page of the nodes that meet all the conditions, each of which comes with its parameters."""
        conditions["first_seen <= ? AND (last_seen, id) < (?, ?)"] = [born_by, *(after or Match(TIME_MAX, ""))]
        if hosts is not None:
            conditions[f"host {ANY_OF}"] = [as_json(list(hosts))]
        rows = self._rows(
            f"""SELECT last_seen, id FROM nodes WHERE {" AND ".join(f"({it})" for it in conditions)}
            ORDER BY last_seen DESC, id DESC LIMIT ?""",
            *(parameter for parameters in conditions.values() for parameter in parameters),
            limit,
        )
        return [Match(*row) for row in rows]

    def occurrences(self, key: Key, values: Sequence[Value], cap: int) -> list[Occurrences]:
        query = f"""SELECT count(*), coalesce(min(first_seen), {TIME_MAX})
            FROM (SELECT first_seen FROM nodes WHERE {key} = ? LIMIT ?)"""
        with self._connection() as db:
            return [Occurrences(*db.execute(query, (digest(value), cap)).fetchone()) for value in values]

    def prevalence(self, key: Key, values: Collection[Value]) -> list[Prevalence]:
        rows = self._rows(
            f"SELECT host, count(*), min(first_seen), max(last_seen) FROM nodes WHERE {_having(key)} GROUP BY host",
            as_json([digest(value) for value in values]),
        )
        return [Prevalence(*row) for row in rows]

    def moves(self, paths: Collection[bytes]) -> list[Move]:
        digests = as_json([digest(path) for path in paths])
        query = f"SELECT DISTINCT body FROM moves WHERE old {ANY_OF} OR new {ANY_OF}"
        return self._records(Move, query, digests, digests)

    def runs(self, hosts: Collection[str] | None = None) -> list[Run]:
        if hosts is None:
            return self._records(Run, "SELECT body FROM runs")
        return self._records(Run, f"SELECT body FROM runs WHERE host {ANY_OF}", as_json(list(hosts)))

    def gaps(self, hosts: Collection[str], first: int, last: int) -> list[Gap]:
        query = f"SELECT DISTINCT body FROM gaps WHERE host {ANY_OF} AND last >= ? AND first <= ?"
        return self._records(Gap, query, as_json(list(hosts)), first, last)

    def findings(self, noted_since: int) -> list[tuple[int, Finding]]:
        rows = self._rows("SELECT noted, body FROM findings WHERE noted >= ? ORDER BY noted", noted_since)
        return [(noted, msgspec.json.decode(body, type=Finding)) for noted, body in rows]

    def pruner(self) -> SqlitePruner:
        return SqlitePruner(self._connection, self._transaction)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()
