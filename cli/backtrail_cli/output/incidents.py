"""Prints incidents."""

from collections.abc import Iterator

from rich.text import Text

from backtrail_cli.output.labels import clock
from backtrail_detect.model import SEVERITIES
from backtrail_graph.model.text import escape_controls
from backtrail_query.incidents.schemas import (
    DetectionView,
    IncidentList,
    IncidentSummary,
    IncidentView,
    SuppressionList,
)

_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "dim", "info": "dim"}
_DETECTIONS_IN_A_LIST = 6


def list_lines(view: IncidentList) -> Iterator[Text]:
    for incident in view.incidents:
        yield from _heading(incident)
        by_rule = {it.rule: it for it in reversed(incident.detections)}
        strongest = sorted(by_rule.values(), key=lambda it: (-SEVERITIES.index(it.severity), it.at))
        yield from map(detection_line, sorted(strongest[:_DETECTIONS_IN_A_LIST], key=lambda it: it.at))
        if more := incident.count - sum(it.count for it in strongest[:_DETECTIONS_IN_A_LIST]):
            yield Text(f"  and {more:,} more; `backtrail incidents {incident.id}` shows all", "dim")
        yield Text()
    if view.total > len(view.incidents):
        yield Text(f"{view.total - len(view.incidents):,} more; --limit shows them", "dim")


def detail_lines(view: IncidentView) -> Iterator[Text]:
    yield from _heading(view)
    yield Text("\nWhat happened", "bold")
    yield from (Text(escape_controls(f"  {clock(it.at)}  {it.text}")) for it in view.account)
    yield Text("\nDetections", "bold")
    yield from map(detection_line, view.detections)
    if view.impact:
        yield Text("\nImpact", "bold")
        yield from (Text(escape_controls(f"  {it.name} on {it.host}: {it.reason}")) for it in view.impact)
    yield Text(f"\n`backtrail trace forward incident:{view.id}` draws it", "dim")


def suppression_lines(view: SuppressionList) -> Iterator[Text]:
    if not view.suppressions:
        yield Text("No suppressions")
    for it in view.suppressions:
        yield Text(escape_controls(f"{it.id}  {it.rule} on {it.host}: {it.description}"))
        closed = f"{it.author} closed incident:{it.incident} at {clock(it.created)[:19]}: {it.reason}"
        yield Text(escape_controls(f"  {closed}"), "dim")


def _heading(incident: IncidentSummary) -> Iterator[Text]:
    yield Text.assemble(
        (f"{incident.severity} {incident.score:.2f}", _STYLES[incident.severity]),
        (f"  {escape_controls(incident.title)}", "bold"),
    )
    notes = [
        f"incident:{incident.id}",
        f"on {', '.join(incident.hosts)}",
        f"{clock(incident.first)[:19]} to {clock(incident.last)[:19]}",
        "reopened" if incident.reopened else incident.status,
        incident.closing_reason,
        incident.owner and f"owned by {incident.owner}",
    ]
    yield Text(escape_controls("  " + ", ".join(filter(None, notes))), "dim")
    for entry in incident.entry_points[:1]:
        name = "" if entry.name in entry.reason else f"{entry.name}: "
        yield Text(escape_controls(f"  Entry point: {name}{entry.reason}"))


def detection_line(view: DetectionView) -> Text:
    notes = [
        view.rule,
        *view.techniques,
        view.author and f"by {view.author}",
        view.node.pid is not None and f"pid {view.node.pid}",
        view.count > 1 and f"{view.count:,} times",
        view.from_command and ("attempted" if view.attempted else "inferred"),
        view.guess and "linked by a guess",
        view.routine and "routine",
        view.suppressed and "suppressed",
    ]
    return Text.assemble(
        escape_controls(f"  {clock(view.at)}  {view.reason}"),
        (escape_controls("  " + ", ".join(note for note in notes if isinstance(note, str))), "dim"),
    )
