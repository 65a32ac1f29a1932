"""Sums scores up, as Markdown."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from bench.stories.scoring import Score

TRACE_COLUMNS = ("True steps shown", "Entry point first", "Leftovers listed", "Clean-up is right", "Nodes, median")


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part}/{whole})" if whole else "-"


def trace_figures(scores: list[Score]) -> list[str]:
    steps, leftovers = sum(len(s.steps) for s in scores), sum(len(s.leftovers) for s in scores)
    ranks, clean_up = [s.rank for s in scores if s.holds_entry], sum(s.clean_up for s in scores)
    return [
        share(steps - sum(len(s.missed) for s in scores), steps),
        share(ranks.count(1), len(ranks)),
        share(leftovers - sum(len(s.unlisted) for s in scores), leftovers),
        share(clean_up - sum(len(s.innocent) for s in scores), clean_up),
        f"{median([s.nodes for s in scores if s.asked] or [0]):,.0f}",
    ]


def misses(score: Score) -> Iterator[str]:
    """Yields the question and a line for each kind of fault in its answer, or nothing if it has none."""
    place = f"rank {score.rank}" if score.rank else "not listed"
    faults = {
        "steps missed": [f"{step.source} → {step.target}" for step in score.missed],
        "entry point": [f"{place}; first is {score.first_entry}"] if score.holds_entry and score.rank != 1 else [],
        "leftovers not listed": score.unlisted,
        "not the intruder's": score.innocent,
    }
    if any(faults.values()):
        asked = shlex.join(score.asked) or f"{score.trace.direction} {score.trace.select} (nothing matches)"
        yield f"{score.run.folder.name} {score.source}: trace {asked}"
        yield from (f"    {kind}: {', '.join(found)}" for kind, found in faults.items() if found)
