"""Usage: python -m bench.sigma_check RULES DATA

Checks the matcher against pySigma's SQLite backend, on the processes, file changes and connections in a data folder.
"""

import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sigma.backends.sqlite.sqlite import sqliteBackend
from sigma.collection import SigmaCollection
from sigma.exceptions import SigmaError

from backtrail_detect.events.event import Event
from backtrail_detect.events.fields import FIELDS
from backtrail_detect.review import stored_events
from backtrail_detect.rules.catalog import Entry
from backtrail_detect.rules.loading import load_rules
from backtrail_detect.rules.matcher import Matcher
from backtrail_detect.sigma.sources import SOURCES, Record
from backtrail_graph.store import Store
from backtrail_graph.stores import open_store


class Comparison(NamedTuple):
    rule: str
    ours: set[int]  # the numbers of the events that match
    theirs: set[int] | None  # None if the backend cannot express the rule


def compare(store: Store, entries: list[Entry]) -> Iterator[Comparison]:
    matcher = Matcher(entry.rule for entry in entries)
    events = list(stored_events(store, matcher.events))
    matched = [{rule.summary.name for rule in matcher.matches(event)} for event in events]
    with closing(sqlite3.connect(":memory:")) as db:
        db.create_function("regexp", 2, lambda expression, text: bool(text is not None and re.search(expression, text)))
        for source, records in SOURCES.items():
            _fill(db, f"source_{source}", records, events)
        for entry in entries:
            name = entry.rule.summary.name
            ours = {number for number, names in enumerate(matched) if name in names}
            yield Comparison(name, ours, _backend_matches(db, Path(entry.source)))


def _fill(db: sqlite3.Connection, table: str, records: list[Record], events: list[Event]) -> None:
    columns = sorted({name for record in records for name in (*record.fields, *record.constants)})
    db.execute(f"CREATE TABLE {table} (number{''.join(f', {name} TEXT COLLATE NOCASE' for name in columns)})")
    for record in records:
        for number, event in enumerate(events):
            if event.op in record.events:
                values = {name: FIELDS[field](event) for name, field in record.fields.items()} | dict(record.constants)
                row = [min(it, default=None) if isinstance(it, frozenset) else it for it in map(values.get, columns)]
                db.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(columns)})", [number, *row])


def _backend_matches(db: sqlite3.Connection, path: Path) -> set[int] | None:
    collection = SigmaCollection.from_yaml(path.read_text(encoding="utf-8"))
    source = next(rule.logsource for rule in collection.rules if hasattr(rule, "logsource"))
    try:
        table = f"source_{source.category or source.service or ''}"
        queries = sqliteBackend(table=table).convert(collection)  # type: ignore[no-untyped-call]
        return {row[0] for query in queries for row in db.execute(query)}
    except (SigmaError, sqlite3.OperationalError):  # keywords, or a field of a record that the graph lacks
        return None


def main(rules: str, data: str) -> int:
    with open_store(Path(data)) as store:
        results = list(compare(store, list(load_rules([Path(rules)]).entries.values())))
    compared = [it for it in results if it.theirs is not None]
    differing = [it for it in compared if it.ours != it.theirs]
    for it in differing:
        print(f"{it.rule}: {len(it.ours):,} matches, and the backend has {len(it.theirs or ()):,}")
    matching = sum(bool(it.ours) for it in compared)
    print(f"{len(compared)} of {len(results)} rules compared; {matching} match something, {len(differing)} differ")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
