"""Holds records in an anonymous temporary database until the logs of processes are in the store."""

import sqlite3
from collections.abc import Iterator
from enum import IntEnum, auto

import msgspec

from backtrail_graph.model.types import TIME_MAX
from backtrail_ingest.logs.artifacts.records import AnyRecord, Record

_ENCODE = msgspec.msgpack.Encoder().encode
_DECODE = msgspec.msgpack.Decoder(AnyRecord).decode
_ROWS_PER_WRITE = 5_000


class Topic(IntEnum):
    """The records that one join reads together."""

    ACTIVITY = auto()  # of those who signed in, and of cron
    FAILURES = auto()
    REQUESTS = auto()
    NOTABLE_REQUESTS = auto()  # these are also among the requests
    SECONDARY_REQUESTS = auto()
    CONNECTIONS = auto()
    LOOKUPS = auto()
    POD_EXECS = auto()


class Spool:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript("""
            PRAGMA journal_mode = OFF;
            CREATE TABLE records (host, topic, time, n, body, PRIMARY KEY (host, topic, time, n)) WITHOUT ROWID;
        """)
        self._waiting: list[tuple[str, int, int, int, bytes]] = []
        self._count = 0

    def add(self, host: str, topic: Topic, record: Record) -> None:
        self._count += 1
        self._waiting.append((host, int(topic), record.time, self._count, _ENCODE(record)))
        if len(self._waiting) >= _ROWS_PER_WRITE:
            self._write()

    def read(
        self, host: str, topic: Topic, first: int = 0, last: int = TIME_MAX, limit: int = -1
    ) -> Iterator[AnyRecord]:
        """Yields the records of a span of time, oldest first, and those of one time in the order of their adding."""
        self._write()
        rows = self._db.execute(
            "SELECT body FROM records WHERE host = ? AND topic = ? AND time BETWEEN ? AND ? ORDER BY time, n LIMIT ?",
            (host, int(topic), first, last, limit),
        )
        return (_DECODE(body) for (body,) in rows)

    def close(self) -> None:
        self._db.close()

    def _write(self) -> None:
        if self._waiting:
            self._db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", self._waiting)
            self._waiting = []
