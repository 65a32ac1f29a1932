"""The questions about the graph."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from backtrail_api.dependencies import GraphReader
from backtrail_api.routes.parameters import (
    Exact,
    Filtered,
    HostName,
    Limit,
    Referenced,
    Selected,
    SelectedTogether,
    Time,
)
from backtrail_graph.model.types import Direction, Kind
from backtrail_graph.trace import Question
from backtrail_query import service
from backtrail_query.params import Subject
from backtrail_query.schemas import HopCounts, HostList, NodeList, PrevalenceView, Subgraph, TraceView
from backtrail_query.serializers import host_views

router = APIRouter(tags=["graph"])


def _question(
    direction: Direction,
    subject: SelectedTogether,
    filters: Filtered,
    exact: Exact = False,
    entries: Annotated[int, Query(ge=0, le=20, description="Show at least this many of the best entry points")] = 1,
    every: Annotated[bool | None, Query(description="Start from every match, or from the last alone")] = None,
    list_each: Annotated[bool, Query(description="List each effect singly in `impact`, and not in groups")] = False,
) -> Question:
    return replace(service.question_about(subject, direction, filters, exact, entries, every), list_each=list_each)


Asked = Annotated[Question, Depends(_question)]


@router.get("/nodes")
def find_nodes(reader: GraphReader, subject: Selected, limit: Limit = 200, cursor: str | None = None) -> NodeList:
    """The nodes that a selector matches, last active first."""
    return service.find_nodes(reader, subject, limit, cursor)


@router.get("/search")
def search_nodes(
    reader: GraphReader, q: Annotated[str, Query(min_length=1, max_length=1000)], limit: Limit = 50
) -> NodeList:
    """The nodes that the text names as a hash, pid, user, host or audit key, or as part of a name or address."""
    return service.search_nodes(reader, q, limit)


@router.get("/trace/{direction}")
def trace(request: Request, reader: GraphReader, question: Asked) -> TraceView:
    """Backward: how did this get here? Forward: what did it touch?"""
    view = service.trace_view(reader, question)
    if request.app.state.restores.available:
        view.offer_restore()
    return view


@router.get("/trace/{direction}/groups/{group}")
def open_group(
    reader: GraphReader, question: Asked, group: str, limit: Limit = 50, cursor: str | None = None
) -> Subgraph:
    """The members of a group in that same trace, with the edges that tie them to the view."""
    return service.group_page(reader, question, group, limit, cursor)


@router.get("/hop/{direction}/counts")
def count_hop(reader: GraphReader, direction: Direction, subject: Selected) -> HopCounts:
    """How many neighbours a node has, by operation and kind."""
    return service.hop_counts(reader, subject, direction)


@router.get("/hop/{direction}")
def hop(
    reader: GraphReader,
    direction: Direction,
    subject: Selected,
    op: str | None = None,
    kind: Kind | None = None,
    limit: Limit = 50,
    cursor: str | None = None,
) -> Subgraph:
    """A node's neighbours, nearest in time first."""
    return service.hop_page(reader, subject, direction, op, kind, limit, cursor)


@router.get("/path")
def find_path(
    reader: GraphReader,
    references: Referenced,
    filters: Filtered,
    source: Annotated[str, Query(alias="from", description="A selector for the cause; any of its matches will do")],
    target: Annotated[str, Query(alias="to", description="A selector for the effect; any of its matches will do")],
    at: Time = None,
    host: HostName = None,
) -> Subgraph:
    """One time-respecting path, in order from cause to effect. `at` and `host` apply to the effect."""
    return service.path_between(reader, Subject(source, references), Subject(target, references, at, host), filters)


@router.get("/ancestry")
def ancestry(reader: GraphReader, subject: Selected) -> Subgraph:
    """A process and its ancestors, oldest first."""
    return service.ancestry(reader, subject)


@router.get("/commands")
def session_commands(reader: GraphReader, subject: Selected) -> Subgraph:
    """The programs run in a process's login session, oldest first."""
    return service.session_commands(reader, subject)


@router.get("/timeline")
def timeline(reader: GraphReader, subject: Selected, filters: Filtered, exact: Exact = False) -> Subgraph:
    """A node's causes and effects, with the edges in order of time."""
    return service.timeline(reader, subject, filters, exact)


@router.get("/prevalence")
def prevalence(reader: GraphReader, subject: Selected) -> PrevalenceView:
    """On which hosts, and how often, a path, program, hash or peer occurs."""
    return service.prevalence_view(reader, subject)


@router.get("/hosts")
def list_hosts(reader: GraphReader) -> HostList:
    return HostList(hosts=host_views(reader.store))
