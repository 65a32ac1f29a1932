"""Runs twenty searches at once, under a deadline, and says when they ended and what they had found.

Usage: python -m bench.searches FOLDER [SQLite|Neo4j] [EDGES] [SECONDS]
"""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import Node
from backtrail_graph.store import Store
from backtrail_graph.tracking.find import matches, search
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_graph.tracking.selectors import parse_selector
from bench.graphs import graph

_AT_ONCE = 20
_PAGE = 200

SEARCHES: dict[str, Callable[[Reader], Iterator[Node]]] = {
    "a text that nothing has": lambda reader: search(reader, "no-such-name"),
    "a common text": lambda reader: search(reader, "tool"),
    "a rare text that is too short for the index": lambda reader: search(reader, "-o"),
    "a user id that nothing has, which no index serves": lambda reader: matches(reader, parse_selector("user:7")),
}


def at_once(store: Store, ask: Callable[[Reader], Iterator[Node]], seconds: float) -> str:
    def one(_: int) -> tuple[float, int, bool]:
        began, reader = time.monotonic(), Reader(store, Deadline(seconds))
        found = len(list(islice(ask(reader), _PAGE)))
        return time.monotonic() - began, found, reader.cut_short

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        times, counts, partial = zip(*pool.map(one, range(_AT_ONCE)), strict=True)
    return f"the last ended after {max(times):.1f} s; {sum(partial)} were partial; {min(counts)} to {max(counts)} found"


def main(folder: str, kind: str = "Neo4j", edges: str = "1000000", seconds: str = "10") -> None:
    with graph(Path(folder), kind, int(edges), LIVE) as (store, _, _):
        for name, ask in SEARCHES.items():
            next(ask(Reader(store, Deadline(1))), None)  # so that Neo4j has planned the queries
            print(f"{name}: {at_once(store, ask, float(seconds))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
