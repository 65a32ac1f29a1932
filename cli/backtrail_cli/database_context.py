"""What the commands that change the database itself share: opening it, and the entry in its audit trail."""

import getpass
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import visible

if TYPE_CHECKING:
    from backtrail_api.database import Database


@contextmanager
def administering(data: Path) -> Iterator["Database"]:
    from pydantic import ValidationError

    from backtrail_api.database import open_database
    from backtrail_api.settings import Settings

    try:
        with open_database(Settings(data=data)) as database:
            yield database
    except ValidationError as error:
        raise BadInputError("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None


def operator() -> str:
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user need not have a name
        return f"shell:{os.getuid()}"


def done(database: "Database", action: str, target: str) -> None:
    from backtrail_api.auth.audit import record

    record(database, operator(), "", action, target)
    say(f"done: {target}")


def print_rows(rows: Iterable[tuple[str, ...]]) -> None:
    for row in rows:
        print("\t".join(map(visible, row)).rstrip())
