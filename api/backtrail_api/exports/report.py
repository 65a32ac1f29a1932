"""Writes the report as self-contained HTML or Markdown, with every address defanged."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from backtrail_api.cases.schemas import CaseView, EvidenceView
from backtrail_api.exports.contents import ExportContents
from backtrail_api.exports.figure import draw
from backtrail_api.exports.indicators import defanged, indicators
from backtrail_api.exports.templating import MARKDOWN, MARKUP
from backtrail_api.exports.timeline import events
from backtrail_graph.model.text import escape_controls

_MAX_EVENTS = 2000
_IMPACT = {
    "secret_read": "Secret read: rotate it",
    "file_left": "File left behind",
    "persistence": "Persistence",
    "process_alive": "Process still alive",
    "data_sent": "Data may have left",
}


class _Part(NamedTuple):
    heading: str = ""
    paragraphs: Sequence[str] = ()
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    figure: str = ""
    level: int = 2


def html(contents: ExportContents) -> str:
    return MARKUP.get_template("report.html").render(_template_values(contents))


def markdown(contents: ExportContents) -> str:
    template = MARKDOWN.get_template("report.md")
    return template.render(_template_values(contents), base64=lambda text: b64encode(text.encode()).decode())


def _template_values(contents: ExportContents) -> dict[str, object]:
    nodes = contents.nodes().values()
    names = {node.dns for node in nodes if node.dns} | {node.remote.ip for node in nodes if node.remote}
    longest_first = sorted(names, key=len, reverse=True)
    shown = cache(lambda value: defanged(escape_controls("" if value is None else str(value)), longest_first))
    parts = [
        part._replace(
            heading=shown(part.heading),
            paragraphs=[shown(line) for line in part.paragraphs if line.strip()],
            rows=[[shown(cell) for cell in row] for row in part.rows],
        )
        for part in _parts(contents, shown)
        if part.paragraphs or part.rows
    ]
    return {"title": shown(contents.title), "parts": parts}


def _parts(contents: ExportContents, shown: Callable[[str], str]) -> Iterator[_Part]:
    masking = "Secrets of known forms are masked" if contents.masked else "Secrets are NOT masked"
    yield _Part(
        "", [f"Made by Backtrail at {_clock(contents.made)}. Times are UTC. {masking}; addresses are defanged."]
    )
    if contents.case:
        yield from _conclusions(contents.case)
    impact = [
        (_IMPACT.get(item.category, item.category), item.host, item.name, item.reason) for item in contents.impact()
    ]
    yield _Part("To clean up", (), ("What", "Host", "Name", "Why"), impact)
    found = [(one.kind, one.value, one.basis) for one in indicators(contents)]
    yield _Part("Indicators", () if found else ["None."], ("Kind", "Value", "Basis"), found)
    for frozen in contents.evidence:
        yield from _evidence_parts(frozen, shown)
    timeline = events(contents)
    # Alerts and manual entries are never among those that are cut.
    kept = [one for number, one in enumerate(timeline) if number < _MAX_EVENTS or one.kind in ("alert", "manual")]
    rows = [(_clock(one.time), one.host, one.kind, one.message, one.times, one.mark) for one in kept]
    cut = (
        [f"{len(timeline) - len(kept):,} later flows are only in the CSV export."] if len(kept) < len(timeline) else []
    )
    yield _Part("Timeline", cut, ("Time", "Host", "Kind", "What happened", "Times", "Mark"), rows)
    if contents.case:
        notes = [note for note in contents.case.notes if not note.at]
        lines = [line for note in notes for line in f"{note.author}, {_clock(note.created)}: {note.text}".splitlines()]
        yield _Part("Notes", lines)
    yield _Part(
        "Manifest",
        (),
        ("Item, as stored and unmasked", "SHA-256"),
        [(one.item, one.sha256) for one in contents.manifest],
    )


def _conclusions(case: CaseView) -> Iterator[_Part]:
    facts = (
        case.id,
        case.status,
        case.verdict.replace("_", " "),
        case.severity,
        case.owner,
        ", ".join(case.techniques),
    )
    yield _Part("", (), ("Case", "Status", "Verdict", "Severity", "Owner", "ATT&CK"), [facts])
    texts = (case.summary, case.root_cause, case.impact, case.actions, case.questions)
    for heading, text in zip(("Summary", "Root cause", "Impact", "Actions", "Open questions"), texts, strict=True):
        yield _Part(heading, text.splitlines())
    alerts = [(_clock(a.time), a.sensor, a.rule, a.message, a.host, a.count, a.match.quality) for a in case.alerts]
    yield _Part("Alerts", (), ("Time", "Sensor", "Rule", "Message", "Host", "Times", "Match"), alerts)


def _evidence_parts(frozen: EvidenceView, shown: Callable[[str], str]) -> Iterator[_Part]:
    trace, query = frozen.trace, frozen.snapshot.query
    asked = ", ".join(f"{name} {value}" for name, value in query.model_dump(exclude_defaults=True).items())
    about = f"A {trace.direction} trace ({asked}), frozen by {frozen.author} at {_clock(frozen.frozen)}."
    figure = draw(frozen.title, trace.nodes, trace.edges, [trace.start], frozen.snapshot.marks, shown)
    yield _Part(f"Evidence: {frozen.title}", [about], figure=figure)
    entries = [(entry.name, f"{entry.score:.2f}", entry.reason) for entry in trace.entry_points]
    yield _Part("Entry points", (), ("Where", "Score", "Why"), entries, level=3)
    gaps = [(gap.host, gap.message, gap.count or "", _clock(gap.first), _clock(gap.last)) for gap in trace.omitted]
    yield _Part("What it could not see", (), ("Host", "What", "Count", "From", "To"), gaps, level=3)
    yield _Part("Seals", (), ("Host", "Finding"), [(seal.host, seal.message) for seal in trace.evidence], level=3)


def _clock(time: str | None) -> str:
    return time[:23].replace("T", " ") if time else ""
