"""`backtrail detections` lists, adds, removes and tries detection rules."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.help import command_group
from backtrail_cli.options import DEFAULT_DATA, Data, Json, Neo4j
from backtrail_cli.output.terminal import print_json, print_lines, say
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import escape_controls
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_detect.rules.loading import Loaded
    from backtrail_graph.store import Store

app = command_group("List, add, remove and try detection rules, in Backtrail's form or Sigma's.")

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files of rules, or folders such as SigmaHQ's.")]

_NAMED_FILES = 20


@app.command("list")
def list_rules(as_json: Json = False, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """List the rules in force."""
    from backtrail_query.incidents.rules import rule_list

    with open_store(data, neo4j) as store:
        listed = rule_list(store)
    if as_json:
        print_json(listed)
        return
    for rule in listed.rules:
        by = f", by {rule.author}" if rule.author else ""
        print(escape_controls(f"{rule.name}  {rule.severity}  {' '.join(rule.techniques)}  {rule.title}{by}"))


@app.command("add")
def add(paths: Paths, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Add rules, and run them over what is stored. The status is 2 if one was refused, though the others load."""
    from backtrail_detect.rules import catalog

    loaded = _load(paths)
    if loaded.entries:
        with open_store(data, neo4j) as store:
            catalog.add(store.metadata, loaded.entries.values())
            _run_again(store)
    _finish(loaded, "Added")


@app.command("remove")
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A rule's name, title or Sigma id, or the path added.")],
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Remove a rule, built-in or added, with its detections."""
    from backtrail_detect.rules import catalog

    with open_store(data, neo4j) as store:
        known = name in catalog.entries(store.metadata) or not (name and Path(name).exists())
        removed = catalog.remove(store.metadata, name if known else str(Path(name).absolute()))
        say(f"Removed {removed[0] if len(removed) == 1 else f'{len(removed):,} rules'}")
        _run_again(store)


@app.command("restore")
def restore(
    name: Annotated[str, typer.Argument(metavar="NAME")], data: Data = DEFAULT_DATA, neo4j: Neo4j = None
) -> None:
    """Put a built-in rule that was removed back in force."""
    from backtrail_detect.rules import catalog

    with open_store(data, neo4j) as store:
        catalog.restore(store.metadata, name)
        _run_again(store)


@app.command("try")
def try_them(paths: Paths, as_json: Json = False, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Show what rules would match in what is stored, and change nothing."""
    from backtrail_cli.output.incidents import detection_line
    from backtrail_graph.tracking.reader import Reader
    from backtrail_query.incidents.rules import trial

    loaded = _load(paths)
    with open_store(data, neo4j) as store:
        found = trial(Reader(store), [entry.rule for entry in loaded.entries.values()])
    if as_json:
        print_json(found)
    else:
        print_lines(map(detection_line, found.detections))
    _finish(loaded, f"{sum(it.count for it in found.detections):,} matches of")


@app.command("run")
def run(data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Run the rules over all that is stored, as after an upgrade or an import with --no-detect."""
    with open_store(data, neo4j) as store:
        _run_again(store)


def _run_again(store: "Store") -> None:
    from backtrail_detect.incidents.incident import load_incidents
    from backtrail_detect.incidents.narrative import headline
    from backtrail_detect.review import review

    review(store)
    print(headline(load_incidents(store)))


def _load(paths: list[Path]) -> "Loaded":
    """Reads the rules, and says which are refused and which cannot apply."""
    from backtrail_detect.rules.loading import load_rules

    loaded = load_rules(paths)
    by_reason: defaultdict[str, list[str]] = defaultdict(list)
    for path, reason in loaded.inapplicable:
        by_reason[reason].append(path.name)
    for reason, names in by_reason.items():
        listed = ", ".join(names) if len(names) <= _NAMED_FILES else f"{len(names):,} rules"
        say(f"cannot apply, since {reason}: {listed}")
    for path, error in loaded.refused:
        say(f"refused {path}, {error}")
    if not (loaded.entries or loaded.refused or loaded.inapplicable):
        raise BadInputError(f"there is no rule in {', '.join(map(str, paths))}; rules are in .yml or .yaml files")
    return loaded


def _finish(loaded: "Loaded", done: str) -> None:
    counts = ((len(loaded.inapplicable), "cannot apply"), (len(loaded.refused), "refused"))
    others = "".join(f"; {count:,} {state}" for count, state in counts if count)
    say(f"{done} {len(loaded.entries):,} rule{'s' * (len(loaded.entries) != 1)}{others}")
    if loaded.refused:
        raise typer.Exit(2)
