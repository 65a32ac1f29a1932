"""Measures a default trace on 1 and on 10 million edges, beside variable-length Cypher.

Usage: python -m bench.traces FOLDER [SQLite|Neo4j]...    (fill the folder with bench.graphs first)
"""

import os
import random
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

from neo4j import Query
from neo4j.exceptions import Neo4jError

from backtrail_graph.model.types import Direction
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_query.service import trace_view
from bench.graphs import SIZES, STORES, Graph, graph
from tools.services.neo4j import Neo4j

_CYPHER_SECONDS = 20
_CYPHER_QUESTIONS = 5

# A dropped file's entry point is six edges away, so Cypher gets that as its depth limit. Backtrail gets none.
_CYPHER = {
    "time-respecting paths": """
        MATCH path = (:Node {id: $id})<-[:FLOW*1..6]-(n) WITH n, relationships(path) AS es
        WHERE all(i IN range(1, size(es) - 1) WHERE es[i].first <= es[i - 1].last) RETURN count(DISTINCT n)""",
    "time checked at each step": """
        MATCH (:Node {id: $id}) ((a)<-[e:FLOW]-(b) WHERE e.first <= a.last_seen){1,6} (n) RETURN count(DISTINCT n)""",
    "reachability before the event, which is more than the answer": """
        MATCH (s:Node {id: $id})<-[es:FLOW*1..6]-(n) WHERE all(e IN es WHERE e.first <= s.last_seen)
        RETURN count(DISTINCT n)""",
}


def questions(loaded: Graph, seed: int) -> list[Question]:
    """Returns traces in both directions from 14 dropped files, 14 files that jobs wrote, and the six hubs."""
    chance, starts = random.Random(seed), loaded.starts
    ids = [*chance.sample(starts.dropped, 14), *chance.sample(starts.outputs, 14), *starts.hubs]
    return [Question(parse_selector(f"id:{node}"), direction) for node in ids for direction in Direction]


def time_trace(loaded: Graph, question: Question) -> float:
    began = time.perf_counter()
    trace_view(Reader(loaded.store), question).model_dump_json()
    return time.perf_counter() - began


def time_cypher(server: Neo4j, query: str, question: Question) -> float:
    """Times the query. One that runs out of time or memory counts as having taken the time allowed."""
    began = time.perf_counter()
    with server.driver() as driver, driver.session() as session:
        try:
            session.run(Query(query, timeout=_CYPHER_SECONDS), id=question.selector.values[0]).consume()
        except Neo4jError:
            return _CYPHER_SECONDS
    return time.perf_counter() - began


def compare_with_cypher(loaded: Graph, server: Neo4j) -> None:
    asked = [question for question in questions(loaded, 2) if question.direction is Direction.BACKWARD]
    asked = asked[:_CYPHER_QUESTIONS]
    ours = median(time_trace(loaded, question) for question in asked)
    for name, query in _CYPHER.items():
        theirs = median(time_cypher(server, query, question) for question in asked)
        at_least = "at least " * (theirs >= _CYPHER_SECONDS)
        print(f"Cypher, {name}: {at_least}{theirs:.2f} s, {theirs / ours:.0f} times our {ours:.3f} s", flush=True)


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_through(path: Path) -> None:
    with path.open("rb") as file, Path(os.devnull).open("wb") as nowhere:
        shutil.copyfileobj(file, nowhere)


_STATES: dict[str, dict[str, Callable[[Path], None]]] = {
    "SQLite": {"SQLite, in the page cache": read_through, "SQLite, from disk": evict},
    "Neo4j": {"Neo4j, just started": lambda _: None},
}


def main(folder: Path, stores: list[str]) -> None:
    print("| Store | Edges | Median, s | 95th percentile, s | Slowest, s | 95th ÷ that on 1 million |")
    print("|---|---|---|---|---|---|")
    for kind in stores:
        for title, prepare in _STATES[kind].items():
            smallest = None
            for size in SIZES:
                prepare(folder / f"{kind}-{size}" / "graph.db")
                with graph(folder, kind, size) as loaded:
                    for question in questions(loaded, 0):  # warms the server with other questions
                        time_trace(loaded, question)
                    times = [time_trace(loaded, question) for question in questions(loaded, 1)]
                    p95 = quantiles(times, n=20)[-1]
                    smallest = smallest or p95
                    figures = f"{median(times):.3f} | {p95:.3f} | {max(times):.3f} | {p95 / smallest:.2f}"
                    print(f"| {title} | {size:,} | {figures} |", flush=True)
                    if loaded.server and size == SIZES[-1]:
                        compare_with_cypher(loaded, loaded.server)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(STORES))
