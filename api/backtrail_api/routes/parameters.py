"""The query parameters that the graph's routes share."""

from functools import partial
from typing import Annotated

from fastapi import Depends, Query, Request

from backtrail_api.alerts.selector import alert_start
from backtrail_api.database.pagination import CURSOR
from backtrail_api.dependencies import GraphReader
from backtrail_graph.tracking.filters import Filters
from backtrail_query.params import References, Subject

HostName = Annotated[str | None, Query(description="A host's name or id")]
Time = Annotated[str | None, Query(description="An RFC 3339 time")]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern=CURSOR, description="The previous page's next_cursor")]
Exact = Annotated[bool, Query(alias="all", description="The exact result: nothing ranked away or folded")]


def _references(request: Request, reader: GraphReader) -> References:
    return References(reader.store, partial(alert_start, request.app.state.database, reader))


Referenced = Annotated[References, Depends(_references)]


def _subject(
    references: Referenced,
    select: Annotated[str, Query(description="A selector, such as file:/etc/passwd", examples=["file:/etc/passwd"])],
    at: Time = None,
    host: HostName = None,
) -> Subject:
    return Subject(select, references, at, host)


def _subjects(
    references: Referenced,
    select: Annotated[
        list[str], Query(min_length=1, max_length=1000, description="A selector; several give one story")
    ],
    at: Time = None,
    host: HostName = None,
) -> Subject:
    return Subject(select[0], references, at, host, tuple(select[1:]))


def _filters(
    since: Time = None,
    until: Time = None,
    depth: Annotated[int | None, Query(ge=0, le=1_000_000, description="The most edges from the start")] = None,
    exclude: Annotated[list[str] | None, Query(description="Shell patterns for nodes not to pass through")] = None,
) -> Filters:
    return Filters.parse(since, until, depth, exclude)


Selected = Annotated[Subject, Depends(_subject)]
SelectedTogether = Annotated[Subject, Depends(_subjects)]
Filtered = Annotated[Filters, Depends(_filters)]
