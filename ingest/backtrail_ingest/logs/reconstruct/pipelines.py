"""Recognises a pipeline that was typed at a prompt or read from a file, and so stands in no command line."""

from backtrail_ingest.logs.calls import MILLISECOND, Call
from backtrail_ingest.logs.commands.intent import Intent
from backtrail_ingest.logs.commands.programs import intent_of
from backtrail_ingest.logs.reconstruct.lookahead import Lookahead
from backtrail_ingest.logs.reconstruct.scripts import intent_of_call

_STARTED_TOGETHER = 30 * MILLISECOND


def pipeline_of(start: Call, lookahead: Lookahead) -> list[Call]:
    """Returns the execs of the pipeline whose first record this is, in the order of the data.

    A shell forks the stages one after the other, so they have consecutive pids and start at nearly the same time. Each
    must also be a program that prints, followed by one that reads its input.
    """
    stages = [start]
    while (before := _sibling(stages[0], -1, start, lookahead)) and _feeds(before, stages[0]):
        stages.insert(0, before)
    while (after := _sibling(stages[-1], 1, start, lookahead)) and _feeds(stages[-1], after):
        stages.append(after)
    return stages


def _sibling(stage: Call, step: int, start: Call, lookahead: Lookahead) -> Call | None:
    call = lookahead.first_exec(stage.actor.pid + step, start.time, start.time + _STARTED_TOGETHER)
    return call if call and call.actor.ppid == stage.actor.ppid else None


def _feeds(writer: Call, reader: Call) -> bool:
    reads = _innermost(intent_of_call(reader))
    if not reads or not reads.reads_input:
        return False
    writes = _innermost(intent_of_call(writer))
    # An unknown program may print, but that is too little to say that its output left the host or was run.
    return writes.writes_output if writes else not reads.remotes and not reads.runs_anything


def _innermost(intent: Intent | None) -> Intent | None:
    """Returns the intent of the command that a wrapper such as sudo runs."""
    return intent_of(intent.commands[0].argv) if intent and len(intent.commands) == 1 else intent
