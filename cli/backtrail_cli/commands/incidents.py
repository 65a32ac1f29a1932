"""`backtrail incidents`."""

from typing import Annotated

import typer

from backtrail_cli import options as o
from backtrail_cli.output.terminal import say
from backtrail_graph.stores import open_existing_store

_SECONDS = 60


def incidents(
    incident_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Tell this incident's story.")] = None,
    host: Annotated[str | None, typer.Option(metavar="NAME", help="List those that involve this host.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="List none that ended before this.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="List none that began after this.")] = None,
    closed: Annotated[bool, typer.Option("--closed", help="List the closed ones instead.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="List at most this many.")] = 100,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List the incidents that the detection rules found, the best first."""
    from backtrail_cli.context import show
    from backtrail_cli.output.incidents import detail_lines, list_lines
    from backtrail_graph.tracking.reader import Deadline, Reader
    from backtrail_query.incidents.schemas import IncidentQuery
    from backtrail_query.incidents.service import incident_list, incident_view

    with open_existing_store(data, neo4j) as store:
        reader = Reader(store, Deadline(_SECONDS))
        if incident_id:
            show(incident_view(reader, incident_id.removeprefix("incident:")), as_json, detail_lines)
            return
        query = IncidentQuery(host=host, since=since, until=until, status=["closed"] if closed else [], limit=limit)
        listed = incident_list(reader, query)
    show(listed, as_json, list_lines)
    if not (listed.incidents or as_json):
        say("No incidents")
