"""`backtrail retention` removes old live data from the graph."""

import re
import time
from typing import Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import say, warn
from backtrail_detect.storage import expire_series
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND
from backtrail_graph.retention import SHORTEST, expire, horizon_for_size
from backtrail_graph.store import Store
from backtrail_graph.stores import open_store

_HOURS = {"h": 1, "d": 24, "w": 168}
_KEEP_RESTORED = "7d"


def parse_age(text: str) -> int:
    """Parses an age such as `30d` into nanoseconds."""
    if not (parts := re.fullmatch(r"([1-9]\d{0,5}) ?([hdw])", text.strip().lower())):
        raise BadInputError(f"{text!r} is not an age; write hours, days or weeks, like 12h, 30d or 8w")
    return int(parts[1]) * _HOURS[parts[2]] * 3_600 * SECOND


def retention(
    keep: Annotated[
        str | None, typer.Option(envvar="BACKTRAIL_KEEP", metavar="AGE", help="Remove what is older, such as 30d.")
    ] = None,
    max_edges: Annotated[
        int | None,
        typer.Option(
            envvar="BACKTRAIL_MAX_EDGES", min=1, metavar="N", help="Remove the oldest flows beyond this many."
        ),
    ] = None,
    keep_restored: Annotated[
        str,
        typer.Option(
            envvar="BACKTRAIL_KEEP_RESTORED", metavar="AGE", help="How long to keep what was restored from the archive."
        ),
    ] = _KEEP_RESTORED,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Remove old live data from the graph. Ingest can go on meanwhile; imports and cases are never touched."""
    if not keep and not max_edges:
        raise BadInputError("say what to keep, with --keep or --max-edges")
    now = time.time_ns()
    horizon = max(now - parse_age(keep), 0) if keep else 0
    restored_before = max(now - parse_age(keep_restored), 0)
    with open_store(data, neo4j) as store:
        if max_edges:
            horizon = max(horizon, horizon_for_size(store.pruner(), max_edges))
        if horizon > now - SHORTEST:
            warn("the last hour alone holds more than --max-edges, and is kept")
            horizon = now - SHORTEST
        remove_older(store, horizon, restored_before)


def remove_older(store: Store, horizon: int, restored_before: int | None = None) -> None:
    from backtrail_ingest.archive.restoring import expire_restored
    from backtrail_ingest.logs.evidence.sent_text import expire_texts
    from backtrail_ingest.logs.sent_services import expire_sent_services

    if restored_before is None:
        restored_before = time.time_ns() - parse_age(_KEEP_RESTORED)
    for dataset in expire_restored(store, restored_before):
        say(f"removed what was {dataset}")
    expire_texts(store.metadata, horizon)
    expire_sent_services(store)
    removed = expire(store.pruner(), store.runs(), horizon)
    store.metadata.expire(horizon)
    expire_series(store, horizon)
    counts = f"{removed.flows:,} flows, {removed.processes:,} processes and {removed.objects:,} other nodes"
    say(f"removed {counts}" + (f" from before {format_time(horizon)}" if horizon else ""))
