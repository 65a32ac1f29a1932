"""The commands that query the graph, other than `trace`."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from backtrail_cli import options as o
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.types import Kind
from backtrail_graph.tracking.filters import Filters

_EVERY_MATCH = 2**62


def find(
    selector: o.Select,
    host: o.HostName = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List every node that a selector matches, last active first."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    with asking(data, neo4j, selector, host=host, exact=True) as (reader, subject):
        found = service.find_nodes(reader, subject, _EVERY_MATCH)
        show(found, as_json, listings.node_lines)
        if not found.nodes:
            raise NoMatchError(f"nothing matches {selector!r}")


def hop(
    direction: o.TraceDirection,
    selector: o.Select,
    at: o.At = None,
    host: o.HostName = None,
    op: Annotated[str | None, typer.Option(help="List the neighbours over this operation.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="List the neighbours of this kind.")] = None,
    listed: Annotated[bool, typer.Option("--list", help="List all neighbours.")] = False,
    limit: o.Limit = 50,
    cursor: o.Cursor = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Count a node's neighbours, or list them nearest in time first."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    with asking(data, neo4j, selector, at, host) as (reader, subject):
        if op or kind or listed or cursor:
            show(service.hop_page(reader, subject, direction, op, kind, limit, cursor), as_json, listings.flow_lines)
        else:
            show(service.hop_counts(reader, subject, direction), as_json, listings.count_lines)


def path(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A selector for the cause; any match will do.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="A selector for the effect; --at and --host narrow it.")],
    at: o.At = None,
    host: o.HostName = None,
    since: o.Since = None,
    until: o.Until = None,
    depth: o.Depth = None,
    exclude: o.Exclude = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Show one time-respecting path from a cause to an effect."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    filters = Filters.parse(since, until, depth, exclude)
    with asking(data, neo4j, target, at, host) as (reader, effect):
        cause = replace(effect, select=source, at=None, host=None)
        show(service.path_between(reader, cause, effect, filters), as_json, listings.path_lines)


def ancestry(
    selector: o.Select,
    at: o.At = None,
    host: o.HostName = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List a process and its ancestors, oldest first."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    with asking(data, neo4j, selector, at, host) as (reader, subject):
        show(service.ancestry(reader, subject), as_json, listings.process_lines)


def session(
    selector: o.Select,
    at: o.At = None,
    host: o.HostName = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List the commands of the login session to which a process belongs."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    with asking(data, neo4j, selector, at, host) as (reader, subject):
        show(service.session_commands(reader, subject), as_json, listings.process_lines)


def timeline(
    selector: o.Select,
    at: o.At = None,
    host: o.HostName = None,
    exact: o.Exact = False,
    since: o.Since = None,
    until: o.Until = None,
    depth: o.Depth = None,
    exclude: o.Exclude = None,
    caveats: o.Caveats = False,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List a node's causes and effects in order of time."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    filters = Filters.parse(since, until, depth, exclude)
    with asking(data, neo4j, selector, at, host, exact) as (reader, subject):
        view = service.timeline(reader, subject, filters, exact)
    show(view, as_json, partial(listings.flow_lines, caveats=caveats))


def prevalence(
    selector: o.Select, as_json: o.Json = False, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None
) -> None:
    """Show on which hosts, and how often, a path, program, hash or peer occurs."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output import listings
    from backtrail_query import service

    with asking(data, neo4j, selector) as (reader, subject):
        show(service.prevalence_view(reader, subject), as_json, listings.prevalence_lines)
