"""Adds a command that a log quotes and no sensor saw."""

from backtrail_graph.model.text import basename
from backtrail_graph.model.types import Facts
from backtrail_ingest.logs.artifacts.joins.host_graph import Basis, HostGraph
from backtrail_ingest.logs.formats.values import split_command
from backtrail_ingest.stream.events import Object


def add_command(
    graph: HostGraph,
    parent: Object | None,
    command: bytes,
    at: int,
    facts: Facts,
    basis: Basis,
    *,
    last: int | None = None,
    count: int = 1,
) -> Object:
    """Adds a process for a command line, which ran `count` times from `at` to `last`."""
    argv = split_command(command) or [command]
    own = Facts(argv=argv, exe=argv[0] if argv[0].startswith(b"/") else None, comm=basename(argv[0]), started=at)
    process = graph.process(("command", command, facts.user), at, facts.overlaid(own))
    if parent:
        graph.flow("fork", parent, process, at, basis, last=last, count=count)
    return process
