"""`backtrail trace` follows causes backward or effects forward."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from backtrail_cli import options as o
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.restored import MOST_HOURS
from backtrail_graph.tracking.filters import Filters


def trace(
    direction: o.TraceDirection,
    selectors: o.Selectors,
    at: o.At = None,
    host: o.HostName = None,
    every: Annotated[
        bool | None,
        typer.Option("--every/--last", help="Start from every match, or from the last alone."),
    ] = None,
    exact: o.Exact = False,
    since: o.Since = None,
    until: o.Until = None,
    depth: o.Depth = None,
    exclude: o.Exclude = None,
    entries: Annotated[int, typer.Option(min=0, metavar="N", help="Show at least the N best entry points.")] = 1,
    group: Annotated[str | None, typer.Option(metavar="ID", help="List the members of this group instead.")] = None,
    limit: o.Limit = 200,
    cursor: o.Cursor = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="First load from the archive the older hours that the trace needs.")
    ] = False,
    archive: Annotated[
        str | None, typer.Option(envvar="BACKTRAIL_ARCHIVE", metavar="FOLDER|URL", help="Where the archive is.")
    ] = None,
    max_hours: Annotated[
        int, typer.Option(min=1, metavar="N", help="Restore at most this many hours, counted over all hosts.")
    ] = MOST_HOURS,
    caveats: o.Caveats = False,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Trace how something got here (backward), or what it touched (forward)."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_cli.output.tree import trace_lines
    from backtrail_query import service

    filters = Filters.parse(since, until, depth, exclude)
    with asking(data, neo4j, selectors[0], at, host, exact) as (reader, subject):
        subject = replace(subject, also=tuple(selectors[1:]))
        question = service.question_about(subject, direction, filters, exact, entries, every)
        if restore:
            from backtrail_cli.restoring import restore_for

            reader = restore_for(reader, question, archive, max_hours)
        if group:
            show(service.group_page(reader, question, group, limit, cursor), as_json, listings.node_lines)
            return
        try:
            view = service.trace_view(reader, question)
        except NoMatchError as error:
            if archive and not restore:
                raise NoMatchError(f"{error}; add --restore to look in the archive too") from error
            raise
    if view.other_matches:
        say(f"{view.other_matches:,} more match; `backtrail find` lists them; choose with --every, --at or --host")
    if archive:
        view.offer_restore()
    show(view, as_json, partial(trace_lines, caveats=caveats))
    if view.restorable and not restore:
        say("the trace reaches the end of retention; add --restore to go on in the archive")
