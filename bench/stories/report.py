"""Sums scores up, as Markdown."""

from collections.abc import Iterator
from statistics import median

from bench.stories import HELD_OUT, TUNING
from bench.stories.scoring import Method, Score

HALVES = {"tuning": TUNING, "held-out": HELD_OUT}

_COLUMNS = ("Story", "Method", "Traces", "True steps shown", "Nodes, median", "Nodes, most", "True entry point")


def table(half: str, scores: list[Score]) -> Iterator[str]:
    stories = {story: [score for score in scores if score.run.story == story] for story in HALVES[half]}
    stories[f"{half} half"] = [score for score in scores if score.run.story in HALVES[half]]
    rows: list[tuple[str, ...]] = [_COLUMNS]
    for name, group in stories.items():
        rows += [_row(name, method, [s for s in group if s.method is method]) for method in Method if group]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows[0], ["-" * width for width in widths], *rows[1:]:
        yield f"| {' | '.join(map(str.ljust, row, widths))} |"


def misses(scores: list[Score]) -> Iterator[str]:
    """Yields a line for each answer that lacks a step, or whose first entry point is not the true one."""
    for score in scores:
        faults = [f"{step.source} → {step.target}" for step in score.missed]
        if score.method is Method.DEFAULT and score.trace.entry and score.rank != 1:
            faults.append(f"entry point at rank {score.rank}" if score.rank else "entry point not listed")
        if faults:
            question = f"{score.trace.direction} {score.trace.select}" + (
                f" at {score.trace.at}" if score.trace.at else ""
            )
            yield f"{score.run.folder.name}, {question}, {score.method}: {'; '.join(faults)}"


def _row(name: str, method: Method, scores: list[Score]) -> tuple[str, ...]:
    steps = sum(len(score.trace.steps) for score in scores)
    shown = steps - sum(len(score.missed) for score in scores)
    sizes = [score.nodes for score in scores]
    figures = str(len(scores)), f"{shown / steps:.1%} ({shown}/{steps})", f"{median(sizes):,.0f}", f"{max(sizes):,}"
    return name, method, *figures, _entry_points(method, [score for score in scores if score.trace.entry])


def _entry_points(method: Method, scores: list[Score]) -> str:
    if method is not Method.DEFAULT:
        return f"unranked, among {median(score.peers for score in scores):.0f} addresses"
    ranks = [score.rank for score in scores if score.rank]
    return (
        f"first in {ranks.count(1)}/{len(scores)}, in the top three in {sum(rank <= 3 for rank in ranks)}/{len(scores)}"
    )
