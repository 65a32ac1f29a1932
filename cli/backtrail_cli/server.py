"""Runs the web server, for `serve` and `demo`."""

import socket
import sys
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from pydantic import HttpUrl
from starlette.routing import NoMatchFound

from backtrail_api.app import create_app
from backtrail_api.auth.tokens import start_up_token
from backtrail_api.database import open_database
from backtrail_api.settings import Settings
from backtrail_cli.output.terminal import log_to_stderr
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import endpoint
from backtrail_graph.store import Store

_GRACE_SECONDS = 15


def bind(listen: str) -> socket.socket:
    try:
        address = urlsplit(f"//{listen}")
        if not address.hostname or address.port is None:
            raise ValueError(listen)
        family = socket.AF_INET6 if ":" in address.hostname else socket.AF_INET
        listener = socket.create_server((address.hostname, address.port), family=family, backlog=2048)
    except ValueError:
        raise BadInputError(f"{listen!r} is not an address to listen on; write it like 127.0.0.1:8750") from None
    except OSError as error:
        raise BadInputError(f"cannot listen on {listen}: {error.strerror}; choose another with --listen") from error
    # Connections inherit this, and asyncio sets it only on sockets of its own making. Without it, the body of each
    # answer on a kept connection waits 40 ms for the client to acknowledge the headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(
    listener: socket.socket,
    settings: Settings,
    store: Store,
    page: str = "/",
    *,
    browse: bool = False,
    neo4j_url: str | None = None,
) -> None:
    log_to_stderr()
    # SQLite gives up the interpreter for each row, and beside a long trace would wait the default 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    here = f"http://{endpoint(*listener.getsockname()[:2])}"
    settings = settings.model_copy(update={"public_url": settings.public_url or HttpUrl(here)})
    with open_database(settings) as database:
        app = create_app(database, store, neo4j_url)
        with suppress(NoMatchFound):
            app.url_path_for("")  # FastAPI prepares each route on first sight, for which the first page would wait
        token = start_up_token(database)
        link = f"{settings.origin}{page}#token={token}" if token else here + page
        print(f"Backtrail is at {link}", flush=True)
        if browse:
            webbrowser.open(link)
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=_GRACE_SECONDS)
        uvicorn.Server(config).run([listener])
