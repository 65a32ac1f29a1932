"""`backtrail doctor` checks settings and connections."""

from typing import Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_graph.model.text import escape_controls


def doctor(
    kafka: Annotated[
        str | None, typer.Option(envvar="BACKTRAIL_KAFKA", metavar="BROKERS", help="Also check these brokers.")
    ] = None,
    archive: Annotated[
        str | None, typer.Option(envvar="BACKTRAIL_ARCHIVE", metavar="FOLDER|URL", help="Also check this archive.")
    ] = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Check each setting and connection, and say what to fix."""
    from backtrail_cli.doctor_checks import Verdict, examine

    failed = False
    for subject, (verdict, message) in examine(data, neo4j, kafka, archive):
        print(f"{verdict:<8}{subject:<10}{escape_controls(message)}", flush=True)
        failed |= verdict is Verdict.FAILED
    raise typer.Exit(failed)
