"""`backtrail find`."""

from backtrail_cli.options import DEFAULT_DATA, Data, HostName, Json, Neo4j, Select
from backtrail_graph.errors import NoMatchError

_EVERY_MATCH = 2**62


def find(
    selector: Select, host: HostName = None, as_json: Json = False, data: Data = DEFAULT_DATA, neo4j: Neo4j = None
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
