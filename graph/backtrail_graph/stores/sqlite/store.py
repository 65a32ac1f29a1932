"""The graph in one SQLite file, for one machine."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any, TypeVar

import msgspec

from backtrail_graph.errors import OutOfTimeError, RefusedError, UnreachableError
from backtrail_graph.model.index_keys import Key, Value, digest
from backtrail_graph.model.relays import RelayPack
from backtrail_graph.model.runs import LIVE, Run
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Facts, Finding, Gap, Kind, Move, Name, Node, Update
from backtrail_graph.store import Match, Occurrences, Prevalence, Scan, Store, TimeLimit, Window
from backtrail_graph.stores import create_private
from backtrail_graph.stores.connections.reading import WithPackedConnections
from backtrail_graph.stores.edge_rows import PROPERTIES, edge_of
from backtrail_graph.stores.finding import latest_matches
from backtrail_graph.stores.migrations import pending
from backtrail_graph.stores.prevalence import prevalence_of
from backtrail_graph.stores.sqlite import counters, write
from backtrail_graph.stores.sqlite.conditions import Wanted, having, passing
from backtrail_graph.stores.sqlite.metadata import SqliteMetadata
from backtrail_graph.stores.sqlite.packs import SqlitePackReader
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json
from backtrail_graph.stores.sqlite.retention import SqlitePruner
from backtrail_graph.stores.sqlite.search import SqliteSearch
from backtrail_graph.stores.sqlite.summary import SqliteSummary

Record = TypeVar("Record")

_FACTS = msgspec.json.Decoder(Facts)
_SIDES = {Direction.BACKWARD: ("target", "source", "first"), Direction.FORWARD: ("source", "target", "last")}
_EDGE_COLUMNS = ", ".join(f"edges.{name}" for name in PROPERTIES)
_BUSY_SECONDS = 120
_STEPS_PER_CHECK = 200_000  # of SQLite's virtual machine; some milliseconds
_REFUSALS = {sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_TOOBIG}
_PRIMARY_CODE = 0xFF  # the low byte of an extended result code


def _in_window(direction: Direction) -> str:
    near, _, time = _SIDES[direction]
    return f"{near} = (SELECT n FROM nodes WHERE id = ?1) AND {time} BETWEEN ?2 AND ?3"


class _Graph(Store):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.metadata = SqliteMetadata(self._rows, self._transaction)
        self.summary = SqliteSummary(self._rows, self._transaction)
        # The last one used is used next, since a commit empties the cache of every other connection.
        self._idle: LifoQueue[sqlite3.Connection] = LifoQueue()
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
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & _PRIMARY_CODE
            if code == sqlite3.SQLITE_INTERRUPT:
                raise OutOfTimeError("the search ran out of time; narrow it") from error
            if code in _REFUSALS:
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

    def _rows_by(self, deadline: TimeLimit | None, query: str, *parameters: object, **named: object) -> list[Any]:
        with self._connection() as db:
            if deadline is None:
                return db.execute(query, named or parameters).fetchall()
            db.set_progress_handler(lambda: deadline.passed, _STEPS_PER_CHECK)
            try:
                return db.execute(query, named or parameters).fetchall()
            finally:
                db.set_progress_handler(None, 0)

    def _records(self, kind: type[Record], query: str, *parameters: object) -> list[Record]:
        return [msgspec.json.decode(body, type=kind) for (body,) in self._rows(query, *parameters)]

    def apply(self, updates: Sequence[Update], dataset: str = LIVE) -> int:
        with self._transaction() as db:
            return write.apply(db, self, updates, dataset)

    def delete_dataset(self, dataset: str, until: int = TIME_MAX) -> None:
        with self._transaction() as db:
            write.delete_dataset(db, dataset)

    def restore(self, nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
        with self._transaction() as db:
            write.restore(db, nodes, edges)

    def revise(self, ids: Collection[str], revised: Callable[[Node], Node]) -> None:
        with self._transaction() as db:
            write.restore(db, [new for node in self.nodes(ids).values() if (new := revised(node)) != node], [])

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
            SELECT {"nodes.id, ?1" if backward else "?1, nodes.id"}, {_EDGE_COLUMNS}
            FROM edges CROSS JOIN nodes ON n = {far} WHERE {_in_window(direction)}
            AND (?5 IS NULL OR instr(?5, ' ' || op || ' '))
            ORDER BY {time} {"DESC" if backward != farthest else "ASC"} LIMIT ?4"""
        wanted = None if ops is None else f" {' '.join(ops)} "
        with self._connection() as db:
            return [list(map(edge_of, db.execute(query, (*window, limit, wanted)))) for window in windows]

    def caused(self, process: str, causes: Collection[int], limit: int) -> list[Edge]:
        query = f"""SELECT ?1, nodes.id, {_EDGE_COLUMNS} FROM edges INDEXED BY by_cause CROSS JOIN nodes ON n = target
            WHERE source = (SELECT n FROM nodes WHERE id = ?1) AND cause != 0 AND cause {ANY_OF} LIMIT ?"""
        return list(map(edge_of, self._rows(query, process, as_json(list(causes)), limit)))

    def relays(self, process: str, low: int, high: int, limit: int) -> list[RelayPack]:
        query = """SELECT process, first, last, packed FROM relays WHERE process = ? AND first BETWEEN ? AND ?
            ORDER BY first DESC LIMIT ?"""
        return [RelayPack(*row) for row in self._rows(query, process, low, high, limit)]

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
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        return self._matches(having(key, values), limit, hosts, born_by, after, deadline)

    def scan(
        self,
        scan: Scan,
        limit: int,
        *,
        hosts: Collection[str] | None = None,
        born_by: int = TIME_MAX,
        after: Match | None = None,
        deadline: TimeLimit | None = None,
    ) -> list[Match]:
        return self._matches(passing(scan), limit, hosts, born_by, after, deadline)

    def _matches(
        self,
        wanted: Wanted,
        limit: int,
        hosts: Collection[str] | None,
        born_by: int,
        after: Match | None,
        deadline: TimeLimit | None,
    ) -> list[Match]:
        position = after or Match(TIME_MAX, "")
        search = SqliteSearch(partial(self._rows_by, deadline), wanted, hosts, born_by, position)
        return latest_matches(search, limit, position.last_seen, deadline)

    def occurrences(self, key: Key, values: Sequence[Value], cap: int) -> list[Occurrences]:
        query = f"""SELECT count(*), coalesce(min(first_seen), {TIME_MAX})
            FROM (SELECT first_seen FROM nodes WHERE {key} = ? LIMIT ?)"""
        with self._connection() as db:
            return [Occurrences(*db.execute(query, (digest(value), cap)).fetchone()) for value in values]

    def prevalence(
        self, key: Key, values: Collection[Value], deadline: TimeLimit | None = None, most: int = TIME_MAX
    ) -> list[Prevalence]:
        def from_nodes(limit: int) -> list[Prevalence]:
            wanted = having(key, values)
            query = f"""SELECT host, count(*), min(first_seen), max(last_seen)
                FROM ({wanted.source} LIMIT ?) CROSS JOIN nodes ON n = row GROUP BY host"""
            return [Prevalence(*row) for row in self._rows_by(deadline, query, *wanted.source_parameters, limit)]

        def from_counters() -> list[Prevalence]:
            with self._connection() as db:
                return counters.read(db, key.value, values)

        return prevalence_of(key, most, from_nodes, from_counters)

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


class SqliteStore(WithPackedConnections, _Graph):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.packs = SqlitePackReader(self._connection, self._rows_by)
