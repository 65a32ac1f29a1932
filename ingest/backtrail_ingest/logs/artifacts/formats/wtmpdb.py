"""The SQLite file in which wtmpdb, as on Debian 13 and openSUSE, keeps what wtmp used to hold. It has no pids."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from io import BufferedReader

from backtrail_ingest.logs.artifacts.formats import wtmp
from backtrail_ingest.logs.unwrap.streams import DamagedError

_LARGEST = 2**27
_BOOT_TIME, _USER_PROCESS = 1, 3
_IS_PLAIN_TABLE = """
SELECT count(*) FROM sqlite_schema WHERE name = 'wtmp' AND sql LIKE 'CREATE TABLE%'
AND NOT EXISTS (SELECT 1 FROM pragma_table_xinfo('wtmp') WHERE hidden)
"""
_ROWS = """
SELECT Type, CAST(Login AS INTEGER), CAST(Logout AS INTEGER),
    CAST(ifnull(TTY, '') AS BLOB), CAST(ifnull(User, '') AS BLOB), CAST(ifnull(RemoteHost, '') AS BLOB)
FROM wtmp WHERE Login IS NOT NULL
"""


def is_database(head: bytes, path: str) -> bool:
    return head.startswith(b"SQLite format 3\0") and b"CREATE TABLE wtmp(" in head


def dumped_lines(stream: BufferedReader) -> Iterator[bytes]:
    """Yields the lines that `utmpdump` would print for the same boots and sessions."""
    content = bytearray(stream.read(_LARGEST + 1))
    if len(content) > _LARGEST:
        raise DamagedError(f"the database is larger than the limit of {_LARGEST >> 20} MiB")
    content[18:20] = b"\1\1"  # a database in memory cannot have a write-ahead log
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(content)
            if db.execute(_IS_PLAIN_TABLE).fetchone() != (1,):  # a view or a generated column would run its own code
                raise DamagedError("it has no plain table called wtmp")
            for kind, login, *rest in db.execute(_ROWS):
                if kind == _BOOT_TIME:
                    yield wtmp.boot_line(login)
                elif kind == _USER_PROCESS:
                    yield from wtmp.session_lines(login, *rest)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise DamagedError(str(error)) from error
