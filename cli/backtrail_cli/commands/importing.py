"""`backtrail import`."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import shown
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_graph.store import Store
    from backtrail_ingest.loading import Loader
    from backtrail_ingest.logs.formats.base import Options
    from backtrail_ingest.logs.importer import Importer
    from backtrail_ingest.logs.report import Report
    from backtrail_ingest.logs.sources import Source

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
    from backtrail_cli.output.import_report import print_report
    from backtrail_ingest.loading import collect_garbage_rarely
    from backtrail_ingest.logs.formats.base import Options
    from backtrail_ingest.logs.sources import sources_of

    if follow and (len(files) > 1 or not files[0].is_file()):
        raise BadInputError("--follow takes one file that exists, such as /var/log/audit/audit.log")
    options = Options(host and _printable(host), format, strict, day_first, date.date() if date else None)
    sources = sources_of(files)
    collect_garbage_rarely()
    if kafka:
        print_report(_send(sources, options, follow, kafka), f"Kafka at {kafka}")
        return
    name = _printable(dataset or ("stdin" if str(files[0]) == "-" else str(files[0].absolute())))
    report, loader = _load(sources, options, follow, partial(open_store, data, neo4j), name)
    print_report(report, f"dataset {name}", loader)
    if loader.rejected:
        raise typer.Exit(1)


def _printable(text: str) -> str:
    """An argument may hold bytes that are not UTF-8."""
    return shown(os.fsencode(text))


def _send(sources: "list[Source]", options: "Options", follow: bool, brokers: str) -> "Report":
    from backtrail_ingest.kafka.import_producer import ImportProducer
    from backtrail_ingest.kafka.settings import KafkaSettings
    from backtrail_ingest.logs.importer import Importer

    producer = ImportProducer(KafkaSettings(brokers))
    report = _run(Importer(options, producer.add), sources, follow, lambda: None)
    producer.flush()
    return report


def _load(
    sources: "list[Source]", options: "Options", follow: bool, open_it: "Callable[[], Store]", dataset: str
) -> "tuple[Report, Loader]":
    from backtrail_ingest.loading import Loader
    from backtrail_ingest.logs.background import BackgroundLoader
    from backtrail_ingest.logs.importer import Importer

    with ExitStack() as stack:
        is_long = sum(source.size if source.rereadable else _LONG_IMPORT for source in sources) >= _LONG_IMPORT
        background = stack.enter_context(BackgroundLoader(open_it, dataset)) if is_long and not follow else None
        store = stack.enter_context(open_it())
        loader = Loader(store, dataset)
        importer = Importer(options, loader.add, store, background.add if background else None)
        report = _run(importer, sources, follow, loader.flush)
        if background:
            background.flush()
        loader.flush()
    return report, loader


def _run(importer: "Importer", sources: "list[Source]", follow: bool, flush: Callable[[], None]) -> "Report":
    from backtrail_cli.output.import_report import progress_of
    from backtrail_ingest.logs.follow import follow_log

    if follow and sources[0].path:
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        follow_log(sources[0].path, importer, flush, stop)
    else:
        with progress_of(sources) as progress:
            importer.read(sources, progress)
    return importer.close()
