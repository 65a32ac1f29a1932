"""Finds the loop of each periodic thread in a recording, and writes it as the collector's template."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from backtrail_graph.model.text import short_name
from backtrail_graph.model.types import Kind, Node
from backtrail_ingest.loops.iterations import MIN_ITERATIONS, merge_sequences, split_iterations
from backtrail_ingest.rules.replay import Operation, Replay

MAX_LOOPS = 8

_DATA = ("read", "write", "send", "receive")
_MIN_COVERAGE = 0.5  # a thread of which less fits its template is not periodic
_OUTLIERS = 200  # one iteration in this many, at either end, does not widen the times


class Step(NamedTuple):
    """One flow of a loop, with the microseconds since the step before, or since the last iteration for the first."""

    op: str
    object: str
    least: int
    most: int
    optional: bool = False

    def accepts(self, flow: Operation, elapsed: int | None) -> bool:
        in_time = elapsed is None or self.least <= elapsed / 1000 <= self.most
        return in_time and (flow.op, _object(flow.target)) == (self.op, self.object)


class Loop(NamedTuple):
    process: Node
    thread: int
    iterations: int
    period: int
    steps: list[Step]
    coverage: float  # the share of the thread's flows that the template accepts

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
        yield f"  # The template covers {loop.coverage:.1%} of its reads and writes in the recording."
        yield f"  - name: {name}-{number}"
        yield f"    program: {_quoted(_as_text(loop.process.facts.exe) or '')}"
        yield "    then: record"
        yield "    steps:"
        for op, target, least, most, optional in loop.steps:
            rest = f"least: {least}us, most: {most}us{', optional: true' if optional else ''}"
            yield f"      - {{op: {op}, object: {_quoted(target)}, {rest}}}"


def _loop_of(flows: list[Operation], slack: float) -> Loop | None:
    symbols = tuple((it.op, it.target.id) for it in flows)
    pauses = [0, *(later.at - earlier.at for earlier, later in pairwise(flows))]
    iterations = split_iterations(symbols, pauses)
    pattern = merge_sequences([symbols[it.start : it.stop] for it in iterations])
    # For each step of the pattern, a flow that took it, and the times that led up to it.
    examples: dict[int, Operation] = {}
    times: defaultdict[int, list[int]] = defaultdict(list)
    for iteration in iterations:
        places = pattern.variants.get(symbols[iteration.start : iteration.stop], [])
        examples.update(zip(places, flows[iteration.start : iteration.stop], strict=False))
        for place, index in zip(places[1:], iteration[1:], strict=False):
            times[place].append(pauses[index])
        if places and iteration.stop < len(flows):
            times[0].append(flows[iteration.stop].at - flows[iteration.start].at)
    if len(times[0]) < MIN_ITERATIONS:
        return None
    period = median(times[0])
    always = set.intersection(*map(set, pattern.variants.values()))
    steps = [
        Step(example.op, _object(example.target), *_bounds(times[place], slack * period), place not in always)
        for place, example in sorted(examples.items())
    ]
    coverage = _count_covered(steps, flows) / len(flows)
    if coverage < _MIN_COVERAGE:
        return None
    return Loop(flows[0].process, flows[0].edge.thread, len(iterations), round(period / 1000), steps, coverage)


def _count_covered(steps: list[Step], flows: list[Operation]) -> int:
    """Follows the template through the flows as the kernel does, and returns how many of them it accepts."""
    covered = position = moved = 0
    began: int | None = None
    for flow in flows:
        while steps[position].optional and not steps[position].accepts(flow, flow.at - moved):
            position = (position + 1) % len(steps)
        since = moved if position else began
        accepted = steps[position].accepts(flow, None if since is None else flow.at - since)
        if steps[0].accepts(flow, None) and not (accepted and position):
            began = flow.at
        covered += accepted
        position, moved = (position + 1) % len(steps) if accepted else 0, flow.at
    return covered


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
