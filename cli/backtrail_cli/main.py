"""The `backtrail` command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.commands import (
    access,
    alerts,
    attest,
    datasets,
    demo,
    doctor,
    find,
    hashes,
    importing,
    ingest,
    keeping,
    learn,
    query,
    rules,
    seals,
    serve,
    trace,
    watch,
)
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BacktrailError, BadInputError, NoMatchError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("demo")(demo.demo)
app.command("import")(importing.import_files)
app.add_typer(datasets.app, name="datasets")
app.command("ingest")(ingest.ingest)
app.command("find")(find.find)
app.command("trace")(trace.trace)
app.command("hop")(query.hop)
app.command("path")(query.path)
app.command("ancestry")(query.ancestry)
app.command("session")(query.session)
app.command("timeline")(query.timeline)
app.command("prevalence")(query.prevalence)
app.command("loaded")(hashes.loaded)
app.command("verify")(seals.verify)
app.add_typer(seals.keys, name="keys")
app.add_typer(hashes.app, name="hashes")
app.add_typer(attest.app, name="attest")
app.add_typer(rules.app, name="rules")
app.command("escalate")(rules.escalate)
app.command("learn")(learn.learn)
app.command("watch")(watch.watch)
app.command("serve")(serve.serve)
app.add_typer(alerts.alerts, name="alerts")
app.add_typer(access.accounts, name="accounts")
app.add_typer(access.tokens, name="tokens")
app.command("migrate")(access.migrate)
app.command("doctor")(doctor.doctor)
app.command("topics")(ingest.topics)
app.command("dead-letters")(ingest.dead_letters)
app.command("pods")(ingest.pods)
app.command("retention")(keeping.retention)
app.command("archive")(keeping.archive)
app.command("rebuild")(keeping.rebuild)
app.command("backup")(keeping.backup)
app.command("restore")(keeping.restore)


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
    """Provenance-graph forensics for Linux: trace causes backward and effects forward."""
    # Every command takes these two, so they may also stand before its name.
    os.environ.update(
        {name: str(value) for name, value in (("BACKTRAIL_DATA", data), ("BACKTRAIL_NEO4J", neo4j)) if value}
    )


def run() -> None:
    try:
        app(prog_name="backtrail")
    except BacktrailError as error:
        say(f"backtrail: {error}")
        sys.exit(1 if isinstance(error, NoMatchError) else 2 if isinstance(error, BadInputError) else 3)
