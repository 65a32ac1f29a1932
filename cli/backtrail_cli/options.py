"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path

from backtrail_graph.model.types import Direction

DEFAULT_DATA = user_data_path("backtrail")

Data = Annotated[
    Path,
    typer.Option("--data", envvar="BACKTRAIL_DATA", metavar="DIR", help="The data folder.", show_default="the user's"),
]
Neo4j = Annotated[
    str | None,
    typer.Option(
        "--neo4j", envvar="BACKTRAIL_NEO4J", metavar="URL", help="Keep the graph in Neo4j, not in the data folder."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, as the REST API gives it.")]
_SELECTORS = (
    "file:PATH, exe:PATH, cmd:TEXT, pid:N, ip:ADDRESS[:PORT], dns:NAME, sha256:HEX, user:, session:, host:, key:, "
    "alert:, incident:, id:, flow:, community: or container:"
)
Select = Annotated[str, typer.Argument(metavar="SELECTOR", help=_SELECTORS)]
Selectors = Annotated[list[str], typer.Argument(metavar="SELECTOR...", help=_SELECTORS)]
HostName = Annotated[str | None, typer.Option("--host", metavar="NAME", help="Match on this host only.")]
At = Annotated[
    str | None, typer.Option("--at", metavar="TIME", help="Start at this time, such as 2026-01-21T10:34:02Z.")
]
Listen = Annotated[
    str, typer.Option("--listen", envvar="BACKTRAIL_LISTEN", metavar="ADDRESS:PORT", help="Where to serve.")
]

DEFAULT_LISTEN = "127.0.0.1:8750"

TraceDirection = Annotated[Direction, typer.Argument(metavar="backward|forward")]
Exact = Annotated[bool, typer.Option("--all", help="Give the exact result, with nothing left out or grouped.")]
Caveats = Annotated[bool, typer.Option("--caveats", help="List all that the answer could not see.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Follow no flow that ended before this.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Follow no flow that began after this.")]
Depth = Annotated[int | None, typer.Option(min=0, metavar="N", help="Go at most this many edges.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Pass through no node whose name matches.")]
Limit = Annotated[int, typer.Option(min=1, metavar="N", help="The size of a page.")]
Cursor = Annotated[str | None, typer.Option(help="Go on from where the page before ended.")]
