"""Asks a run's questions of one source, and holds each answer against the truth."""

from contextlib import suppress
from dataclasses import dataclass, field

from backtrail_graph.errors import NoMatchError
from backtrail_query.schemas import NodeView, TraceView
from bench.stories.evidence import Evidence, unfolded_part
from bench.stories.holdings import Holdings
from bench.stories.product import Product
from bench.stories.runs import Run, Source
from bench.stories.truth import Step, Trace

CLEAN_UP = ("file_left", "persistence", "process_alive")
NO_EFFECT = ("secret_read", "shared_state")


@dataclass
class Score:
    run: Run
    source: Source
    trace: Trace
    steps: list[Step]  # those that the source holds
    leftovers: list[str]  # likewise
    holds_entry: bool
    asked: list[str] = field(default_factory=list)  # the arguments of `backtrail trace`; none if nothing matched
    nodes: int = 0  # a group counts as one
    missed: list[Step] = field(default_factory=list)
    rank: int | None = None  # of the true entry point, from 1; None if it is not listed
    first_entry: str | None = None
    unlisted: list[str] = field(default_factory=list)
    clean_up: int = 0
    innocent: list[str] = field(default_factory=list)  # the clean-up items that are not the intruder's


class Scorer:
    """Scores the answers of a product that has imported the run from the source."""

    def __init__(self, run: Run, source: Source, evidence: Evidence, product: Product) -> None:
        self._run, self._source, self._evidence, self._product = run, source, evidence, product
        self._holdings = Holdings(run, source, evidence)

    def scores(self, *options: str) -> list[Score]:
        return [self.score(trace, *options) for trace in self._run.truth.traces]

    def score(self, trace: Trace, *options: str) -> Score:
        steps = self._holdings.steps(trace)
        roles = {role for step in steps for role in (step.source, step.target)}
        leftovers = [role for role in self._run.truth.leftovers if trace.cleans_up and role in roles]
        if self._source in (Source.WATCHES, Source.EXECVE):  # they log no exits
            leftovers = [role for role in leftovers if self._run.truth.roles[role].kind != "process"]
        holds_entry = not roles.isdisjoint(trace.entry) and "--all" not in options  # which ranks nothing
        score = Score(self._run, self._source, trace, steps, leftovers, holds_entry)
        score.missed, score.unlisted = steps, leftovers
        for start in self._starts(trace):
            with suppress(NoMatchError):
                asked = [trace.direction, *start, *options]
                self._judge(score, self._product.trace(*asked))
                score.asked = asked
                break
        return score

    def _starts(self, trace: Trace) -> list[list[str]]:
        """Returns what a responder would try in turn: the indicator, its peer's name, and a process that it names."""
        roles, at = self._holdings.starts(trace), ["--at", trace.at] if trace.at else []
        names = sorted({player.dns for role in roles for player in self._evidence.players(role) if player.dns})
        starts = [[trace.select, *at], *([f"dns:{name}"] for name in names)] if roles else []
        processes = self._evidence.players(trace.fallback)[:1] if trace.fallback else []
        return starts + [[f"pid:{process.pid}", "--host", process.host] for process in processes]

    def _judge(self, score: Score, view: TraceView) -> None:
        evidence, shown = self._evidence, unfolded_part(view)
        entries = [*view.entry_points, *view.further_entry_points]
        named = {entry.node for entry in entries} | {item.node for item in view.impact}
        nodes: dict[str, NodeView] = {node.id: node for node in (*self._product.nodes(named), *view.nodes)}
        score.nodes = len(view.nodes)
        score.missed = [step for step in score.steps if not evidence.shows(shown, step)]

        is_true = [any(evidence.plays(nodes[entry.node], role) for role in score.trace.entry) for entry in entries]
        score.rank = is_true.index(True) + 1 if any(is_true) else None
        score.first_entry = entries[0].name if entries else None

        effects = [nodes[item.node] for item in view.impact if item.category not in NO_EFFECT]
        score.unlisted = [role for role in score.leftovers if not any(evidence.plays(node, role) for node in effects)]
        if score.trace.cleans_up:
            clean_up = {item.node: item.name for item in view.impact if item.category in CLEAN_UP}
            score.clean_up = len(clean_up)
            score.innocent = [name for node, name in clean_up.items() if not evidence.is_intruders(nodes[node])]
