"""Sums scores up, as Markdown."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from bench.stories.incidents import Finding
from bench.stories.scoring import Score

TRACE_COLUMNS = ("True steps shown", "Entry point first", "Leftovers listed", "Clean-up is right", "Nodes, median")
INCIDENT_COLUMNS = ("Intrusion is first", "In the top three", "As one incident", "High or critical", "False alarms")


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part}/{whole})" if whole else "-"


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


def incident_figures(findings: list[Finding]) -> list[str]:
    intrusions = [found.ranks for found in findings if found.run.truth.traces]
    return [
        share(sum(ranks[:1] == [1] for ranks in intrusions), len(intrusions)),
        share(sum(min(ranks, default=4) <= 3 for ranks in intrusions), len(intrusions)),
        share(sum(len(ranks) == 1 for ranks in intrusions), len(intrusions)),
        share(sum(found.is_loud for found in findings), len(intrusions)),
        str(sum(len(found.false_alarms) for found in findings)),
    ]


def wrong_incidents(found: Finding) -> Iterator[str]:
    """Yields a run's incidents, unless the intrusion is the first, whole, and the only one that is high or critical."""
    if found.false_alarms or (found.run.truth.traces and (found.ranks != [1] or not found.is_loud)):
        yield f"{found.run.folder.name} {found.source}: the intrusion is at {found.ranks or 'no rank'}"
        for rank, incident in enumerate(found.incidents, 1):
            rules = ", ".join(dict.fromkeys(detection.rule for detection in incident.detections))
            yield f"    {rank}. {incident.severity} {incident.score:.2f} {incident.title} [{rules}]"
