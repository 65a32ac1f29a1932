"""Evidence: frozen copies of traces, which stay readable after the graph has changed."""

import hashlib
import time
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from backtrail_api.alerts.selector import alert_start
from backtrail_api.auth.policy import Caller, require_author
from backtrail_api.cases.records import editing, fields_of
from backtrail_api.cases.schemas import Comparison, EvidenceSummary, EvidenceView, Frozen, Snapshot, TraceQuery
from backtrail_api.database import Database
from backtrail_api.database.tables import Evidence
from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import SECOND, Direction
from backtrail_graph.store import Window
from backtrail_graph.trace import Question
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Reader
from backtrail_query.aftermath import aftermath
from backtrail_query.params import References, Subject
from backtrail_query.schemas import EdgeView, NodeView, OmittedView, TraceView
from backtrail_query.serializers import edge_view, node_views
from backtrail_query.service import question_about, trace_view
from backtrail_query.sources import files_behind, source_list

_MAX_EDGES_PER_ADDED_NODE = 1000


def freeze(database: Database, reader: Reader, snapshot: Snapshot, author: str) -> Evidence:
    """Runs the snapshot's trace and returns it as evidence that belongs to no case yet."""
    question = _question(database, reader, snapshot.query)
    trace = trace_view(reader, question)
    followed = aftermath(reader, question, trace, [node for node, mark in snapshot.marks.items() if mark == "benign"])
    _add_nodes(reader, trace, snapshot.added)
    _hide_nodes(trace, set(snapshot.hidden) - {trace.start})
    # A mark may have been made in another view, on a node that this one does not hold.
    held = {node.id for node in trace.nodes}
    snapshot = snapshot.model_copy(
        update={"marks": {node: mark for node, mark in snapshot.marks.items() if node in held}}
    )
    origins = [edge.origin for edge in trace.edges if edge.origin]
    sources = source_list(reader.store, origins).sources
    origins += [edge.origin for edge in followed.graph.edges if edge.origin]
    hosts = {node.host for node in (*trace.nodes, *followed.graph.nodes)}
    times = [parse_time(edge.first) for edge in (*trace.edges, *followed.graph.edges)] or [0]
    files = files_behind(reader.store, origins, hosts, (min(times) - SECOND, max(times) + SECOND))
    frozen = Frozen(snapshot=snapshot, trace=trace, sources=sources, source_files=files, aftermath=followed)
    content = frozen.model_dump_json(ensure_ascii=True).encode()
    start = next(node for node in trace.nodes if node.id == trace.start)
    return Evidence(
        title=snapshot.title or f"{trace.direction.capitalize()} from {start.name[:200]} on {start.host}",
        author=author,
        frozen=time.time_ns(),
        link=snapshot.link,
        node_count=len(trace.nodes),
        sha256=hashlib.sha256(content).hexdigest(),
        content=content,
    )


def add_to_case(database: Database, case_id: int, evidence: Evidence) -> None:
    """Adds the evidence, unless the case has the very same already, as after a retry."""
    with editing(database, case_id) as (session, _):
        if not session.scalar(select(Evidence.id).filter_by(case_id=case_id, sha256=evidence.sha256)):
            evidence.case_id = case_id
            session.add(evidence)


def delete(database: Database, case_id: int, evidence_id: int, caller: Caller) -> None:
    with editing(database, case_id) as (session, _):
        evidence = _stored(session, case_id, evidence_id)
        require_author(caller, evidence.author)
        session.delete(evidence)


def load(database: Database, case_id: int, evidence_id: int) -> Evidence:
    with database.reading() as session:
        evidence = _stored(session, case_id, evidence_id)
        session.refresh(evidence, ["content"])
        return evidence


def view(evidence: Evidence) -> EvidenceView:
    summary = fields_of(evidence, EvidenceSummary) | {"id": evidence.id or 0}
    return EvidenceView.model_validate(summary | dict(Frozen.model_validate_json(evidence.content)))


def compare(database: Database, reader: Reader, frozen: Frozen) -> Comparison:
    """Runs a frozen trace's query on today's graph, and returns the differences."""
    # The selector may have come to mean another node, such as a new file under the same path.
    pinned = {"select": f"id:{frozen.trace.start}", "at": frozen.trace.at, "host": None}
    today = trace_view(reader, _question(database, reader, frozen.snapshot.query.model_copy(update=pinned)))
    before, after = ({node.id: node for node in view.nodes if node.kind != "group"} for view in (frozen.trace, today))
    left_then, left_now = _left_behind(frozen.trace), _left_behind(today)
    current = {node.id: node for node in node_views(reader, reader.load([*before, *left_then, *left_now]))}
    was_there = left_then | {node.id for node in before.values() if not _is_gone(node)}
    added = {*frozen.snapshot.added, *frozen.snapshot.marks}
    then, now = _named_by(frozen.trace), _named_by(today)
    return Comparison(
        trace=today,
        appeared=[node for node in after.values() if node.id not in {*then, *frozen.snapshot.hidden}],
        disappeared=[node for node in before.values() if node.id not in {*now, *added}],
        cleaned=[node for node in current.values() if node.id in was_there and _is_gone(node)],
        remaining=[node for node in current.values() if node.id in left_now],
    )


def _named_by(trace: TraceView) -> set[str]:
    """Returns the ids of the nodes that a trace draws or lists."""
    return {node.id for node in trace.nodes} | {item.node for item in trace.impact}


def _left_behind(trace: TraceView) -> set[str]:
    return {item.node for item in trace.impact if item.category in ("file_left", "persistence", "process_alive")}


def _is_gone(node: NodeView) -> bool:
    return bool(node.deleted or node.ended)


def _question(database: Database, reader: Reader, query: TraceQuery) -> Question:
    references = References(reader.store, partial(alert_start, database, reader))
    subject = Subject(query.select, references, query.at, query.host)
    filters = Filters.parse(query.since, query.until, query.depth, query.exclude)
    return question_about(subject, query.direction, filters, query.all, query.entries, query.every)


def _add_nodes(reader: Reader, trace: TraceView, ids: list[str]) -> None:
    """Adds the given nodes, and those that the impact list names, to the trace with their flows."""
    shown = {node.id for node in trace.nodes}
    added = reader.load(node for node in (*ids, *(item.node for item in trace.impact)) if node not in shown)
    trace.nodes += node_views(reader, added)
    shown |= {node.id for node in added}
    windows = [Window(node.id) for node in added]
    edges = {
        edge
        for direction in Direction
        for page in reader.store.edges(direction, windows, _MAX_EDGES_PER_ADDED_NODE)
        for edge in page
        if edge.far(direction) in shown
    }
    trace.edges += [edge_view(reader, edge) for edge in sorted(edges)]


def _hide_nodes(trace: TraceView, hidden: set[str]) -> None:
    def is_kept(edge: EdgeView) -> bool:
        return not {edge.source, edge.target} & hidden

    if count := sum(node.id in hidden for node in trace.nodes):
        trace.nodes = [node for node in trace.nodes if node.id not in hidden]
        trace.edges = list(filter(is_kept, trace.edges))
        trace.omitted.append(OmittedView(reason="filter", count=count, message="nodes were hidden by the analyst"))


def _stored(session: Session, case_id: int, evidence_id: int) -> Evidence:
    evidence = session.get(Evidence, evidence_id)
    if not evidence or evidence.case_id != case_id:
        raise NoMatchError(f"case {case_id} has no evidence {evidence_id}")
    return evidence
