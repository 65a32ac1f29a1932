"""Packs of short connections in SQLite."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from sqlite3 import Connection
from typing import Any

from backtrail_graph.model.index_keys import Value, digest
from backtrail_graph.store import Prevalence, Window
from backtrail_graph.stores.connections import packs
from backtrail_graph.stores.connections.packing import REMOVED_AT_ONCE, GraphWriter, uncounted
from backtrail_graph.stores.connections.packs import FIELDS, Pack, digests_of, text_of
from backtrail_graph.stores.connections.reading import FEW_PACKS, Bounds, widened
from backtrail_graph.stores.prevalence import CounterChange
from backtrail_graph.stores.sqlite import counters, text_index
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json

Packed = Sequence[tuple[Pack, Sequence[packs.Connection]]]

_COLUMNS = ", ".join(f"packs.{name}" for name in (*FIELDS, "n"))
_HOLDING = f"SELECT {_COLUMNS} FROM packs WHERE n IN (SELECT pack FROM pack_keys WHERE digest {ANY_OF})"
_WITHIN = "(:hosts IS NULL OR host IN (SELECT value FROM json_each(:hosts))) AND first <= :begun_by"
_ANY_OP = "(?6 IS NULL OR EXISTS (SELECT 1 FROM json_each(?6) WHERE instr(ops, ' ' || value || ' ')))"
_OF_PROCESS = {
    True: "INDEXED BY packs_by_end WHERE process = ?1 AND last BETWEEN ?2 AND ?5 AND first <= ?3",
    False: "INDEXED BY packs_by_start WHERE process = ?1 AND first BETWEEN ?4 AND ?3 AND last >= ?2",
}


class SqlitePackReader:
    def __init__(
        self,
        connection: Callable[[], AbstractContextManager[Connection]],
        rows_by: Callable[..., list[Any]],
    ) -> None:
        self._connection = connection
        self._rows_by = rows_by

    def holding(self, digests: Collection[int]) -> list[Pack]:
        with self._connection() as db:
            return _holding(db, digests)

    def around(
        self, windows: Sequence[Window], latest_first: bool, ops: Collection[str] | None, limit: int
    ) -> list[list[Pack]]:
        query = f"""SELECT * FROM (SELECT {_COLUMNS} FROM packs {_OF_PROCESS[latest_first]} AND {_ANY_OP}
                ORDER BY {"last DESC" if latest_first else "first"} LIMIT ?7)
            UNION ALL SELECT {_COLUMNS} FROM pack_keys CROSS JOIN packs ON n = pack WHERE digest = ?8"""
        wanted = None if ops is None else as_json(list(ops))
        with self._connection() as db:
            if not db.execute("SELECT 1 FROM packs LIMIT 1").fetchone():
                return [[] for _ in windows]
            pages = (db.execute(query, (*it, *widened(it), wanted, limit, digest(it.node))) for it in windows)
            return [[Pack(*row) for row in page] for page in pages]

    def latest_holding(self, digests: Collection[int], bounds: Bounds, limit: int) -> list[Pack]:
        latest = f"""SELECT n FROM pack_keys CROSS JOIN packs ON n = pack WHERE digest = wanted.value
            AND pack_keys.last <= :ended_by AND {_WITHIN} ORDER BY pack_keys.last DESC LIMIT :limit"""
        query = f"""packs WHERE n IN (SELECT found.n FROM json_each(:digests) AS wanted
            CROSS JOIN packs AS found ON found.n IN ({latest})) ORDER BY last DESC"""
        return self._packs(query, bounds, limit, digests=as_json(list(digests)))

    def latest_containing(self, text: str, bounds: Bounds, limit: int) -> list[Pack]:
        wanted = f"{_WITHIN} AND instr(packs.text, :text)"
        if text_index.can_find(text):
            query = f"pack_texts CROSS JOIN packs ON n = pack_texts.rowid WHERE pack_texts MATCH :match AND {wanted}"
            found = self._packs(query, bounds, FEW_PACKS, text=text, match=text_index.query_for(text))
            if len(found) < FEW_PACKS:
                return sorted(found, key=lambda pack: pack.last, reverse=True)[:limit]
        query = f"packs INDEXED BY packs_by_time WHERE last <= :ended_by AND {wanted} ORDER BY last DESC"
        return self._packs(query, bounds, limit, text=text)

    def _packs(self, query: str, bounds: Bounds, limit: int, **parameters: object) -> list[Pack]:
        hosts = None if bounds.hosts is None else as_json(list(bounds.hosts))
        parameters |= {"hosts": hosts, "begun_by": bounds.begun_by, "ended_by": bounds.ended_by, "limit": limit}
        rows = self._rows_by(bounds.deadline, f"SELECT {_COLUMNS} FROM {query} LIMIT :limit", **parameters)
        return [Pack(*row) for row in rows]

    def counted(self, key: str, values: Collection[Value]) -> list[Prevalence]:
        with self._connection() as db:
            return counters.read(db, key, values)


class SqlitePackWriter:
    def __init__(self, db: Connection, write_graph: GraphWriter) -> None:
        self._db = db
        self.write_graph = write_graph

    def in_graph(self, ids: Collection[str]) -> set[str]:
        return {it for (it,) in self._db.execute(f"SELECT id FROM nodes WHERE id {ANY_OF}", (as_json(list(ids)),))}

    def holding(self, digests: Collection[int]) -> list[Pack]:
        return _holding(self._db, digests)

    def add(self, packs: Packed) -> None:
        insert = f"INSERT INTO packs ({', '.join(FIELDS)}, text) VALUES ({'?, ' * len(FIELDS)} ?)"
        keys, texts = [], []
        for pack, connections in packs:
            row = self._db.execute(insert, (*pack[:-1], text := text_of(connections))).lastrowid
            keys += [(it, pack.last, row) for it in digests_of(connections)]
            texts.append((row, text))
        self._db.executemany("INSERT INTO pack_keys VALUES (?, ?, ?)", sorted(keys))
        self._db.executemany("INSERT INTO pack_texts (rowid, text) VALUES (?, ?)", texts)

    def mark(self, marks: Sequence[tuple[Pack, str]]) -> None:
        self._db.executemany(
            "UPDATE packs SET moved = moved || ? WHERE n = ?", ((it, pack.handle) for pack, it in marks)
        )

    def count(self, changes: list[CounterChange]) -> None:
        counters.add(self._db, changes)


def remove(db: Connection, dataset: str, horizon: int) -> int:
    """Removes some of a dataset's packs that end before the horizon, and returns the number of their flows."""
    query = f"SELECT {_COLUMNS} FROM packs WHERE dataset = ? AND last < ? LIMIT {REMOVED_AT_ONCE}"
    doomed = [Pack(*row) for row in db.execute(query, (dataset, horizon))]
    counters.add(db, uncounted(socket for pack in doomed for socket in pack.sockets()))
    flows = 0
    for pack in doomed:
        connections = list(map(pack.connection, pack.entries(even_moved=True)))
        keys = ((it, pack.last, pack.handle) for it in digests_of(connections))
        db.executemany("DELETE FROM pack_keys WHERE digest = ? AND last = ? AND pack = ?", keys)
        flows += sum(len(connection.edges) for connection in connections)
    rows = (as_json([pack.handle for pack in doomed]),)
    forget = "INSERT INTO pack_texts (pack_texts, rowid, text) SELECT 'delete', n, text FROM packs"
    db.execute(f"{forget} WHERE n {ANY_OF} ORDER BY n", rows)
    db.execute(f"DELETE FROM packs WHERE n {ANY_OF}", rows)
    return flows


def _holding(db: Connection, digests: Collection[int]) -> list[Pack]:
    return [Pack(*row) for row in db.execute(_HOLDING, (as_json(list(digests)),))]
