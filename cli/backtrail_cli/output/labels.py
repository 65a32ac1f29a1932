"""Formats a node or a time as one line of text that is safe to print."""

import shlex

from rich.text import Text

from backtrail_graph.model.text import endpoint, escape_controls
from backtrail_query.schemas import NodeView

_STYLES = {"process": "bold green", "file": "cyan", "socket": "magenta", "group": "yellow"}
_MAX_COMMAND_LENGTH = 160


def clock(time: str | None) -> str:
    """Shortens an RFC 3339 time in UTC to the form `2026-01-21 10:34:02.026`."""
    return time[:23].replace("T", " ") if time else ""


def label(node: NodeView, *, with_host: bool = False) -> Text:
    title, notes = _title(node), _notes(node)
    if with_host:
        notes.append(f"on {node.host}")
    text = Text(escape_controls(title), _STYLES.get(node.kind, "blue"))
    return Text.assemble(text, (f"  {escape_controls(', '.join(notes))}" if notes else "", "dim"))


def _title(node: NodeView) -> str:
    if node.kind == "process":
        command = shlex.join(_without_padding(node.argv)) if node.argv else node.exe or node.name
        return command if len(command) <= _MAX_COMMAND_LENGTH else command[:_MAX_COMMAND_LENGTH] + "…"
    return node.path or node.name


def _without_padding(argv: list[str]) -> list[str]:
    """A daemon that rewrites its title leaves empty arguments behind it."""
    return argv[:1] if len(argv) > 2 and not any(argv[1:]) else argv


def _notes(node: NodeView) -> list[str]:
    renamed = [path for path in node.paths or () if path != node.path]
    disguised = node.exe and node.argv and not node.argv[0].endswith(node.name)
    notes = [
        node.pid is not None and f"pid {node.pid}",
        disguised and node.exe,
        node.user or (node.uid is not None and f"uid {node.uid}"),
        node.dns != node.name and node.dns,
        node.request and node.request[:_MAX_COMMAND_LENGTH] + "…" * (len(node.request) > _MAX_COMMAND_LENGTH),
        node.kind == "socket" and node.account and f"as {node.account}",
        node.forwarded_for and f"claims to be for {', '.join(node.forwarded_for[:3])}",
        node.local and f"{node.protocol} at {endpoint(node.local.ip, node.local.port)}",
        renamed and f"also {', '.join(renamed[:3])}",
        node.period_seconds and f"every {node.period_seconds:g} s",
        node.kind == "group" and f"--group {node.id}",
        node.code not in (None, "known") and f"{node.code} code: {node.code_reason}",
        node.deleted and "deleted",
        node.blind_spot and "peer not monitored",
    ]
    return [note for note in notes if isinstance(note, str) and note]
