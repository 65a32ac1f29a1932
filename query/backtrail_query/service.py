"""The questions about the graph, answered as public JSON. REST and the CLI both ask them here."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from backtrail_graph.errors import NoMatchError
from backtrail_graph.hosts import hosts_named, load_hosts
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import Direction, Edge, Kind, Node
from backtrail_graph.ranking.unfolding import GroupCursor, unfold
from backtrail_graph.store import Match
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking import hops, lineage
from backtrail_graph.tracking.coverage import Omission
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.find import find, prevalence, search
from backtrail_graph.tracking.paths import find_path
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import by_ids
from backtrail_graph.tracking.starts import choose_starts
from backtrail_query.overview.sessions import commands_across_hops
from backtrail_query.pagination import read_cursor, write_cursor
from backtrail_query.params import Subject
from backtrail_query.schemas import HopCount, HopCounts, NodeList, Occurrence, PrevalenceView, Subgraph, TraceView
from backtrail_query.serializers import edge_view, node_view, node_views, omitted_view
from backtrail_query.trace_serializers import present_trace

_MOST_ENDS = 100_000


def find_nodes(reader: Reader, subject: Subject, limit: int, cursor: str | None = None) -> NodeList:
    hosts = hosts_named(reader.store, subject.host) if subject.host else None
    page = find(reader, subject.parse()[0], limit, hosts=hosts, after=read_cursor(cursor, Match))
    return NodeList(
        nodes=node_views(reader, page.nodes), next_cursor=write_cursor(page.next), partial=reader.cut_short or None
    )


def search_nodes(reader: Reader, text: str, limit: int) -> NodeList:
    return NodeList(
        nodes=node_views(reader, list(islice(search(reader, text), limit))), partial=reader.cut_short or None
    )


def question_about(
    subject: Subject,
    direction: Direction,
    filters: Filters,
    exact: bool = False,
    entries: int = 1,
    every: bool | None = None,
) -> Question:
    selector, at = subject.parse(direction)
    return Question(selector, direction, at, subject.host, exact, filters, entries, every)


def trace_view(reader: Reader, question: Question) -> TraceView:
    return present_trace(reader, question, trace(reader, question))


def group_page(reader: Reader, question: Question, group: str, limit: int, cursor: str | None = None) -> Subgraph:
    story = trace(reader, replace(question, exact=False)).story
    assert story
    members, edges, bookmark = unfold(story, group, limit, read_cursor(cursor, GroupCursor))
    return _subgraph(reader, reader.load(members), edges, bookmark)


def hop_counts(reader: Reader, subject: Subject, direction: Direction) -> HopCounts:
    window = subject.window(reader, direction)
    neighbours, whole = hops.count_hop(reader, direction, window)
    counts = [HopCount(op=op, kind=kind, count=count) for (op, kind), count in sorted(neighbours.items())]
    return HopCounts(node=node_view(reader, reader.node(window.node)), counts=counts, partial=not whole)


def hop_page(
    reader: Reader,
    subject: Subject,
    direction: Direction,
    op: str | None,
    kind: Kind | None,
    limit: int,
    cursor: str | None,
) -> Subgraph:
    def wanted(edge: Edge, far: Node) -> bool:
        return op in (None, edge.op) and kind in (None, far.kind)

    window = subject.window(reader, direction)
    edges, position = hops.hop(reader, direction, window, wanted, limit, read_cursor(cursor, hops.Position))
    return _subgraph(reader, reader.load([window.node, *(edge.far(direction) for edge in edges)]), edges, position)


def path_between(reader: Reader, source: Subject, target: Subject, filters: Filters) -> Subgraph:
    """Any match of each end will do: an address, say, matches each of its connections."""
    hosts = hosts_named(reader.store, source.host) if source.host else None
    sources = find(reader, source.parse()[0], _MOST_ENDS, hosts=hosts).nodes
    if not sources:
        raise NoMatchError(f"nothing matches {source.select!r}")
    selector, at = target.parse()
    targets = choose_starts(reader, selector, Direction.BACKWARD, at, target.host, _MOST_ENDS).nodes
    start, edges = find_path(reader, sources, targets, at, filters)
    return _subgraph(reader, reader.load([start, *(edge.target for edge in edges)]), edges)


def ancestry(reader: Reader, subject: Subject) -> Subgraph:
    line = lineage.ancestry(reader, subject.node(reader))
    return _subgraph(reader, line, lineage.births(reader, line))


def session_commands(reader: Reader, subject: Subject) -> Subgraph:
    ran, whole = commands_across_hops(reader, subject.node(reader))
    view = _subgraph(reader, ran, lineage.births(reader, ran))
    if not whole:
        view.omitted = [
            omitted_view(reader, Omission("budget", 0, "the session's oldest commands are past the node budget"))
        ]
    return view


def timeline(reader: Reader, subject: Subject, filters: Filters, exact: bool = False) -> Subgraph:
    """The causes and the effects of the subject, as one list of flows in order of time."""
    selector = subject.parse()[0]
    pinned = selector if selector.names_many else by_ids([subject.node(reader).id], selector.text)
    questions = (replace(question_about(subject, way, filters, exact), selector=pinned) for way in Direction)
    views = [trace_view(reader, question) for question in questions]
    nodes = {node.id: node for view in views for node in view.nodes}
    edges = {(e.source, e.target, e.op, e.first): e for view in views for e in view.edges}
    omitted = {omission.model_dump_json(): omission for view in views for omission in view.omitted}
    in_order = sorted(edges.values(), key=lambda edge: edge.first)
    return Subgraph(nodes=list(nodes.values()), edges=in_order, omitted=list(omitted.values()))


def prevalence_view(reader: Reader, subject: Subject) -> PrevalenceView:
    hosts = load_hosts(reader.store)
    rows = [
        Occurrence(
            host=host.name,
            host_id=host.id,
            count=row.nodes,
            first=format_time(host.to_utc(row.first)),
            last=format_time(host.to_utc(row.last)),
        )
        for row in prevalence(reader, subject.parse()[0])
        if (host := hosts.get(row.host))
    ]
    return PrevalenceView(hosts=rows, known_hosts=len(hosts))


def _subgraph(reader: Reader, nodes: Iterable[Node], edges: Iterable[Edge], position: object = None) -> Subgraph:
    views = node_views(reader, nodes)
    return Subgraph(nodes=views, edges=[edge_view(reader, edge) for edge in edges], next_cursor=write_cursor(position))
