"""`backtrail rules` and `backtrail escalate`. Like `accounts`, they work on the database itself."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli import options as o
from backtrail_cli.database_context import open_as_operator, operator, print_rows, record_change
from backtrail_cli.help import command_group
from backtrail_cli.output.terminal import print_json, say, warn
from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_api.control.schemas import GroupView, PublicationView
    from backtrail_ingest.rules.language import Document

app = command_group("Check, try and publish collectors' rules.")

Group = Annotated[str, typer.Argument(metavar="GROUP", help="One of the collectors' control.groups, or `all`.")]
File = Annotated[Path, typer.Argument(metavar="FILE", help="A rule document, or - for standard input.")]


@app.command()
def check(file: File, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Print the version that a rule document would be published as, or its first fault."""
    print(read_document(file).version)


@app.command("try")
def try_on(
    file: File,
    recordings: Annotated[list[Path], typer.Argument(metavar="RECORDING...")],
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="List this many matches of each rule.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Say what rules would have denied, reported and hidden in recordings. Nothing is imported."""
    from backtrail_cli.context import show
    from backtrail_cli.output.dry_run import trial_lines, trial_view

    show(trial_view(read_document(file), recordings, limit), as_json, trial_lines)


@app.command()
def publish(group: Group, file: File, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Replace the rules of a group's hosts."""
    from backtrail_api.control import rule_sets

    document = read_document(file)
    with open_as_operator(data) as database:
        _warn_if_unsent(rule_sets.publish(database, group, document, operator()))
        record_change(database, "publish_rules", f"{document.version}, to {group}")


@app.command()
def withdraw(group: Group, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Send a group's hosts back to the rules of their own files."""
    from backtrail_api.control import rule_sets

    with open_as_operator(data) as database:
        _warn_if_unsent(rule_sets.withdraw(database, group, operator()))
        record_change(database, "withdraw_rules", group)


@app.command("list")
def list_groups(as_json: o.Json = False, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """List the groups, each with its version and how many of its hosts run that."""
    from backtrail_api.control import rule_sets

    with open_as_operator(data) as database, open_store(data, neo4j) as store:
        found = rule_sets.groups(database, store)
    if as_json:
        print_json(found)
    else:
        print_rows(map(_group_row, found.groups))


@app.command()
def show(group: Group, data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Print the document that is published to a group."""
    from backtrail_api.control import rule_sets

    with open_as_operator(data) as database:
        newest = rule_sets.history(database, group, None, 1).publications
    if not (newest and newest[0].text):
        raise NoMatchError(f"no rules are published to {group!r}")
    print(newest[0].text, end="")


@app.command()
def profile(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Print a profile, which is a rule document to start from; or list them."""
    from backtrail_ingest.rules.profiles import profiles

    known = profiles()
    if name is None:
        print_rows((it.name, it.title) for it in known.values())
    elif name.lower() in known:
        print(known[name.lower()].text, end="")
    else:
        raise NoMatchError(f"there is no profile called {name!r}; there are {', '.join(known)}")


@app.command()
def key(
    new: Annotated[bool, typer.Option("--new", help="Make a pair, and print both settings.")] = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Print the public half of BACKTRAIL_CONTROL_KEY, which collectors take as control.key."""
    import secrets

    from backtrail_api.settings import Settings
    from backtrail_ingest.kafka.control import public_key, signing_key

    if new:
        secret = secrets.token_hex(32)
        print(f"BACKTRAIL_CONTROL_KEY={secret}\nBACKTRAIL_COLLECTOR_CONTROL_KEY={public_key(signing_key(secret))}")
        say("The first is the server's secret: whoever holds it sets the rules of every host.")
    elif given := Settings(data=data).control_key:
        print(public_key(signing_key(given.get_secret_value())))
    else:
        raise BadInputError("BACKTRAIL_CONTROL_KEY is not set; --new makes one")


def escalate(
    selector: o.Select,
    seconds: Annotated[int, typer.Option(min=1, max=86_400, metavar="N", help="How long to record in full.")] = 300,
    host: o.HostName = None,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Record a running process and its descendants in full for a time."""
    from backtrail_api.control import escalations
    from backtrail_cli.context import asking

    with open_as_operator(data) as database, asking(data, neo4j, selector, host=host) as (reader, subject):
        escalation = escalations.escalate(database.settings, reader, subject.node(reader), seconds)
        record_change(database, "escalate", escalations.describe(escalation))


def read_document(file: Path) -> "Document":
    from backtrail_ingest.rules.parsing import MAX_DOCUMENT_BYTES, parse_rules
    from backtrail_ingest.rules.yaml_tree import RuleError

    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            return parse_rules(stream.read(MAX_DOCUMENT_BYTES + 1))
    except OSError as error:
        raise BadInputError(f"cannot read {file}: {error.strerror}") from error
    except RuleError as error:
        raise BadInputError(f"{file}:{error.line}: {error.problem}") from None
    except BadInputError as error:
        raise BadInputError(f"{file}: {error}") from None


def _group_row(group: "GroupView") -> tuple[str, ...]:
    version = (group.rules and group.rules.version) or "none"
    waiting = "waiting for Kafka" if group.rules and not group.rules.sent else ""
    return group.name, version, f"{group.in_force} of {group.hosts} hosts", waiting


def _warn_if_unsent(publication: "PublicationView") -> None:
    if not publication.sent:
        warn("it is stored, but Kafka did not take it; `backtrail serve` keeps trying")
