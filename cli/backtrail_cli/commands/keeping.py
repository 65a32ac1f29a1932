"""What is kept, and how it comes back: `retention`, `archive`, `rebuild`, `backup` and `restore`."""

import re
import time
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.daemon import Brokers, StatusListen, working
from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import say, warn
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND
from backtrail_graph.retention import SHORTEST, expire, horizon_for_size
from backtrail_graph.stores import open_store

_HOURS = {"h": 1, "d": 24, "w": 168}

Location = Annotated[str, typer.Argument(envvar="BACKTRAIL_ARCHIVE", metavar="FOLDER|s3://BUCKET/PREFIX")]
File = Annotated[Path, typer.Argument(metavar="FILE")]


def _age(text: str) -> int:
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
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Remove old live data from the graph. Ingest can go on meanwhile; imports and cases are never touched."""
    if not keep and not max_edges:
        raise BadInputError("say what to keep, with --keep or --max-edges")
    now = time.time_ns()
    horizon = max(now - _age(keep), 0) if keep else 0
    with open_store(data, neo4j) as store:
        pruner = store.pruner()
        if max_edges:
            horizon = max(horizon, horizon_for_size(pruner, max_edges))
        if horizon > now - SHORTEST:
            warn("the last hour alone holds more than --max-edges, and is kept")
            horizon = now - SHORTEST
        removed = expire(pruner, store.runs(), horizon)
        store.ledger.expire(horizon)
    counts = f"{removed.flows:,} flows, {removed.processes:,} processes and {removed.objects:,} other nodes"
    say(f"removed {counts}" + (f" from before {format_time(horizon)}" if horizon else ""))


def archive(
    location: Location,
    kafka: Brokers,
    every: Annotated[int, typer.Option(min=1, max=240, metavar="SECONDS", help="How often to write an object.")] = 60,
    listen: StatusListen = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Copy all that collectors send to a folder or a bucket, until stopped."""
    from backtrail_ingest.kafka.archive import archive
    from backtrail_ingest.kafka.archive_storage import open_archive_storage
    from backtrail_ingest.kafka.settings import KafkaSettings

    shelf = open_archive_storage(location)
    with working(listen) as (stop, status):
        archive(KafkaSettings(kafka), shelf, stop, status, every)


def rebuild(
    location: Location,
    since: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Begin with this UTC day.")] = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Add an archive to the graph. What the graph already has changes nothing."""
    from backtrail_ingest.kafka.archive import rebuild
    from backtrail_ingest.kafka.archive_storage import open_archive_storage

    with open_store(data, neo4j) as store:
        for name, new in rebuild(open_archive_storage(location), store, since.date() if since else date.min, warn):
            say(f"{name}: {new:,} new batches")


def backup(file: File, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Write cases, alerts, accounts and the audit trail to a new file, while the server runs."""
    from backtrail_api.settings import Settings
    from backtrail_cli.backups import back_up

    rows = back_up(Settings(data=data), file)
    say(f"{file} holds {rows['cases']:,} cases, {rows['alerts']:,} alerts and {rows['accounts']:,} accounts")


def restore(file: File, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """Fill a database that has no cases or alerts from a backup."""
    from backtrail_api.settings import Settings
    from backtrail_cli.backups import restore

    rows = restore(Settings(data=data), file)
    say(f"restored {rows['cases']:,} cases, {rows['alerts']:,} alerts and {rows['accounts']:,} accounts")
