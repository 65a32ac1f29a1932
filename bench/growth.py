"""Measures how the time of common questions grows when the graph grows tenfold.

Usage: python -m bench.growth [SQLite|Neo4j] [EDGES]    (the smaller graph's size; 100,000 by default)
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import Direction
from backtrail_graph.retention import expire
from backtrail_graph.store import Store
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Reader
from backtrail_query import service
from backtrail_query.params import References, Subject
from bench.graphs import graph

_ROUNDS = 5
_EXPIRED_PART = 10  # a retention pass removes this part of the smaller graph's time from both


def no_alerts(select: str, direction: Direction) -> tuple[str, int]:
    raise LookupError(select)


def questions(store: Store) -> dict[str, Callable[[Reader], object]]:
    shells = Subject("exe:/bin/sh", References(store, no_alerts))
    backward = service.question_about(shells, Direction.BACKWARD, Filters())
    return {
        "search for text that nothing has": lambda reader: service.search_nodes(reader, "no-such-name", 20),
        "search for a common text": lambda reader: service.search_nodes(reader, "tool", 20),
        "find a common program": lambda reader: service.find_nodes(reader, shells, 20),
        "its prevalence": lambda reader: service.prevalence_view(reader, shells),
        "a trace from it": lambda reader: service.trace_view(reader, backward),
        "a timeline from it": lambda reader: service.timeline(reader, shells, Filters()),
    }


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def main(kind: str = "SQLite", edges: str = "100000") -> None:
    times: dict[str, list[float]] = {}
    horizon = None
    for size in (int(edges), 10 * int(edges)):
        with TemporaryDirectory() as folder, graph(Path(folder), kind, size, LIVE) as (store, _, _):
            for name, ask in questions(store).items():
                times.setdefault(name, []).append(min(seconds(ask, Reader(store)) for _ in range(_ROUNDS)))
            runs = store.runs()
            horizon = horizon or runs[0].first + (runs[0].last - runs[0].first) // _EXPIRED_PART
            times.setdefault("a retention pass", []).append(seconds(expire, store.pruner(), runs, horizon))
    for name, (small, large) in times.items():
        print(f"{name:36} {small * 1000:8.1f} ms {large * 1000:8.1f} ms {large / small:5.1f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
