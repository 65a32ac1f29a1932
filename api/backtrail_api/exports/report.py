"""Writes the report as self-contained HTML or Markdown, with every address defanged."""

import posixpath
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from backtrail_api.exports.caveats import caveats
from backtrail_api.exports.clean_up import Task, tasks
from backtrail_api.exports.contents import ExportContents
from backtrail_api.exports.defanging import defanged
from backtrail_api.exports.draft import draft
from backtrail_api.exports.figure import draw
from backtrail_api.exports.indicators import indicators
from backtrail_api.exports.outline import outline
from backtrail_api.exports.steps import key_steps
from backtrail_api.exports.story import Story
from backtrail_api.exports.techniques import techniques
from backtrail_api.exports.templating import MARKDOWN, MARKUP
from backtrail_graph.model.text import escape_controls

_HEADINGS = {
    "summary": "What happened",
    "root_cause": "How they got in",
    "impact": "What was taken or changed",
    "actions": "What to do",
    "questions": "What is unknown",
}
_MOST_TASKS = 30  # of one action on one host; more are counted, and listed in the appendix
_FIGURE_COLUMNS = 4


class _Part(NamedTuple):
    heading: str = ""
    paragraphs: Sequence[str] = ()
    items: Sequence[str] = ()
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    figure: str = ""
    is_appendix: bool = False


def html(contents: ExportContents) -> str:
    return MARKUP.get_template("report.html").render(_template_values(contents))


def markdown(contents: ExportContents) -> str:
    template = MARKDOWN.get_template("report.md")
    return template.render(_template_values(contents), base64=lambda text: b64encode(text.encode()).decode())


def _template_values(contents: ExportContents) -> dict[str, object]:
    story = Story(contents)
    nodes = story.nodes.values()
    names = {node.dns for node in nodes if node.dns} | {node.remote.ip for node in nodes if node.remote}
    longest_first = sorted((name for name in names if "." in name or ":" in name), key=len, reverse=True)
    shown = cache(lambda value: defanged(escape_controls("" if value is None else str(value)), longest_first))

    def prepared(parts: Iterator[_Part]) -> list[_Part]:
        return [
            part._replace(
                paragraphs=[shown(line) for line in part.paragraphs if line.strip()],
                items=[shown(line) for line in part.items if line.strip()],
                rows=[[shown(cell) for cell in row] for row in part.rows],
            )
            for part in parts
            if part.paragraphs or part.items or part.rows
        ]

    return {
        "title": shown(contents.title),
        "first_page": prepared(_first_page(story)),
        "details": prepared(_details(story, shown)),
    }


def _first_page(story: Story) -> Iterator[_Part]:
    contents, case = story.contents, story.contents.case
    facts = {"Written (UTC)": _clock(contents.made)[:16], "Severity": contents.severity}
    if case:
        verdict = case.verdict.replace("_", " ")
        facts |= {"Severity": case.severity, "Case": str(case.id), "Status": case.status, "Verdict": verdict}
        facts["Owner"] = case.owner
    given = {name: value for name, value in facts.items() if value}
    yield _Part(columns=list(given), rows=[list(given.values())])
    for field, drafted in draft(story):
        own = getattr(case, field).strip() if case else ""
        lines = (own or drafted).splitlines()
        is_list = not own and field in ("impact", "actions", "questions") and len(lines) > 1
        yield _Part(_HEADINGS[field], items=lines) if is_list else _Part(_HEADINGS[field], lines)


def _details(story: Story, shown: Callable[[str], str]) -> Iterator[_Part]:
    contents = story.contents
    if contents.evidence:
        starts = [entry.node for entry in story.entries[:1]]
        figure = draw(contents.title, *outline(story), starts, story.marks, shown, _FIGURE_COLUMNS)
        yield _Part(
            "How one thing led to another", ["The key programs, files and connections, from the top."], figure=figure
        )
    steps = [(_clock(step.time), *step[1:]) for step in key_steps(story)]
    yield _Part("Key steps", columns=("Time (UTC)", "Host", "Step", "What happened"), rows=steps)

    groups = [list(own) for _, own in groupby(tasks(story), lambda task: (task.action, task.host))]
    rows = [task for own in groups for task in (own if len(own) <= _MOST_TASKS else [_counted(own)])]
    nothing = ["The evidence shows nothing to clean up."] if story.was_followed and not rows else []
    yield _Part("To clean up", nothing, columns=("Action", "Host", "What", "Why"), rows=rows)
    found = [(one.kind, one.value, one.basis) for one in indicators(story)]
    yield _Part("Indicators", () if found else ["None."], columns=("Kind", "Value", "Basis"), rows=found)
    named = [(it.id, it.name, "; ".join(it.reasons)) for it in techniques(story)]
    yield _Part("ATT&CK techniques", columns=("Id", "Technique", "Shown by"), rows=named)
    others = [(story.nodes[it.node].host, it.reason) for it in story.rivals]
    yield _Part("Other possible entry points", columns=("Host", "What happened"), rows=others)
    limits = [(it.text, ", ".join(it.hosts), _clock(it.first), _clock(it.last)) for it in caveats(story)]
    yield _Part("Limits of the evidence", columns=("Limit", "Hosts", "From", "To"), rows=limits)
    yield from _case_parts(contents, shown)
    yield _sources(contents)
    for own in groups:
        if len(own) > _MOST_TASKS:
            heading = shown(f"Appendix: {own[0].action.lower()} on {own[0].host}")
            yield _Part(heading, items=[task.name for task in own], is_appendix=True)


def _counted(own: list[Task]) -> Task:
    folders = Counter(posixpath.dirname(task.name) for task in own)
    folder, count = folders.most_common(1)[0]
    where = f", {count:,} of them in {folder}" if folder else ""
    return own[0]._replace(name=f"{len(own):,} items{where}; the appendix lists each", why=f"such as: {own[0].why}")


def _case_parts(contents: ExportContents, shown: Callable[[str], str]) -> Iterator[_Part]:
    if case := contents.case:
        alerts = [(_clock(it.time), it.sensor, it.host, it.message, it.match.quality) for it in case.alerts]
        yield _Part("Alerts", columns=("Time (UTC)", "Sensor", "Host", "Message", "Match"), rows=alerts)
        for note in (note for note in case.notes if not note.at):
            yield _Part(shown(f"Note by {note.author}, {_clock(note.created)[:16]} UTC"), note.text.splitlines())


def _sources(contents: ExportContents) -> _Part:
    masking = "Secrets of known forms are masked" if contents.masked else "Secrets are NOT masked"
    seals = (seal for frozen in contents.evidence for seal in frozen.trace.evidence if seal.status == "verified")
    lines = [
        f"Backtrail wrote this report. {masking} in it, and addresses are defanged.",
        *dict.fromkeys(f"{seal.host}: {seal.message}." for seal in seals),
    ]
    files = [file for frozen in contents.evidence for file in frozen.source_files]
    archives = [(file.archive, file.archive_sha256) for file in files if file.archive]
    stored = [(one.item, one.sha256) for one in contents.manifest]
    rows = list(dict.fromkeys([*archives, *((file.path, file.sha256) for file in files), *stored]))
    return _Part("Sources", lines, columns=("Item, as stored and unmasked", "SHA-256"), rows=rows)


def _clock(time: str | None) -> str:
    return time[:19].replace("T", " ") if time else ""
