"""`backtrail backup`, `restore` and `migrate` maintain the database of cases, alerts and accounts."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.database_context import open_as_operator
from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import say

File = Annotated[Path, typer.Argument(metavar="FILE")]


def backup(file: File, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Write cases, alerts, accounts and the audit trail to a new file, while the server runs."""
    from backtrail_api.database.backup import back_up
    from backtrail_api.settings import Settings

    rows = back_up(Settings(data=data), file)
    say(f"{file} holds {rows['cases']:,} cases, {rows['alerts']:,} alerts and {rows['accounts']:,} accounts")


def restore(file: File, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Fill a database that has no cases or alerts from a backup."""
    from backtrail_api.database.backup import restore
    from backtrail_api.settings import Settings

    rows = restore(Settings(data=data), file)
    say(f"restored {rows['cases']:,} cases, {rows['alerts']:,} alerts and {rows['accounts']:,} accounts")


def migrate(data: Data = DEFAULT_DATA, _: Neo4j = None) -> None:
    """Bring the database of alerts, cases and accounts (BACKTRAIL_DATABASE) up to this version."""
    with open_as_operator(data) as database:
        say(f"the database is at revision {database.revision()}")
