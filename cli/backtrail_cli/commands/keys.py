"""`backtrail keys` lists and enrols the keys with which hosts seal their frames."""

import re
import time
from typing import Annotated

import typer

from backtrail_cli import options as o
from backtrail_cli.help import command_group
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError
from backtrail_graph.hosts import hosts_named, load_hosts
from backtrail_graph.model.text import escape_controls
from backtrail_graph.store import Store
from backtrail_graph.stores import open_store

app = command_group("List and enrol the keys with which hosts seal their frames.")


@app.command("list")
def list_keys(data: o.Data = o.DEFAULT_DATA, neo4j: o.Neo4j = None) -> None:
    """Print each enrolled key, with its host's id and name."""
    from backtrail_ingest.integrity.enrolment import enrolments

    with open_store(data, neo4j) as store:
        hosts = load_hosts(store)
        for host, enrolment in sorted(enrolments(store.metadata).items()):
            print(enrolment.key, host, escape_controls(hosts[host].name) if host in hosts else "(not seen yet)")


@app.command("enrol")
def enrol_key(
    host: Annotated[str, typer.Argument(metavar="HOST", help="Its name, or the id in its host-id file.")],
    key: Annotated[str, typer.Argument(metavar="HEX|FILE", help="The key in its seal-key file.")],
    replace: Annotated[bool, typer.Option("--replace", help="Accept this key in place of the one enrolled.")] = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """Enrol a key before the host's first batch does, or replace one that was lost or stolen."""
    from backtrail_ingest.integrity import enrolment

    wanted = enrolment.Enrolment(enrolment.parse_key(key), time.time_ns())
    with open_store(data, neo4j) as store:
        held = enrolment.enrol(store.metadata, one_host(store, host), wanted, replace=replace)
    if held.key != wanted.key:
        raise BadInputError(f"{host} has enrolled {held.key}; add --replace to accept the new key instead")
    say(f"{host} is enrolled with {held.key}")


def one_host(store: Store, name: str) -> str:
    """Returns the id of the one host with this name. An id is accepted even if that host has sent nothing yet."""
    if re.fullmatch("[0-9a-fA-F]{32}", name):
        return name.lower()
    found = hosts_named(store, name)
    if len(found) > 1:
        raise BadInputError(f"{len(found)} hosts are called {name!r}; give one of the ids {', '.join(found)}")
    return found[0]
