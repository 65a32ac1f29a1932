"""`backtrail archive` copies the stream to storage, and `backtrail rebuild` adds that copy to a graph."""

from datetime import date, datetime
from typing import Annotated

import typer

from backtrail_cli.daemon import Brokers, StatusListen, until_stopped
from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import say, warn
from backtrail_graph.stores import open_store

Location = Annotated[str, typer.Argument(envvar="BACKTRAIL_ARCHIVE", metavar="FOLDER|s3://BUCKET/PREFIX")]


def archive(
    location: Location,
    kafka: Brokers,
    every: Annotated[int, typer.Option(min=1, max=240, metavar="SECONDS", help="How often to write an object.")] = 60,
    listen: StatusListen = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Copy all that collectors send to a folder or a bucket, and index it, until stopped."""
    from backtrail_ingest.archive.storage import open_archive_storage
    from backtrail_ingest.kafka.archive import archive
    from backtrail_ingest.kafka.settings import KafkaSettings

    storage = open_archive_storage(location)
    with until_stopped(listen) as (stop, status):
        archive(KafkaSettings(kafka), storage, stop, status, every)


def rebuild(
    location: Location,
    since: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Begin with this UTC day.")] = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Add an archive to the graph. What the graph already has changes nothing."""
    from backtrail_detect.review import review
    from backtrail_ingest.archive.rebuilding import rebuild
    from backtrail_ingest.archive.storage import open_archive_storage

    with open_store(data, neo4j) as store:
        for name, new in rebuild(open_archive_storage(location), store, since.date() if since else date.min, warn):
            say(f"{name}: {new:,} new batches")
        review(store)
