"""`backtrail overview` says where to start."""

from typing import Annotated

import typer

from backtrail_cli import options as o


def overview(
    host: Annotated[str | None, typer.Option(metavar="NAME", help="Show this host only.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Show this user only, also after sudo.")] = None,
    session: Annotated[
        str | None, typer.Option(metavar="N|SELECTOR", help="Show one login session, with its commands.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out what happened before this.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out what happened after this.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="The most rows in each list.")] = 10,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Show where to start: incidents, logins, peers, and what is rare or new."""
    from backtrail_cli.context import asking, show
    from backtrail_cli.output.overview import overview_lines
    from backtrail_query.overview import service
    from backtrail_query.overview.schemas import OverviewQuery

    query = OverviewQuery(host=host, user=user, session=session, since=since, until=until, limit=limit)
    with asking(data, neo4j, session or "") as (reader, subject):
        show(service.overview(reader, query, subject.references), as_json, overview_lines)
