"""Keeps the counters of `stores/prevalence.py` in SQLite. Whoever deletes nodes tells it first."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from backtrail_graph.model.index_keys import Value, digest
from backtrail_graph.store import Prevalence
from backtrail_graph.stores.prevalence import COUNTED, CounterChange
from backtrail_graph.stores.sqlite.parameters import ANY_OF, as_json

_ADD = """
INSERT INTO counters VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    nodes = nodes + excluded.nodes, first = min(first, excluded.first), last = max(last, excluded.last)
"""
_ONE = "key = ?1 AND digest = ?2 AND host = ?3"
_DELETE_EMPTY = f"DELETE FROM counters WHERE {_ONE} AND nodes <= 0"


def add(db: Connection, changes: list[CounterChange]) -> None:
    db.executemany(_ADD, changes)
    db.executemany(_DELETE_EMPTY, (change[:3] for change in changes if change.nodes < 0))


def read(db: Connection, key: str, values: Collection[Value]) -> list[Prevalence]:
    query = f"""SELECT host, sum(nodes), min(first), max(last) FROM counters
        WHERE key = ? AND digest {ANY_OF} AND nodes > 0 GROUP BY host"""
    return [Prevalence(*row) for row in db.execute(query, (key, as_json(list(map(digest, values)))))]


def subtract(db: Connection, condition: str, parameter: object) -> list[tuple[str, int, str]]:
    """Takes off the nodes that meet the condition, and returns the counters that they were in."""
    totals: Counter[tuple[str, int, str]] = Counter()
    query = f"SELECT host, {', '.join(COUNTED)} FROM nodes WHERE {condition}"
    for host, *digests in db.execute(query, (parameter,)):
        totals.update((key.value, it, host) for key, it in zip(COUNTED, digests, strict=True) if it)
    db.executemany(f"UPDATE counters SET nodes = nodes - ?4 WHERE {_ONE}", ((*it, totals[it]) for it in totals))
    db.executemany(_DELETE_EMPTY, totals)
    return list(totals)


@contextmanager
def deleting(db: Connection, condition: str, parameter: object) -> Iterator[None]:
    """Takes off the nodes that the block deletes, and sets the counters' times to those of the nodes that remain."""
    changed = subtract(db, condition, parameter)
    yield
    for key, value in {counter[:2] for counter in changed}:
        db.execute("DELETE FROM counters WHERE key = ? AND digest = ?", (key, value))
        db.execute(
            f"""INSERT INTO counters SELECT ?1, ?2, host, count(*), min(first_seen), max(last_seen)
            FROM nodes WHERE {key} = ?2 GROUP BY host""",
            (key, value),
        )
