"""`backtrail source` prints the lines of the logs that flows came from."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from backtrail_cli import options as o
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.text import escape_controls
from backtrail_graph.model.types import Direction

if TYPE_CHECKING:
    from backtrail_query.sources import SourceList


def source(
    what: Annotated[
        str, typer.Argument(metavar="ORIGIN|SELECTOR", help="A flow's origin, such as audit.log:812, or a selector.")
    ],
    at: o.At = None,
    host: o.HostName = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most flows into and out of the node.")] = 20,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Print the original log lines of one flow, or of a node's flows."""
    from backtrail_cli.context import asking, show
    from backtrail_query import service
    from backtrail_query.sources import source_list

    with asking(data, neo4j, what, at, host) as (reader, subject):
        found = source_list(reader.store, [what])
        if not found.sources and "." not in what.partition(":")[0]:  # no selector's kind has a dot
            pages = (service.hop_page(reader, subject, way, None, None, limit, None) for way in Direction)
            edges = sorted((edge for page in pages for edge in page.edges), key=lambda edge: edge.first)
            found = source_list(reader.store, (edge.origin for edge in edges if edge.origin))
        if not found.sources:
            raise NoMatchError(f"no lines are kept for {what!r}; only what came from a log has them")
    show(found, as_json, _lines)


def _lines(found: "SourceList") -> Iterator[Text]:
    file = None
    for view in found.sources:
        if view.file != file:
            yield Text(escape_controls(f"{view.file}  sha256 {view.sha256}"), "bold")
        file = view.file
        for record in view.lines:
            for number, line in enumerate(record.text.split("\n"), record.number):
                yield Text.assemble((f"{number:>7}  ", "dim"), escape_controls(line))
