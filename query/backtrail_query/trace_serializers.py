"""Turns a trace into its public JSON."""

from itertools import pairwise
from statistics import median

from backtrail_graph.integrity.trace_seals import seals_of
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND, TIME_MAX, Kind
from backtrail_graph.ranking.entry_points import EntryPoint
from backtrail_graph.ranking.explanations import why_shown
from backtrail_graph.ranking.impact.footprint import Category, Impact
from backtrail_graph.ranking.view import Group, Story
from backtrail_graph.trace import Question, Trace
from backtrail_graph.tracking.reader import Reader
from backtrail_query.clock_offsets import add_clock_offsets
from backtrail_query.schemas import EntryPointView, ImpactView, NodeView, SealView, TraceView
from backtrail_query.serializers import edge_view, mark_code, node_view, omitted_view, utc


def present_trace(reader: Reader, question: Question, trace: Trace) -> TraceView:
    view = TraceView(
        start=trace.start.id,
        starts=[node.id for node in trace.starts],
        direction=question.direction,
        at=None if question.at is None else format_time(question.at),
        other_matches=trace.other_matches,
        nodes=[node_view(reader, node, blind_spot=node.id in trace.blind_spots or None) for node in trace.nodes],
        edges=[] if trace.story else [edge_view(reader, edge) for edge in trace.edges],
        entry_points=[],
        impact=[_impact_view(reader, item) for item in trace.impact],
        omitted=[omitted_view(reader, omission) for omission in trace.omitted],
        evidence=[
            SealView(host=it.host.name, status=it.status, message=it.message, key=it.key)
            for it in seals_of(reader, trace.nodes, trace.edges)
        ],
    )
    mark_code(reader, view.nodes)
    add_clock_offsets(reader, view, trace)
    if trace.story:
        _add_story(reader, view, trace.story)
    return view


def _add_story(reader: Reader, view: TraceView, story: Story) -> None:
    for node in view.nodes:
        node.score, node.hidden = round(story.found.best[node.id].weight, 3), len(story.hidden.get(node.id, ())) or None
        node.why = why_shown(story.found, node.id)
    view.nodes += [_group_view(reader, story, group) for group in story.groups]
    host_of = {node.id: node.host_id for node in view.nodes}
    view.edges = [
        edge_view(reader, edge, likely=edge in story.likely, host_id=host_of[edge.target]) for edge in story.edges
    ]
    for edge in view.edges:
        edge.then_exec = (edge.op == "fork" and (edge.source, edge.target) in story.spawns) or None
    for entry in story.entries:
        (view.entry_points if entry.visit.node in host_of else view.further_entry_points).append(
            _entry_view(reader, entry)
        )


def _group_view(reader: Reader, story: Story, group: Group) -> NodeView:
    fold, host = group.fold, reader.host(reader.node(group.anchor).host)
    best = story.found.best
    times = [edge.first for edge in group.edges] or [reader.node(member).first_seen for member in fold.members]
    return NodeView(
        id=fold.id,
        kind="group",
        host=host.name,
        host_id=host.id,
        name=fold.name,
        first_seen=utc(host, min(times)),
        last_seen=utc(host, max(times)),
        score=round(max((best[member].weight for member in fold.members if member in best), default=0), 3),
        count=len(fold.members),
        partial=True if fold.rest else None,
        member_kind=fold.kind,
        period_seconds=_period([reader.node(run).first_seen for run in fold.members])
        if fold.kind is Kind.PROCESS and fold.example
        else None,
    )


def _period(starts: list[int]) -> float | None:
    """The usual pause, if most pauses are within a tenth of it."""
    pauses = [later - earlier for earlier, later in pairwise(sorted(starts))]
    usual = median(pauses) if len(pauses) >= 3 else 0
    regular = sum(abs(pause - usual) <= usual / 10 for pause in pauses) > len(pauses) / 2
    return round(usual / SECOND, 3) if usual and regular else None


def _entry_view(reader: Reader, entry: EntryPoint) -> EntryPointView:
    node = reader.node(entry.visit.node)
    return EntryPointView(node=node.id, name=short_name(node), score=round(entry.score, 3), reason=entry.reason)


def _impact_view(reader: Reader, item: Impact) -> ImpactView:
    node = item.node
    name = decode_escaped(node.path) if node.path else short_name(node)
    if item.category is Category.DAMAGED and node.name and node.name.until != TIME_MAX:
        name = decode_escaped(
            min(node.names, key=lambda it: it.since).path
        )  # shred renames a file before it deletes it
    count, group = item.group or (None, None)
    attempted = bool(item.edge and item.edge.attempted)
    return ImpactView(
        node=node.id,
        name=f"{count:,} {group}" if count else name,
        host=reader.host(node.host).name,
        actor=item.actor,
        category=item.category,
        reason=f"such as {name}: {item.reason}" if count else item.reason,
        count=count,
        technique=item.technique,
        inferred=bool(item.edge and item.edge.inferred) or None,
        attempted=attempted or None,
    )
