"""Asks a run's questions in three ways, and holds each answer against the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx

from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import Direction
from backtrail_graph.stores import open_store
from backtrail_graph.trace import Question
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_query.schemas import TraceView
from backtrail_query.service import trace_view
from bench.stories.evidence import Evidence, graph_of
from bench.stories.runs import Run
from bench.stories.truth import Step, Trace


class Method(StrEnum):
    DEFAULT = "default view"
    EXACT = "time-respecting"
    REACHABLE = "reachability"


@dataclass(frozen=True)
class Score:
    run: Run
    trace: Trace
    method: Method
    nodes: int  # a group counts as one
    missed: list[Step]
    peers: int  # the remote addresses among which an analyst would have to find the entry point
    rank: int | None = None  # of the true entry point, from 1; None if it is not listed


def score(run: Run) -> list[Score]:
    with TemporaryDirectory() as data, open_store(Path(data)) as store:
        evidence = Evidence(run, store)
        scores: list[Score] = []
        for trace in run.truth.traces:
            at = parse_time(trace.at) if trace.at else None
            question = Question(parse_selector(trace.select), Direction(trace.direction), at)
            default, exact = (trace_view(Reader(store), replace(question, exact=exact)) for exact in (False, True))
            scores += _scores(run, trace, evidence, default, exact)
        return scores


def _scores(run: Run, trace: Trace, evidence: Evidence, default: TraceView, exact: TraceView) -> Iterator[Score]:
    def judge(method: Method, nodes: int, shown: "nx.DiGraph[str]") -> Score:
        missed = [step for step in trace.steps if not evidence.shows(shown, step)]
        peers = {remote.ip for node in shown if (remote := evidence.nodes[node].remote)}
        return Score(run, trace, method, nodes, missed, len(peers))

    true_entries = {node for role in trace.entry for node in evidence.cast[role]}
    listed = [*default.entry_points, *default.further_entry_points]
    rank = next((place for place, entry in enumerate(listed, 1) if entry.node in true_entries), None)
    yield replace(judge(Method.DEFAULT, len(default.nodes), unfolded_part(default)), rank=rank)
    yield judge(Method.EXACT, len(exact.nodes), unfolded_part(exact))
    reach = nx.ancestors if trace.direction == Direction.BACKWARD else nx.descendants
    reachable = {exact.start, *reach(evidence.graph, exact.start)}
    yield judge(Method.REACHABLE, len(reachable), graph_of(reachable, evidence.graph.edges))


def unfolded_part(view: TraceView) -> "nx.DiGraph[str]":
    """Returns what the view shows without opening a group."""
    return graph_of(
        (node.id for node in view.nodes if node.kind != "group"), ((e.source, e.target) for e in view.edges)
    )
