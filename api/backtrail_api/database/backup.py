"""Copies the database of cases to a file and back. The file is SQLite, whichever database it came from."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from backtrail_api.database import REVISION, Database, open_database
from backtrail_api.database.tables import Case, QueueFacet, QueueRow, StoredAlert, Table
from backtrail_api.settings import Settings
from backtrail_graph.errors import BadInputError, UnreachableError

_ROWS_AT_A_TIME = 200  # frozen evidence can be large
_WRITTEN_BY_TRIGGERS = (QueueFacet.__table__, QueueRow.__table__)


def back_up(settings: Settings, file: Path) -> Counter[str]:
    if file.exists():
        raise BadInputError(f"{file} exists; choose a new name")
    if not settings.database and not (settings.data / "cases.db").exists():
        raise BadInputError(f"there is no database in {settings.data}; set --data or BACKTRAIL_DATABASE")
    with _scratch(file.parent, f"cannot write {file}") as scratch:
        with open_database(settings) as source, open_database(scratch) as target:
            _refuse_newer(source, "the database")
            with _snapshot(source) as reading, target.writing() as writing:
                rows = _copy(reading, writing)
        (scratch.data / "cases.db").rename(file)
    return rows


def restore(settings: Settings, file: Path) -> Counter[str]:
    """Restores a backup in one transaction, replacing the accounts and tokens that a fresh server has made."""
    with _backup(file) as source, open_database(settings) as target, target.writing("alerts") as writing:
        if any(writing.scalar(select(func.count()).select_from(table)) for table in (Case, StoredAlert)):
            raise BadInputError("the database already holds cases or alerts; restore into an empty one")
        for table in reversed(Table.metadata.sorted_tables):
            writing.execute(table.delete())
        with source.reading() as reading:
            rows = _copy(reading, writing)
        if settings.database:
            _continue_numbering(writing)
    return rows


@contextmanager
def _backup(file: Path) -> Iterator[Database]:
    """Opens a temporary copy of a backup, so that migrating an old one leaves the file unchanged."""
    with _scratch(None, f"cannot read {file}") as scratch:
        shutil.copyfile(file, scratch.data / "cases.db")
        with Database(scratch) as database:
            try:
                with database.reading() as session:
                    intact = session.connection().exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
            except UnreachableError:
                intact = False
            if not intact or not database.revision():
                raise BadInputError(f"{file} is not a Backtrail backup, or is damaged")
            _refuse_newer(database, str(file))
            database.migrate()
            yield database


@contextmanager
def _scratch(parent: Path | None, failure: str) -> Iterator[Settings]:
    try:
        with TemporaryDirectory(dir=parent) as folder:
            yield Settings(data=Path(folder), database=None)
    except OSError as error:
        raise BadInputError(f"{failure}: {error.strerror}") from error


def _refuse_newer(database: Database, name: str) -> None:
    if database.revision() > REVISION:
        raise BadInputError(f"{name} was written by a newer Backtrail; use that version")


@contextmanager
def _snapshot(database: Database) -> Iterator[Session]:
    with database.reading() as session:
        if database.settings.database:
            session.connection(execution_options={"isolation_level": "REPEATABLE READ"})
        else:
            session.connection().exec_driver_sql("BEGIN")
        yield session


def _copy(source: Session, target: Session) -> Counter[str]:
    rows: Counter[str] = Counter()
    for table in (table for table in Table.metadata.sorted_tables if table not in _WRITTEN_BY_TRIGGERS):
        result = source.execute(select(table), execution_options={"yield_per": _ROWS_AT_A_TIME})
        for part in result.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in part])
            rows[table.name] += len(part)
    return rows


def _continue_numbering(session: Session) -> None:
    for table in Table.metadata.sorted_tables:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            session.execute(select(func.setval(sequence, func.coalesce(func.max(column), 0) + 1, False)))
