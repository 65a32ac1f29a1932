"""`backtrail watch` prints the live events of a user's own processes."""

import json
import signal
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any, TextIO

import msgspec
import typer

from backtrail_cli import options as o
from backtrail_cli.output.terminal import warn
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import decode_escaped, escape_controls
from backtrail_graph.model.times import format_time
from backtrail_ingest import monitoring

_SIGNALLED = 128


def watch(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    pid: Annotated[int | None, typer.Option(min=1, metavar="N", help="Watch this process and all below it.")] = None,
    under: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="Watch only this file or folder.")] = None,
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="Watch only what these rules match.")] = None,
    events: Annotated[str, typer.Option(metavar="A,B", help="The events, such as exec,open.", show_default="all")] = "",
    fields: Annotated[
        str, typer.Option(metavar="A,B", help="Choose from time, pid, thread, rule, path, detail, size and data.")
    ] = "time,pid,path,detail",
    most_bytes: Annotated[int | None, typer.Option("--bytes", min=1, metavar="N", help="Show the data too.")] = None,
    immediate: Annotated[bool, typer.Option("--immediate", help="Do not buffer events.")] = False,
    refuse: Annotated[bool, typer.Option("--refuse", help="When behind, fail operations and lose none.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="When behind, pause the processes and lose nothing.")] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="standard output", help="Write the events here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each event.")] = False,
    address: Annotated[
        Path,
        typer.Option("--socket", envvar="BACKTRAIL_MONITOR", metavar="PATH", help="The collector's monitor socket."),
    ] = monitoring.SOCKET,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Print what a command, or your own processes, do as it happens. It needs a collector, and no privilege."""
    chosen = [*(_read_rules(rules) if rules else ()), *([{"what": {"file": {"under": under}}}] if under else ())]
    wanted = list(dict.fromkeys(_words(fields) + (["size", "data"] if most_bytes else [])))
    options: dict[str, Any] = {
        "data": most_bytes,
        "immediate": immediate,
        "refuse": refuse,
        "wait": wait,
        "address": address,
    }
    with (
        _writing(output) as out,
        monitoring.watch(command or (), pid=pid, rules=chosen, events=_words(events), fields=wanted, **options) as it,
        suppress(KeyboardInterrupt),
    ):
        if most_bytes and it.data < most_bytes:
            warn(f"this host shows at most {it.data:,} bytes of data")
        if command:  # Ctrl-C reaches the command too, so keep printing until the command has ended.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        for event in it:
            print(_as_json(event) if as_json else _as_line(event), file=out, flush=True)
    status = it.returncode or 0
    raise typer.Exit(_SIGNALLED - status if status < 0 else status)


@contextmanager
def _writing(output: Path | None) -> Iterator[TextIO]:
    try:
        with output.open("w", encoding="utf-8") if output else nullcontext(sys.stdout) as out:
            yield out
    except BrokenPipeError:  # This follows `| head`, and Typer exits quietly on it.
        raise
    except OSError as error:
        raise BadInputError(f"cannot write {output or 'the events'}: {error.strerror}") from error


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _read_rules(file: Path) -> list[dict[str, Any]]:
    import yaml

    from backtrail_cli.commands.rules import read_document

    document = read_document(file)
    if not document.rules:
        raise BadInputError(f"{file} holds no rule")
    listed = yaml.load(document.text, yaml.CBaseLoader)["rules"]
    return listed if isinstance(listed, list) else [listed]


def _as_json(event: monitoring.Event) -> str:
    view: dict[str, Any] = {key: value for key, value in msgspec.structs.asdict(event).items() if value is not None}
    if event.time:
        view["time"] = format_time(event.time)
    for key, raw in ("path", event.path), ("data", event.data):
        if raw is not None:
            view[key] = decode_escaped(raw)
            if view[key].encode() != raw:
                view[f"{key}_base64"] = b64encode(raw).decode()
    return json.dumps(view)


def _as_line(event: monitoring.Event) -> str:
    parts = (
        event.time and format_time(event.time)[11:26],
        "/".join(str(number) for number in (event.pid, event.thread) if number),
        event.rule,
        f"{event.event:8}",
        event.count and f"{event.count:,}",
        event.path and decode_escaped(event.path),
        event.detail,
        event.size is not None and f"{event.size:,} bytes",
        event.data and repr(event.data)[1:],
    )
    return escape_controls("  ".join(part for part in parts if isinstance(part, str) and part).rstrip())
