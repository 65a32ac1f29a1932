"""What FastAPI hands to a route: the database, and a graph reader that stops at a deadline or a disconnect."""

import asyncio
import threading
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request

from backtrail_api.database import Database
from backtrail_graph.tracking.reader import Deadline, Reader

_MOST_EDGES = 100_000  # in one exact trace, whose answer takes some kilobytes of memory for each


async def set_on_disconnect(request: Request, cancelled: threading.Event) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    cancelled.set()


async def _reader(request: Request) -> AsyncIterator[Reader]:
    deadline = Deadline(request.app.state.settings.query_seconds)
    watcher = asyncio.create_task(set_on_disconnect(request, deadline.cancelled))
    try:
        masked = getattr(request.state, "masked", True)
        yield Reader(request.app.state.store, deadline, masked=masked, most_edges=_MOST_EDGES)
    finally:
        watcher.cancel()


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Db = Annotated[Database, Depends(_database)]
GraphReader = Annotated[Reader, Depends(_reader, scope="function")]
"""For routes whose body, if they have one, FastAPI has read beforehand."""
