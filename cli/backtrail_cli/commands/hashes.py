"""`backtrail hashes` manages hash sets, and `backtrail loaded` lists the code that a process loaded."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from backtrail_cli import options as o
from backtrail_cli.help import command_group
from backtrail_cli.output.terminal import say
from backtrail_graph.model.text import escape_controls
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_query.loaded_code import LoadedList

app = command_group("Manage known-good sets and known-bad lists of hashes.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command("add")
def add(
    name: Name,
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Lists of hashes, folders, archives or .deb packages.")
    ],
    bad: Annotated[bool, typer.Option("--bad", help="Raise an alert for each match, past or future.")] = False,
    root: Annotated[bool, typer.Option("--root", help="Each folder is an image's root, and stands for /.")] = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Add hashes to a set, which is made if it is new."""
    from backtrail_ingest.integrity.hash_sets import add_hashes
    from backtrail_ingest.integrity.hash_sources import read_hashes

    hashed = [file for source in sources for file in read_hashes(source, root=root, bad=bad)]
    with open_store(data, neo4j) as store:
        findings = add_hashes(store.metadata, name, hashed, bad=bad)
    say(f"added {len({file.sha256 for file in hashed}):,} hashes to {name}")
    for finding in findings:
        print(escape_controls(f"id:{finding.node}  {finding.message}"))


@app.command("list")
def list_sets(data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Print each set with its size."""
    from backtrail_ingest.integrity.hash_sets import hash_sets

    with open_store(data, neo4j) as store:
        for it in hash_sets(store.metadata):
            print(f"{'bad ' if it.bad else 'good'}  {it.hashes:9,}  {it.name}")


@app.command("export")
def export(
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    rules: Annotated[bool, typer.Option("--rules", help="Print a rule document that holds the hashes.")] = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Print known-good sets as the list that a collector's unknown_code rule reads."""
    from backtrail_ingest.integrity.hash_sets import good_hashes
    from backtrail_ingest.rules.known_code import as_rules

    with open_store(data, neo4j) as store:
        known = {sha256: name for name in names for sha256 in good_hashes(store.metadata, name)}
    print(as_rules(known) if rules else "".join(f"{it}  {known[it]}\n" for it in sorted(known)), end="")


@app.command("remove")
def remove(name: Name, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Remove a set. The alerts that it raised stay."""
    from backtrail_ingest.integrity.hash_sets import remove_set

    with open_store(data, neo4j) as store:
        remove_set(store.metadata, name)


def loaded(
    selector: o.Select,
    at: o.At = None,
    host: o.HostName = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List the code that a process loaded, each file with the hash that it had then."""
    from backtrail_cli.context import asking, show
    from backtrail_query.loaded_code import loaded_by

    with asking(data, neo4j, selector, at, host) as (reader, subject):
        show(loaded_by(reader, subject.node(reader)), as_json, _loaded_lines)


def _loaded_lines(found: "LoadedList") -> Iterator[Text]:
    for it in found.loaded:
        yield Text(
            escape_controls(f"{it.sha256 or 'not hashed':64}  {it.code or '':7}  {it.file.path or it.file.name}")
        )
