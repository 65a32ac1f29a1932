"""`backtrail report` writes the report of an incident, or of anything else that a selector names."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli import options as o
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError


def report(
    selector: o.Select,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="html, markdown, navigator, stix, csv, timesketch, svg or graphml.",
            show_default="by the file's name",
        ),
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The report's title.")] = None,
    at: o.At = None,
    host: o.HostName = None,
    mask: Annotated[bool, typer.Option(help="Mask passwords, keys and tokens.")] = True,
    redact: Annotated[list[str] | None, typer.Option(metavar="WORD", help="Mask this word too.")] = None,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Write a report of how something began and what it did. It needs no server."""
    from backtrail_api.database import open_database
    from backtrail_api.exports.contents import contents_of_selector
    from backtrail_api.exports.formats import format_for
    from backtrail_api.exports.masking import masked
    from backtrail_api.settings import Settings
    from backtrail_cli.context import asking

    chosen = format_for(output.name, format)
    with (
        asking(data, neo4j, selector, at, host, exact=True) as (reader, subject),
        open_database(Settings(data=data)) as database,
    ):
        contents = contents_of_selector(database, reader, subject, getpass.getuser())
    contents.title = title or contents.title
    try:
        output.write_text(chosen.write(masked(contents, list(filter(None, redact or ())), secrets=mask)), "utf-8")
    except OSError as error:
        raise BadInputError(f"cannot write {output}: {error.strerror}") from None
    say(f"Wrote {output}" + ("; a browser prints it to PDF" if chosen.extension == "html" else ""))
