"""Prints the overview."""

import shlex
from collections.abc import Iterator

from rich.text import Text

from backtrail_cli.output.incidents import list_lines
from backtrail_cli.output.labels import clock
from backtrail_cli.output.listings import process_lines
from backtrail_graph.model.text import escape_controls
from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import SECOND
from backtrail_query.incidents.schemas import IncidentList
from backtrail_query.overview.schemas import ActivityView, Overview, OverviewRow
from backtrail_query.schemas import Subgraph

_HEADINGS = {
    "logins": "Logins",
    "failures": "Failed logins",
    "refusals": "Refused attempts",
    "privilege_changes": "Privilege changes",
    "peers": "Outside peers",
    "new_executables": "New executables",
    "startup_files": "Changed start-up files",
    "rare_programs": "Rare programs",
    "rare_pairs": "Rare parents and children",
    "hosts": "Hosts",
    "users": "Users",
    "sessions": "Sessions",
}
_PAGES = {"hosts": "--host", "users": "--user", "sessions": "--session"}
_BARS = "▁▂▃▄▅▆▇█"


def overview_lines(view: Overview) -> Iterator[Text]:
    if view.incidents:
        yield Text("Incidents", "bold")
        yield from list_lines(IncidentList(incidents=view.incidents, total=len(view.incidents)))
    else:
        yield Text("No incidents\n")
    if view.first:
        step = format_duration(view.activity.step_seconds * SECOND)
        yield Text(f"Activity from {clock(view.first)[:19]} to {clock(view.last)[:19]} UTC, by {step}", "bold")
        yield from _activity_lines(view.activity)
    else:
        yield Text("No activity is recorded here. `backtrail datasets` says which hosts and times have been imported")
    if view.commands:
        yield Text("\nCommands", "bold")
        yield from process_lines(Subgraph(nodes=view.commands, edges=[]))
    for name, heading in _HEADINGS.items():
        if rows := getattr(view, name):
            yield Text.assemble((f"\n{heading}", "bold"), ("  there are more" if name in view.more else "", "dim"))
            yield from (_row_line(row, _next_command(name, row), with_host=len(view.hosts) > 1) for row in rows)
    if view.hosts:
        more = "; `backtrail overview --limit N` shows more rows" if view.more else ""
        yield Text(f"\nPut `backtrail` before the end of a row to open it{more}", "dim")


def lead_lines(leads: dict[str, list[OverviewRow]]) -> Iterator[Text]:
    """Yields the short overview with which an import ends."""
    with_host = len({row.host for rows in leads.values() for row in rows}) > 1
    for name, rows in leads.items():
        if rows:
            yield Text(_HEADINGS[name])
            yield from (_row_line(row, _next_command(name, row), with_host=with_host) for row in rows)
    if any(leads.values()):
        yield Text("Put `backtrail` before the end of a row to open it; `backtrail overview` shows more")


def _activity_lines(activity: ActivityView) -> Iterator[Text]:
    for name, label in (("programs", "programs"), ("connections", "connections"), ("changes", "file changes")):
        counts = [getattr(bucket, name) for bucket in activity.buckets]
        if peak := max(counts):
            bars = "".join(_BARS[(count * len(_BARS) - 1) // peak] if count else " " for count in counts)
            yield Text.assemble(f"{sum(counts):9,}  {label:<13}", (bars, "cyan"))


def _next_command(name: str, row: OverviewRow) -> str:
    if name not in _PAGES:
        return f"trace {row.direction} {shlex.quote(row.selector)}"
    return f"overview {_PAGES[name]} {shlex.quote(row.selector if name == 'sessions' else row.title)}"


def _row_line(row: OverviewRow, command: str, *, with_host: bool) -> Text:
    where = f"on {row.hosts:,} hosts" if row.hosts > 1 else f"on {row.host}"
    notes = ", ".join(filter(None, (row.detail, where if with_host and row.title != row.host else None)))
    return Text.assemble(
        f"{row.count:9,}  ",
        (f"{clock(row.last)[:19]}  ", "dim"),
        (escape_controls(row.title), "cyan"),
        escape_controls(f"  {notes}" if notes else ""),
        (escape_controls(f"  {command}"), "dim"),
    )
