"""`backtrail serve` and `backtrail demo` run the web server."""

import os
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, DEFAULT_LISTEN, Data, Listen, Neo4j
from backtrail_cli.output.terminal import say, warn
from backtrail_graph.stores import open_store

DROPPED_FILE = "/tmp/.update.sh"

Unused = Annotated[str | None, typer.Option(hidden=True)]


def serve(listen: Listen = DEFAULT_LISTEN, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Serve the UI and the REST API."""
    from backtrail_api.settings import Settings
    from backtrail_cli.server import bind, run_server

    with bind(listen) as listener, open_store(data, neo4j) as store:
        run_server(listener, Settings(data=data), store, neo4j_url=neo4j)


def demo(
    listen: Listen = DEFAULT_LISTEN,
    browser: Annotated[bool, typer.Option(help="Open a browser, if there is a desktop.")] = True,
    data: Unused = None,
    neo4j: Unused = None,
) -> None:
    """Open the UI on a staged, harmless intrusion. Your own data is not touched."""
    from backtrail_api.settings import Settings
    from backtrail_cli.server import bind, run_server
    from backtrail_detect.incidents.incident import load_incidents
    from backtrail_detect.review import review
    from backtrail_ingest.loading import Loader
    from backtrail_ingest.stream.frames import read_recording

    desktop = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    with (
        bind(listen) as listener,
        TemporaryDirectory(prefix="backtrail-demo-") as folder,
        open_store(Path(folder)) as store,
    ):
        loader = Loader(store, "demo")
        with files("backtrail_cli").joinpath("demo.btr").open("rb") as stream:
            for batch in read_recording(stream, "the demo", warn):
                loader.add(batch)
        loader.flush()
        review(store)
        say(f"Someone has left {DROPPED_FILE} on a web server. How did it get there? Press Ctrl+C to end.")
        page = f"/incidents/{load_incidents(store)[0].id}"
        run_server(listener, Settings(data=Path(folder), database=None), store, page, browse=browser and desktop)
