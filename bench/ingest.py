"""Measures how fast ingest fills each store, beside two baseline rates of that store.

"Bare" writes prepared rows that hold only node ids and each edge's ends, operation and times. "Our schema" writes
prepared updates, with all their facts, names and indexes. Ingest begins with frames.

Usage: python -m bench.ingest [FLOWS]
"""

import gc
import sqlite3
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import Update
from backtrail_graph.stores import open_store
from backtrail_ingest.builder import build
from backtrail_ingest.loading import Loader, collect_garbage_rarely
from backtrail_ingest.stream.frames import decode_frame, encode_frame
from bench.workload import BusyHost
from tools.services.neo4j import Neo4j

_BATCHES_PER_TRANSACTION = 5  # 10,000 edges

Rows = tuple[list[str], list[tuple[str, str, str, int, int]]]


def bare_rows(updates: list[Update]) -> list[Rows]:
    """Returns the ids of the new nodes and the edges, for each transaction."""
    known: set[str] = set()
    result = []
    for start in range(0, len(updates), _BATCHES_PER_TRANSACTION):
        group = updates[start : start + _BATCHES_PER_TRANSACTION]
        new = list(dict.fromkeys(node.id for update in group for node in update.nodes if node.id not in known))
        known.update(new)
        result.append((new, [(e.source, e.target, e.op, e.first, e.last) for update in group for e in update.edges]))
    return result


def bare_sqlite(path: Path, transactions: list[Rows]) -> None:
    db = sqlite3.connect(path)
    db.executescript(
        """PRAGMA journal_mode = WAL; CREATE TABLE nodes (id TEXT PRIMARY KEY);
        CREATE TABLE edges (source TEXT, target TEXT, op TEXT, first INTEGER, last INTEGER);
        CREATE INDEX by_target ON edges (target, first); CREATE INDEX by_source ON edges (source, last);"""
    )
    for nodes, edges in transactions:
        with db:
            db.executemany("INSERT INTO nodes VALUES (?)", zip(nodes))
            db.executemany("INSERT INTO edges VALUES (?, ?, ?, ?, ?)", edges)
    db.close()


def bare_neo4j(server: Neo4j, transactions: list[Rows]) -> None:
    query = """CALL () { UNWIND $nodes AS id CREATE (:Node {id: id}) }
        UNWIND $edges AS e MATCH (s:Node {id: e[0]}), (t:Node {id: e[1]})
        CREATE (s)-[:BARE {op: e[2], first: e[3], last: e[4]}]->(t)"""
    with server.driver() as driver:
        for nodes, edges in transactions:
            driver.execute_query(query, nodes=nodes, edges=edges)


def apply_only(folder: Path, url: str | None, updates: list[Update]) -> None:
    with open_store(folder, url) as store:
        for start in range(0, len(updates), _BATCHES_PER_TRANSACTION):
            store.apply(updates[start : start + _BATCHES_PER_TRANSACTION])


def ingest(folder: Path, url: str | None, frames: list[bytes]) -> None:
    with open_store(folder, url) as store:
        loader = Loader(store, LIVE)
        for frame in frames:
            loader.add(decode_frame(frame))
        loader.flush()


def seconds(work: Callable[[], None]) -> float:
    gc.freeze()  # the prepared input is no part of the work
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(name: str, bare: Callable[[list[Rows]], None], folder: Path, url: str | None, flows: int) -> str:
    """Times each way of writing, on a host of its own so that nothing need be deleted in between."""
    first, second, third = (list(BusyHost(f"{folder} {way}").batches(flows)) for way in range(3))
    rows, updates, frames = bare_rows(list(map(build, first))), list(map(build, second)), list(map(encode_frame, third))
    minimal = seconds(lambda: bare(rows))
    alone = seconds(lambda: apply_only(folder / "alone", url, updates))
    ours = seconds(lambda: ingest(folder / "ingest", url, frames))
    rates = (flows / minimal, flows / alone, flows / ours, sum(len(batch.events) for batch in third) / ours)
    return f"| {name} | {' | '.join(f'{rate:,.0f}' for rate in rates)} | {minimal / ours:.0%} | {alone / ours:.0%} |"


def main(flows: int = 300_000) -> None:
    collect_garbage_rarely()
    print("| Store | Bare, edges/s | Our schema, edges/s | Ingest, edges/s | Ingest, events/s | ÷ bare | ÷ schema |")
    with TemporaryDirectory() as name:
        folder = Path(name)
        print(compare("SQLite", partial(bare_sqlite, folder / "bare.db"), folder, None, flows), flush=True)
        with Neo4j(folder / "neo4j", heap="3g", page_cache="2g") as server:
            open_store(folder, server.url).close()  # makes the index of node ids
            compare("", partial(bare_neo4j, server), folder / "to warm the JVM", server.url, flows)
            print(compare("Neo4j", partial(bare_neo4j, server), folder, server.url, flows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
