"""Runs `backtrail rules try`, and prints what it found."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel
from rich.text import Text

from backtrail_cli.output.labels import clock, label
from backtrail_cli.output.terminal import warn
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import escape_controls
from backtrail_graph.stores import open_store
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.logs.sources import recorded_batches, sources_of
from backtrail_ingest.rules.dry_run import Match, try_rules
from backtrail_ingest.rules.language import Document
from backtrail_ingest.rules.replay import Replay
from backtrail_ingest.stream.events import Batch
from backtrail_query.schemas import NodeView
from backtrail_query.serializers import node_view, utc


class MatchView(BaseModel):
    time: str | None
    outcome: str
    op: str
    detail: str
    process: NodeView
    target: NodeView


class RuleView(BaseModel):
    name: str
    then: str
    enforced: bool
    count: int
    hidden: int
    matches: list[MatchView]


class TrialView(BaseModel):
    operations: int
    level: str
    hidden_by_level: int
    rules: list[RuleView]
    caveats: list[str]


@contextmanager
def replaying(recordings: list[Path]) -> Iterator[Replay]:
    with TemporaryDirectory() as folder, open_store(Path(folder)) as scratch:
        yield Replay(_batches(recordings), scratch)


def trial_view(document: Document, recordings: list[Path], limit: int) -> TrialView:
    with replaying(recordings) as replay:
        trial, rules = try_rules(document, replay), []
        for rule in document.rules:
            own = [match for match in trial.matches if match.rule == rule.name]
            matches = [_match_view(replay.reader, match) for match in own[:limit]]
            rules.append(
                RuleView(
                    name=rule.name,
                    then=rule.then,
                    enforced=rule.then == "deny" and rule.enforced,
                    count=len(own),
                    hidden=trial.hidden[rule.name],
                    matches=matches,
                )
            )
    counts = {"operations": trial.operations, "hidden_by_level": trial.hidden[""]}
    return TrialView(level=document.level, rules=rules, caveats=trial.caveats, **counts)


def trial_lines(trial: TrialView) -> Iterator[Text]:
    with_host = len({it.process.host_id for rule in trial.rules for it in rule.matches}) > 1
    for rule in trial.rules:
        if rule.then == "ignore":
            yield Text(f"{rule.name}: hides {rule.hidden:,}", "bold")
        elif rule.count or rule.then not in ("record", "measure"):
            caution = ", but it is not enforced" if rule.then == "deny" and not rule.enforced else ""
            yield Text(f"{rule.name}: {rule.count:,} to {rule.then}{caution}", "bold")
        for it in rule.matches:
            deed = escape_controls(f"  {it.op} {it.detail}".rstrip() + "  ")
            target = label(it.target) if it.target.id != it.process.id else ""
            process = label(it.process, with_host=with_host)
            yield Text.assemble((f"  {clock(it.time)}  ", "dim"), process, (deed, "bold"), target)
        if rule.matches and rule.count > len(rule.matches):
            yield Text(f"  and {rule.count - len(rule.matches):,} more", "dim")
    hidden = trial.hidden_by_level + sum(rule.hidden for rule in trial.rules)
    yield Text(f"\nOf {trial.operations:,} operations, {hidden:,} would go unrecorded at level {trial.level}.")
    yield from (Text(escape_controls(f"Note: {caveat}."), "dim") for caveat in trial.caveats)


def _batches(paths: list[Path]) -> Iterator[Batch]:
    """It takes what `import` takes: compressed files, folders and standard input."""
    intact = False
    for batch in recorded_batches(sources_of(paths), warn):
        intact = True
        yield batch
    if not intact:
        raise BadInputError("no intact frame could be read")


def _match_view(reader: Reader, match: Match) -> MatchView:
    done = match.operation
    return MatchView(
        time=utc(reader.host(done.process.host), done.at),
        outcome=match.outcome,
        op=done.op,
        detail=done.edge.detail,
        process=node_view(reader, done.process),
        target=node_view(reader, done.target),
    )
