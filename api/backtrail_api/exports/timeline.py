"""Merges flows, alerts and manual entries into one timeline, and writes it as CSV or Timesketch JSONL."""

import csv
import io
import json
from typing import NamedTuple

from backtrail_api.exports.contents import ExportContents, description
from backtrail_graph.model.operations import DECISIONS, operation_of, target_acts
from backtrail_graph.model.text import escape_controls
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import SECOND
from backtrail_query.schemas import EdgeView, NodeView


class TimelineRow(NamedTuple):
    time: str
    host: str
    kind: str  # an edge's op, `alert`, `manual` or `clock`
    message: str
    actor: str = ""
    object: str = ""
    pid: int | None = None
    times: int = 1
    last: str | None = None
    mark: str = ""


def events(contents: ExportContents) -> list[TimelineRow]:
    nodes, marks = contents.nodes(), contents.marks()
    found = [
        _flow(edge, nodes[edge.source], nodes[edge.target], {marks.get(edge.source), marks.get(edge.target)})
        for edge in contents.edges()
    ]
    for alert in contents.case.alerts if contents.case else ():
        message = f"{alert.sensor}: {alert.rule}"
        found.append(
            TimelineRow(alert.time, alert.host or "", "alert", message, times=alert.count, last=alert.last_time)
        )
    for note in contents.case.notes if contents.case else ():
        if note.at:
            found.append(TimelineRow(note.at, note.host or "", "manual", note.text, note.author))
    return _in_order(found, contents)


def _in_order(rows: list[TimelineRow], contents: ExportContents) -> list[TimelineRow]:
    """Sorts the rows as if all hosts had one clock, and says so before the first row of each host that does not."""
    offsets = contents.clock_offsets()
    ahead = {host: round(offset.ahead_seconds * SECOND) for host, offset in offsets.items()}
    ordered = []
    for row in sorted(rows, key=lambda row: parse_time(row.time) - ahead.get(row.host, 0)):
        if offset := offsets.pop(row.host, None):
            ordered.append(TimelineRow(row.time, row.host, "clock", f"{row.host}: {offset.message}"))
        ordered.append(row)
    return ordered


def _flow(edge: EdgeView, source: NodeView, target: NodeView, marks: set[str | None]) -> TimelineRow:
    operation = operation_of(edge.op, then_exec=edge.then_exec)
    inward = target_acts(operation, source.member_kind or source.kind)
    actor, acted_on = (target, source) if inward else (source, target)
    action = operation.active if actor is acted_on else f"{operation.active} {description(acted_on)}"
    doubt = " (likely)" if edge.likely else " (inferred)" if edge.inferred else " (routinely)" * bool(edge.interval)
    rule = f" ({edge.detail})" if edge.op in DECISIONS and edge.detail else ""
    message = f"{actor.name}{f' [{actor.pid}]' if actor.pid else ''} {action}{rule}{doubt}"
    mark = next((mark for mark in ("malicious", "benign") if mark in marks), "")
    texts = description(actor), description(acted_on)
    return TimelineRow(edge.first, actor.host, edge.op, message, *texts, actor.pid, edge.count, edge.last, mark)


def csv_table(contents: ExportContents) -> str:
    out = io.StringIO()
    # With every cell quoted, a spreadsheet that splits at semicolons finds no formula in the middle of one either.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(TimelineRow._fields)
    writer.writerows([_cell(value) for value in event] for event in events(contents))
    return out.getvalue()


def _cell(value: object) -> str:
    text = "" if value is None else escape_controls(str(value))
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text


def timesketch(contents: ExportContents) -> str:
    """Returns the timeline as JSONL. A note without a time is placed at the time when it was written."""
    notes = [note for note in (contents.case.notes if contents.case else ()) if not note.at]
    rows = events(contents) + [
        TimelineRow(note.created, note.host or "", "note", note.text, note.author) for note in notes
    ]
    return "".join(json.dumps(_timesketch_row(event)) + "\n" for event in sorted(rows, key=lambda event: event.time))


def _timesketch_row(event: TimelineRow) -> dict[str, object]:
    given = {name: value for name, value in event._asdict().items() if value and name not in ("time", "mark")}
    return {name: escape_controls(value) if isinstance(value, str) else value for name, value in given.items()} | {
        "datetime": f"{event.time[:26]}+00:00",
        "timestamp": parse_time(event.time) // 1000,
        "timestamp_desc": f"Backtrail {escape_controls(event.kind)}",
        "data_type": "backtrail:event",
        "tag": [event.mark] if event.mark else [],
    }
