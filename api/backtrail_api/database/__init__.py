"""The database of alerts, cases and accounts: SQLite in the data folder, or PostgreSQL for a fleet."""

import logging
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Engine, create_engine, event, func, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from backtrail_api.settings import Settings
from backtrail_graph.errors import BadInputError, UnreachableError
from backtrail_graph.stores import create_private

REVISION = "0005"
"""The newest migration. Revisions are numbered, so a start can compare them without loading Alembic."""

_log = logging.getLogger(__name__)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = settings.database
        self.settings = settings
        self.engine = _postgres(url.get_secret_value()) if url else _sqlite(settings.data / "cases.db")
        self._sqlite = not url
        # SQLite has one writer, and makes the others poll; a lock lets this process's threads queue instead.
        self._one_writer: AbstractContextManager[object] = threading.Lock() if self._sqlite else nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        try:
            with Session(self.engine, expire_on_commit=False) as session:
                yield session
        except IntegrityError:
            raise
        except (DBAPIError, PoolTimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UnreachableError(f"cannot use the database {self.engine.url.database}: {cause}") from error

    @contextmanager
    def writing(self, lock: str | None = None) -> Iterator[Session]:
        """Yields a session in one transaction. Transactions that name the same lock never overlap, across replicas."""
        with self._one_writer, self.reading() as session, session.begin():
            if self._sqlite:
                session.execute(text("BEGIN IMMEDIATE"))
            elif lock:
                session.execute(select(func.pg_advisory_xact_lock(zlib.crc32(lock.encode()))))
            yield session

    def revision(self) -> str:
        with self.reading() as session:
            if not inspect(session.connection()).has_table("alembic_version"):
                return ""
            return str(session.scalar(text("SELECT version_num FROM alembic_version")) or "")

    def migrate(self) -> None:
        found = self.revision()
        if found > REVISION:  # an old replica in a rolling upgrade; migrations only add
            _log.warning("the database is at revision %s, which is newer than this version's %s", found, REVISION)
        if found >= REVISION:
            return
        from alembic import command
        from alembic.config import Config

        with self.writing("migrations") as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", f"{__name__}:migrations")
            command.upgrade(config, "head")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()


def open_database(settings: Settings) -> Database:
    """Opens the database that the settings name, and applies any pending migrations."""
    database = Database(settings)
    database.migrate()
    return database


def _postgres(address: str) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() not in ("postgresql", "postgres"):
        raise BadInputError("BACKTRAIL_DATABASE must look like postgresql://USER:PASSWORD@HOST/NAME")
    url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "5", **url.query})
    return create_engine(url, pool_pre_ping=True, pool_size=10, hide_parameters=True)


def _sqlite(path: Path) -> Engine:
    create_private(path)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": 60}, pool_size=10, max_overflow=-1, hide_parameters=True)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")
    # SQLite's own knows only ASCII, so a search would miss a word that begins with a capital such as Ü.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
