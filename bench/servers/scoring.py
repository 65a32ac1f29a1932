"""Asks each try's two questions of a recording, and measures what each load adds to a SQLite store."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import Direction
from backtrail_graph.ranking.impact.footprint import Category
from backtrail_graph.store import Store
from backtrail_graph.stores import open_store
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.events import Batch
from bench.servers.guest.traffic import Try
from bench.stories.runs import read_batches
from bench.stories.splitting import host_batches

CLOCK_ERRORS = {"web1": 0.0, "jump1": 1.7}

_LEFTOVERS = (Category.FILE_LEFT, Category.PERSISTENCE, Category.PROCESS_ALIVE, Category.DAMAGED)
_DOUBTS = ("likeliest", "less likely")


class Outcome(NamedTuple):
    first: bool
    in_view: bool
    innocent_named_surely: bool
    missing: set[str]
    extra: set[str]


RIGHT = Outcome(True, True, False, set(), set())


class Cost(NamedTuple):
    units: int
    events: float
    edges: float
    stream_bytes: float
    stored_bytes: float


def tries_in(folder: Path) -> dict[str, list[Try]]:
    stories = json.loads((folder / "truth.json").read_text())["stories"]
    return {name: [Try(**it) for it in tries] for name, tries in stories.items()}


def load(store: Store, batches: list[Batch], dataset: str = "recording") -> None:
    loader = Loader(store, dataset)
    for batch in batches:
        loader.add(batch)
    loader.flush()


def load_hosts(store: Store, folder: Path) -> None:
    batches = read_batches(folder / "recording.btr")
    for host, error in CLOCK_ERRORS.items():
        load(store, list(host_batches(batches, host, error)))


def outcome(store: Store, attempt: Try) -> Outcome:
    backward = trace(Reader(store), Question(parse_selector(f"file:{attempt.file}"), Direction.BACKWARD))
    assert backward.story
    entries = [(backward.story.found.node(it.visit.node).facts.remote_ip, it) for it in backward.story.entries]
    innocent = (it for address, it in entries if address and address != attempt.address and _is_outside(address))
    forward = trace(Reader(store), Question(parse_selector(f"ip:{attempt.address}:{attempt.port}"), Direction.FORWARD))
    left = {
        decode_escaped(it.node.path) if it.node.path else short_name(it.node)
        for it in forward.impact
        if it.category in _LEFTOVERS
    }
    return Outcome(
        first=bool(entries) and entries[0][0] == attempt.address,
        in_view=any(node.facts.remote_ip == attempt.address for node in backward.nodes),
        innocent_named_surely=any(not any(word in it.reason for word in _DOUBTS) for it in innocent),
        missing={attempt.file} - left,
        extra=left - {attempt.file},
    )


def _is_outside(address: str) -> bool:
    return address.startswith(("198.51.100.", "203.0.113."))


def costs(folder: Path) -> Iterator[tuple[str, Cost]]:
    """Yields what each load adds for each of its units, from its first connection until its intervals have closed."""
    batches = read_batches(folder / "recording.btr")
    for name, span in json.loads((folder / "truth.json").read_text())["loads"].items():
        during = [it for it in batches if span["began"] <= it.envelope.until < span["ended"]]
        with TemporaryDirectory() as data, open_store(Path(data)) as store:
            load(store, [it for it in batches if it.envelope.until < span["began"]], "")
            before = _size(Path(data))
            load(store, during, "")
            size, edges = (new - old for old, new in zip(before, _size(Path(data)), strict=True))
        totals = sum(len(it.events) for it in during), edges, sum(len(it.sealed) for it in during), size
        yield name, Cost(span["units"], *(total / span["units"] for total in totals))


def _size(data: Path) -> tuple[int, int]:
    """Returns the bytes of the file's pages in use, and the number of edges."""
    with closing(sqlite3.connect(data / "graph.db")) as db:
        query = """SELECT (page_count - freelist_count) * page_size, (SELECT count(*) FROM edges)
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        size, edges = db.execute(query).fetchone()
        return size, edges
