"""Measures the overview on 1 and on 10 million edges.

Usage: python -m bench.overview FOLDER [SQLite|Neo4j]...    (fill the folder with bench.graphs first)
"""

import sys
import time
from pathlib import Path
from statistics import median

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.types import Direction
from backtrail_graph.store import Store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.overview.schemas import OverviewQuery
from backtrail_query.overview.service import overview
from backtrail_query.params import References
from bench.graphs import SIZES, STORES, graph

_SCOPES = {"everything": OverviewQuery(), "a host": OverviewQuery(host="one"), "a user": OverviewQuery(user="33")}
_RUNS = 5


def _no_alerts(selector: str, _: Direction) -> tuple[str, int]:
    raise NoMatchError(f"nothing matches {selector}")


def time_overview(store: Store, query: OverviewQuery) -> tuple[float, float]:
    """Returns the seconds that pass, and those of this process's CPU."""
    began, used = time.perf_counter(), time.process_time()
    overview(Reader(store), query, References(store, _no_alerts)).model_dump_json()
    return time.perf_counter() - began, time.process_time() - used


def print_times(store: Store, label: str) -> None:
    for scope, query in _SCOPES.items():
        wall, cpu = map(median, zip(*(time_overview(store, query) for _ in range(_RUNS)), strict=True))
        print(f"{label}, {scope}: {wall:.3f} s, {cpu:.3f} s of CPU", flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or STORES:
        for size in SIZES:
            with graph(Path(sys.argv[1]), name, size) as loaded:
                print_times(loaded.store, f"{name}, {size:,} edges")
