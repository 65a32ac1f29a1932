"""Opens the database for the commands that change it directly, and records their changes in its audit trail."""

import getpass
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import escape_controls

if TYPE_CHECKING:
    from backtrail_api.database import Database


@contextmanager
def open_as_operator(data: Path) -> Iterator["Database"]:
    """Opens the database, and reports a value that its schemas refuse as bad input."""
    from pydantic import ValidationError

    from backtrail_api.database import open_database
    from backtrail_api.settings import Settings

    try:
        with open_database(Settings(data=data)) as database:
            yield database
    except ValidationError as error:
        raise BadInputError("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None


def operator() -> str:
    """Returns the name under which the audit trail records the user of this shell."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user need not have a name
        return f"shell:{os.getuid()}"


def record_change(database: "Database", action: str, target: str) -> None:
    """Records a change in the audit trail, and confirms it to the user."""
    from backtrail_api.auth.audit import record

    record(database, operator(), "", action, target)
    say(f"done: {target}")


def print_rows(rows: Iterable[tuple[str, ...]]) -> None:
    for row in rows:
        print("\t".join(map(escape_controls, row)).rstrip())
