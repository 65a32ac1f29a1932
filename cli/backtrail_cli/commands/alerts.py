"""`backtrail alerts` sends a sensor's log to the server."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.help import command_group
from backtrail_cli.options import DEFAULT_DATA, DEFAULT_LISTEN, Data, Neo4j
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError

app = command_group("Send a sensor's alerts to Backtrail.")


@app.command()
def forward(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    follow: Annotated[bool, typer.Option("--follow", help="Keep sending as it grows and is rotated.")] = False,
    url: Annotated[
        str, typer.Option(envvar="BACKTRAIL_URL", help="The server's address.")
    ] = f"http://{DEFAULT_LISTEN}",
    token: Annotated[
        str, typer.Option(envvar="BACKTRAIL_TOKEN", help="An API token; the scope `sensor` is enough.")
    ] = "",
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="The zone of fast.log's times.")] = None,
    data: Data = DEFAULT_DATA,
    _: Neo4j = None,
) -> None:
    """Post a sensor's log to the server. With --follow, a restart goes on where it stopped."""
    from backtrail_cli.forwarding import Bookmark, Forwarder

    if not token:
        raise BadInputError("set BACKTRAIL_TOKEN; `backtrail tokens create NAME --scope sensor` makes one")
    stop = threading.Event()
    forwarder = Forwarder(file, url, token, timezone, stop if follow else None)
    if follow:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        forwarder.follow(Bookmark(data, file, url))
    else:
        forwarder.send_all()
    say(f"{file}: {forwarder.alerts:,} alerts, {forwarder.skipped:,} other records, {forwarder.rejected:,} rejected")
    if forwarder.rejected and not follow:
        raise typer.Exit(2)
