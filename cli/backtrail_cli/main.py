"""The `backtrail` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.commands import (
    accounts,
    alerts,
    archive,
    attest,
    database,
    datasets,
    detections,
    doctor,
    hashes,
    importing,
    incidents,
    ingest,
    keys,
    learn,
    overview,
    prune,
    query,
    report,
    retention,
    rules,
    serve,
    source,
    tokens,
    trace,
    verify,
    watch,
)
from backtrail_cli.help import Sections, command_group
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BacktrailError, BadInputError, NoMatchError

SECTIONS: Sections = {
    "For everyone: getting started": {
        "demo": serve.demo,
        "import": importing.import_files,
        "datasets": datasets.app,
        "serve": serve.serve,
    },
    "For analysts: investigating": {
        "overview": overview.overview,
        "incidents": incidents.incidents,
        "find": query.find,
        "trace": trace.trace,
        "hop": query.hop,
        "path": query.path,
        "ancestry": query.ancestry,
        "session": query.session,
        "source": source.source,
        "timeline": query.timeline,
        "prevalence": query.prevalence,
        "report": report.report,
        "loaded": hashes.loaded,
        "hashes": hashes.app,
        "verify": verify.verify,
        "escalate": rules.escalate,
    },
    "For users of a monitored host": {"watch": watch.watch},
    "For admins: access, sensors and hosts": {
        "accounts": accounts.app,
        "tokens": tokens.app,
        "alerts": alerts.app,
        "detections": detections.app,
        "rules": rules.app,
        "learn": learn.learn,
        "keys": keys.app,
        "attest": attest.app,
    },
    "For operators: running a deployment": {
        "doctor": doctor.doctor,
        "ingest": ingest.ingest,
        "topics": ingest.topics,
        "dead-letters": ingest.dead_letters,
        "pods": ingest.pods,
        "retention": retention.retention,
        "prune": prune.prune,
        "archive": archive.archive,
        "rebuild": archive.rebuild,
        "migrate": database.migrate,
        "backup": database.backup,
        "restore": database.restore,
    },
}

app = command_group("Provenance-graph forensics for Linux: trace causes backward and effects forward.", SECTIONS)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("backtrail", version("backtrail"))
        raise typer.Exit


@app.callback()
def _before_any_command(
    data: Annotated[Path | None, typer.Option(hidden=True)] = None,
    neo4j: Annotated[str | None, typer.Option(hidden=True)] = None,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Passes on `--data` and `--neo4j`, which every command takes and which may also stand before its name."""
    os.environ.update(
        {name: str(value) for name, value in (("BACKTRAIL_DATA", data), ("BACKTRAIL_NEO4J", neo4j)) if value}
    )


def run() -> None:
    try:
        app(prog_name="backtrail")
    except BacktrailError as error:
        say(f"backtrail: {error}")
        sys.exit(1 if isinstance(error, NoMatchError) else 2 if isinstance(error, BadInputError) else 3)
