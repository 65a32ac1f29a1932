"""Fills both stores with the two graphs on which traces are timed. That takes long, so they are kept and reused.

Usage: python -m bench.graphs FOLDER
"""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from backtrail_graph.store import Store
from backtrail_graph.stores import open_store
from backtrail_ingest.loading import Loader
from bench.workload import BusyHost
from tools.services.neo4j import Neo4j

SIZES = (1_000_000, 10_000_000)
STORES = ("SQLite", "Neo4j")


class Starts(NamedTuple):
    """Node ids from which to trace."""

    dropped: list[str]
    outputs: list[str]
    hubs: list[str]


class Graph(NamedTuple):
    store: Store
    starts: Starts
    server: Neo4j | None


@contextmanager
def graph(folder: Path, kind: str, edges: int, dataset: str = "bench") -> Iterator[Graph]:
    folder = folder / f"{kind}-{edges}"
    server = Neo4j(folder / "server", heap="2g", page_cache="6g") if kind == "Neo4j" else None
    if server:
        server.start()
    try:
        with open_store(folder, server.url if server else None) as store:
            if not (folder / "starts").exists():
                (folder / "starts").write_text(json.dumps(_fill(store, edges, dataset)))
            yield Graph(store, Starts(*json.loads((folder / "starts").read_text())), server)
    finally:
        if server:
            server.stop(signal.SIGTERM)


def _fill(store: Store, edges: int, dataset: str) -> Starts:
    starts, loader = Starts([], [], []), Loader(store, dataset)
    for host in map(BusyHost, ("one", "two")):
        for batch in host.batches(edges // 2):
            loader.add(batch)
        for ids, more in zip(starts, (host.dropped, host.outputs, host.hubs()), strict=True):
            ids += more
    loader.flush()
    return starts


if __name__ == "__main__":
    for size in SIZES:
        for name in STORES:
            with graph(Path(sys.argv[1]), name, size):
                print(f"{name} holds {size:,} edges", flush=True)
