"""Keeps and asks the trigram index of each node's searchable text, names, user and audit keys.

The index holds no copy of the text, and forgets a row only when told what it held. So whoever changes or deletes nodes
tells it first. Triggers would do that too, but they make FTS5 write a segment for each row.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection

_MOST_TRIGRAMS = 16
_ADD = "INSERT INTO text_index (rowid, text)"
_REMOVE = "INSERT INTO text_index (text_index, rowid, text)"


def add_after(db: Connection, row: int) -> None:
    """Indexes the nodes whose row numbers are above this one."""
    db.execute(f"{_ADD} SELECT n, text FROM node_texts WHERE n > ? ORDER BY n", (row,))


def forget(db: Connection, nodes: str, *parameters: object) -> None:
    """Removes the nodes that a query selects, before they are deleted."""
    db.execute(f"{_REMOVE} SELECT 'delete', n, text FROM node_texts WHERE n IN ({nodes}) ORDER BY n", parameters)


@contextmanager
def changing(db: Connection, rows_as_json: str) -> Iterator[None]:
    """Indexes again those of the nodes whose text the block changes."""
    query = "SELECT n, text FROM node_texts WHERE n IN (SELECT value FROM json_each(?))"
    before = dict(db.execute(query, (rows_as_json,)))
    yield
    changed = sorted((n, text) for n, text in db.execute(query, (rows_as_json,)) if text != before[n])
    db.executemany(f"{_REMOVE} VALUES ('delete', ?, ?)", ((n, before[n]) for n, _ in changed))
    db.executemany(f"{_ADD} VALUES (?, ?)", changed)


def can_find(text: str) -> bool:
    return len(text) >= 3 and "\0" not in text


def query_for(*texts: str) -> str:
    """Returns the query of the nodes that may contain one of the texts, since they have its trigrams."""
    return " OR ".join(f"({' AND '.join(_trigrams(text))})" for text in texts)


def _trigrams(text: str) -> list[str]:
    last = len(text) - 3
    starts = {*range(0, last, max(1, last // _MOST_TRIGRAMS + 1)), last}
    return ['"' + text[start : start + 3].replace('"', '""') + '"' for start in sorted(starts)]
