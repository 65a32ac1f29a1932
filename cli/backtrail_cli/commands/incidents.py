"""`backtrail incidents`."""

import getpass
import os
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from backtrail_cli import options as o
from backtrail_cli.output.terminal import say
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.stores import open_existing_store

if TYPE_CHECKING:
    from backtrail_graph.store import Store

_SECONDS = 60
_LONGEST_LINE = 300

Verdict = Literal["benign", "malicious"]


def incidents(
    incident_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Tell this incident's story.")] = None,
    host: Annotated[str | None, typer.Option(metavar="NAME", help="List those that involve this host.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="List none that ended before this.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="List none that began after this.")] = None,
    closed: Annotated[bool, typer.Option("--closed", help="List the closed ones instead.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="List at most this many.")] = 100,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Give ID this owner, or none if empty.")] = None,
    close: Annotated[str | None, typer.Option(metavar="REASON", help="Close ID for this reason.")] = None,
    verdict: Annotated[Verdict | None, typer.Option(help="What closing it found.")] = None,
    suppress: Annotated[bool, typer.Option("--suppress", help="Closed as benign, its like counts no more.")] = False,
    reopen: Annotated[bool, typer.Option("--reopen", help="Reopen ID, and lift its suppressions.")] = False,
    suppressions: Annotated[bool, typer.Option("--suppressions", help="List the suppressions instead.")] = False,
    lift: Annotated[str | None, typer.Option(metavar="SUPPRESSION", help="Lift the one with this id.")] = None,
    as_json: o.Json = False,
    data: o.Data = o.DEFAULT_DATA,
    neo4j: o.Neo4j = None,
) -> None:
    """List the incidents that the detection rules found, the best first, or show, own or close one."""
    from backtrail_cli.context import show
    from backtrail_cli.output.incidents import detail_lines, list_lines, suppression_lines
    from backtrail_detect.incidents.triage import lift_suppression
    from backtrail_graph.tracking.reader import Deadline, Reader
    from backtrail_query.incidents.schemas import IncidentQuery
    from backtrail_query.incidents.service import incident_list, incident_view, suppression_list

    if not incident_id and (owner is not None or close is not None or reopen):
        raise BadInputError("--owner, --close and --reopen need an incident's ID")
    if (close is None and (verdict or suppress)) or (close is not None and reopen):
        raise BadInputError("--verdict and --suppress go with --close, and --reopen does not")
    with open_existing_store(data, neo4j) as store:
        reader = Reader(store, Deadline(_SECONDS))
        if lift is not None:
            lift_suppression(store.metadata, _line("--lift", lift))
        if suppressions or lift is not None:
            show(suppression_list(store), as_json, suppression_lines)
            return
        if incident_id:
            incident_id = incident_id.removeprefix("incident:")
            _triage(store, incident_id, owner, close, verdict, suppress=suppress, reopen=reopen)
            show(incident_view(reader, incident_id), as_json, detail_lines)
            return
        query = IncidentQuery(host=host, since=since, until=until, status=["closed"] if closed else [], limit=limit)
        listed = incident_list(reader, query)
    show(listed, as_json, list_lines)
    if not (listed.incidents or as_json):
        say("No incidents")


def _triage(
    store: "Store",
    incident_id: str,
    owner: str | None,
    reason: str | None,
    verdict: Verdict | None,
    *,
    suppress: bool,
    reopen: bool,
) -> None:
    from backtrail_detect.incidents import lifecycle
    from backtrail_detect.incidents.incident import find_incident

    incident, name = find_incident(store, incident_id), _line("--owner", owner or "")
    if reason is not None:
        analyst = getpass.getuser() if suppress else None
        lifecycle.close(store.metadata, incident, _line("--close", reason), verdict, analyst)
    if reopen:
        lifecycle.set_open(store.metadata, incident, "new")
    if owner is not None:
        lifecycle.assign(store.metadata, incident, name or None)


def _line(option: str, text: str) -> str:
    """Returns an argument as text that can be stored, with the bytes that are not UTF-8 escaped."""
    if len(text) > _LONGEST_LINE:
        raise BadInputError(f"{option} takes at most {_LONGEST_LINE} characters")
    return decode_escaped(os.fsencode(text)).strip()
