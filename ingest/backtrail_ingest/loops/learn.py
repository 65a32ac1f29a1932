"""Finds the loop of each periodic thread in a recording, and writes it as the collector's template."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Kind, Node
from backtrail_ingest.rules.replay import Operation, Replay

MAX_LOOPS, MAX_STEPS = 8, 16
MIN_ITERATIONS = 20

_DATA = ("read", "write", "send", "receive")
_MIN_FIT = 0.8  # the share of a thread's flows that must fit its loop
_SIMILAR_PAUSE_FACTOR = 4  # pauses that differ by less than this factor belong to the same place in a loop
_OUTLIERS = 200  # one iteration in this many, at either end, does not widen the times


class Step(NamedTuple):
    """One flow of a loop, with the microseconds since the step before, or since the last iteration for the first."""

    op: str
    object: str
    least: int
    most: int


class Loop(NamedTuple):
    process: Node
    thread: int
    iterations: int
    period: int
    steps: list[Step]

    @property
    def shape(self) -> object:
        return self.process.facts.exe, tuple(step[:2] for step in self.steps)


def learn_loops(replay: Replay, slack: float) -> list[Loop]:
    """Returns the loops, those with most iterations first. Time limits are widened by `slack` times the period."""
    threads: defaultdict[tuple[str, int], list[Operation]] = defaultdict(list)
    for operation in replay.operations():
        if operation.edge.op in _DATA and (operation.edge.first == operation.edge.last or operation.edge.count > 1):
            threads[operation.process.id, operation.edge.thread].append(operation)
    # Where repeats were dropped, steps are missing.
    complete = (flows for flows in threads.values() if all(operation.edge.count == 1 for operation in flows))
    found = (loop for flows in complete if _as_text(flows[0].process.facts.exe) and (loop := _loop_of(flows, slack)))
    distinct: dict[object, Loop] = {}
    for loop in sorted(found, key=lambda loop: -loop.iterations):
        distinct.setdefault(loop.shape, loop)
    return list(distinct.values())


def as_templates(loops: list[Loop]) -> Iterator[str]:
    yield "loops:"
    for number, loop in enumerate(loops, 1):
        name = re.sub(r"[^A-Za-z0-9._-]", "_", short_name(loop.process))[:40]
        yield f"  # Thread {loop.thread}: {loop.iterations:,} iterations, one every {loop.period:,} us"
        yield f"  - name: {name}-{number}"
        yield f"    program: {_quoted(_as_text(loop.process.facts.exe) or '')}"
        yield "    then: record"
        yield "    steps:"
        for op, target, least, most in loop.steps:
            yield f"      - {{op: {op}, object: {_quoted(target)}, least: {least}us, most: {most}us}}"


def _loop_of(flows: list[Operation], slack: float) -> Loop | None:
    symbols, times = [(it.op, it.target.id) for it in flows], [it.at for it in flows]
    pauses = [0, *(later - earlier for earlier, later in pairwise(times))]
    if not (length := _length(symbols, pauses)):
        return None
    # An iteration begins after the longest pause.
    starts = _most_common_iteration(symbols, pauses, length)
    periods = [times[later] - times[start] for start, later in pairwise(starts) if later - start == length]
    if len(periods) < MIN_ITERATIONS or len(starts) * length < _MIN_FIT * len(flows):
        return None
    period = median(periods)
    seen = [periods, *([pauses[start + place] for start in starts] for place in range(1, length))]
    steps = [
        Step(operation.op, _object(operation.target), *_bounds(own, slack * period))
        for operation, own in zip(flows[starts[0] :], seen, strict=False)
    ]
    return Loop(flows[0].process, flows[0].edge.thread, len(starts), round(period / 1000), steps)


def _length(symbols: list[tuple[str, str]], pauses: list[int]) -> int | None:
    """Returns the fewest flows after which a thread repeats itself, in its pauses too if any length gives that."""

    def order(length: int) -> float:
        return sum(one == other for one, other in zip(symbols, symbols[length:], strict=False)) / len(symbols)

    def rhythm(length: int) -> float:
        pairs = list(zip(pauses, pauses[length:], strict=False))
        return sum(max(pair) <= _SIMILAR_PAUSE_FACTOR * min(pair) for pair in pairs) / len(pairs)

    lengths = range(1, min(MAX_STEPS, len(symbols) // MIN_ITERATIONS) + 1)
    scores = {length: repeats + rhythm(length) for length in lengths if (repeats := order(length)) >= _MIN_FIT}
    return next((length for length, score in scores.items() if score >= max(scores.values()) - 1 / MAX_STEPS), None)


def _most_common_iteration(symbols: list[tuple[str, str]], pauses: list[int], length: int) -> list[int]:
    """Returns the index at which each occurrence of the most common iteration begins."""
    starts = [
        start for start in range(len(symbols) - length + 1) if pauses[start] == max(pauses[start : start + length])
    ]
    seen = Counter(tuple(symbols[start : start + length]) for start in starts)
    usual = max(seen, key=seen.__getitem__, default=None)  # there is none where the pauses only grow
    return [start for start in starts if tuple(symbols[start : start + length]) == usual]


def _bounds(seen: list[int], slack: float) -> tuple[int, int]:
    ordered, outliers = sorted(seen), len(seen) // _OUTLIERS
    return max(int(ordered[outliers] - slack) // 1000, 0), int(ordered[-1 - outliers] + slack) // 1000 + 1


def _object(node: Node) -> str:
    return (node.kind is Kind.FILE and _as_text(node.path)) or node.kind


def _as_text(path: bytes | None) -> str | None:
    """Returns the path as text, or None if a YAML file cannot name it."""
    text = (path or b"").decode(errors="surrogateescape")
    return text if text.startswith("/") and text.isprintable() else None


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
