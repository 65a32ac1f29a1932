"""Gives each request its own reader of the graph, which gives up when time runs out or the client leaves."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request

from backtrail_graph.tracking.reader import Deadline, Reader


async def _cancel_on_disconnect(request: Request, deadline: Deadline) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    deadline.cancelled.set()


async def _reader(request: Request) -> AsyncIterator[Reader]:
    deadline = Deadline(request.app.state.settings.query_seconds)
    watcher = asyncio.create_task(_cancel_on_disconnect(request, deadline))
    try:
        yield Reader(request.app.state.store, deadline)
    finally:
        watcher.cancel()


GraphReader = Annotated[Reader, Depends(_reader, scope="function")]
"""For routes whose body, if they have one, FastAPI has read beforehand."""
