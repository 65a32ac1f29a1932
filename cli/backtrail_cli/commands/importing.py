"""`backtrail import`."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import warn
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_graph.store import Store
    from backtrail_ingest.logs.report import Report
    from backtrail_ingest.logs.run import ImportJob

_LONG_IMPORT = 2**20  # bytes, from which a second process pays


def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, folders, or - for standard input.")],
    host: Annotated[str | None, typer.Option(metavar="NAME", help="The host's name, in place of the log's.")] = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="Read this format, and no other.")] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to list it as.", show_default="the first FILE")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at the first bad line.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Go on reading one live log, across rotation.")] = False,
    kafka: Annotated[str | None, typer.Option(metavar="BROKERS", help="Send to Kafka, not to the store.")] = None,
    day_first: Annotated[bool, typer.Option("--day-first", help="`ausearch -i` printed dates as DD/MM.")] = False,
    date: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="For a log with no dates.")
    ] = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Add logs and recordings to the graph. Importing one again changes nothing."""
    from backtrail_cli.output.import_report import print_report, progress_of
    from backtrail_ingest.loading import collect_garbage_rarely
    from backtrail_ingest.logs.formats.base import Options
    from backtrail_ingest.logs.run import ImportJob
    from backtrail_ingest.logs.sources import sources_of

    if follow and (len(files) > 1 or str(files[0]) == "-" or (files[0].exists() and not files[0].is_file())):
        raise BadInputError("--follow takes one file, such as /var/log/audit/audit.log")
    if follow and not files[0].exists():
        warn(f"{files[0]} does not exist yet")
    options = Options(host and _printable(host), format, strict, day_first, date.date() if date else None)
    sources = sources_of(files)
    name = _printable(dataset or ("stdin" if str(files[0]) == "-" else str(files[0].absolute())))
    collect_garbage_rarely()
    with progress_of(sources) as progress:
        job = ImportJob(sources, options, progress, _stop_on_signal() if follow else None)
        report = _send(job, kafka) if kafka else _load(job, partial(open_store, data, neo4j), name)
    print_report(report, f"Kafka at {kafka}" if kafka else f"dataset {name}")
    if report.rejected:
        raise typer.Exit(1)


def _printable(text: str) -> str:
    """Escapes the bytes of an argument that are not UTF-8."""
    return decode_escaped(os.fsencode(text))


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _send(job: "ImportJob", brokers: str) -> "Report":
    from backtrail_ingest.kafka.import_producer import ImportProducer
    from backtrail_ingest.kafka.settings import KafkaSettings

    producer = ImportProducer(KafkaSettings(brokers))
    report = job.into_stream(producer.add)
    producer.flush()
    return report


def _load(job: "ImportJob", open_it: "Callable[[], Store]", dataset: str) -> "Report":
    from backtrail_ingest.logs.background import BackgroundLoader

    size = sum(source.size if source.rereadable else _LONG_IMPORT for source in job.sources)
    is_long = size >= _LONG_IMPORT and not job.follow_until
    with BackgroundLoader(open_it, dataset) if is_long else nullcontext() as background, open_it() as store:
        return job.into_store(store, dataset, background)
