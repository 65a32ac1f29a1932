"""`backtrail import`."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime, tzinfo
from functools import partial
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtrail_cli.options import DEFAULT_DATA, Data, Neo4j
from backtrail_cli.output.terminal import say, warn
from backtrail_graph.errors import BadInputError
from backtrail_graph.model.five_tuple import canonical_ip
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.stores import open_store

if TYPE_CHECKING:
    from backtrail_graph.store import Store
    from backtrail_ingest.kafka.import_producer import ImportProducer
    from backtrail_ingest.logs.artifacts.records import SensorAlert
    from backtrail_ingest.logs.formats.base import Options
    from backtrail_ingest.logs.report import Report
    from backtrail_ingest.logs.run import ImportJob
    from backtrail_ingest.logs.tally import Spans

_LONG_IMPORT = 2**18  # bytes, perhaps compressed, from which a second process pays


def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files, folders, archives, or - for standard input.")
    ],
    host: Annotated[str | None, typer.Option(metavar="NAME", help="The host's name, in place of the log's.")] = None,
    address: Annotated[
        list[str] | None, typer.Option(metavar="IP", help="An address of the host, to join its connections.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of times that have none, such as Europe/Berlin.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None, typer.Option(metavar="IP|NET", help="A proxy whose forwarded-for addresses are believed.")
    ] = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="Read this format, and no other.")] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to list it as.", show_default="the first FILE")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at the first bad line.")] = False,
    no_detect: Annotated[bool, typer.Option("--no-detect", help="Run no detections.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Go on reading one live log or recording.")] = False,
    keep: Annotated[
        str | None, typer.Option(metavar="AGE", help="While following a recording, remove older live data, as in 30d.")
    ] = None,
    kafka: Annotated[str | None, typer.Option(metavar="BROKERS", help="Send to Kafka, not to the store.")] = None,
    day_first: Annotated[bool, typer.Option("--day-first", help="`ausearch -i` printed dates as DD/MM.")] = False,
    date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The first day of a log with no dates or years."),
    ] = None,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """Add logs, bundles of them and recordings to the graph. Importing one again changes nothing."""
    from backtrail_ingest.loading import collect_garbage_rarely

    collect_garbage_rarely()
    from backtrail_cli.output.import_report import print_report
    from backtrail_ingest.logs.formats.base import Options
    from backtrail_ingest.logs.run import check_options
    from backtrail_ingest.stream.segments import is_recording

    options = Options(
        host and _printable(host),
        format,
        strict,
        day_first,
        date.date() if date else None,
        addresses=_checked("--address", address, canonical_ip),
        proxies=_checked("--trusted-proxy", trusted_proxy, lambda text: str(ip_network(text, strict=False))),
        timezone=timezone,
    )
    check_options(options)
    name = _printable(dataset or ("stdin" if str(files[0]) == "-" else str(files[0].absolute())))
    opener = partial(open_store, data, neo4j)
    if follow and len(files) == 1 and is_recording(files[0]):
        if host or dataset or kafka:
            raise BadInputError(
                "a followed recording is live data of its own host; leave out --host, --dataset and --kafka"
            )
        _follow_recording(files[0], keep, opener, detect=not no_detect)
        return
    if keep:
        raise BadInputError("--keep goes only with --follow and a recording")
    if follow:
        report = _follow(files, options, kafka, opener, name, detect=not no_detect)
    else:
        report = _import(files, options, kafka, opener, name, data, detect=not no_detect)
    gc.freeze()  # or the interpreter takes the replay's state apart before it exits
    print_report(report, f"Kafka at {kafka}" if kafka else f"dataset {name}")
    if not kafka:
        _print_overview(opener, report, with_incidents=not no_detect)
    if report.rejected:
        raise typer.Exit(1)


def _printable(text: str) -> str:
    """Escapes the bytes of an argument that are not UTF-8."""
    return decode_escaped(os.fsencode(text))


def _checked(option: str, values: list[str] | None, parse: Callable[[str], str]) -> tuple[str, ...]:
    try:
        return tuple(parse(part.strip()) for value in values or () for part in value.split(","))
    except ValueError as error:
        raise BadInputError(f"{option}: {error}") from error


def _import(
    files: list[Path],
    options: "Options",
    kafka: str | None,
    opener: "Callable[[], Store]",
    name: str,
    data: Path,
    *,
    detect: bool,
) -> "Report":
    from backtrail_cli.output.import_report import shown_progress
    from backtrail_ingest.logs.run import ImportJob
    from backtrail_ingest.logs.sources import sources_of

    with shown_progress() as progress:
        job = ImportJob(sources_of(files), options, progress)
        if kafka:
            producer = _producer(kafka)
            report = job.into_stream(producer.add)
            producer.flush()
            return report
        job.take_alerts = partial(_store_alerts, data)
        return _load(job, opener, name, detect=detect)


def _store_alerts(data: Path, alerts: "Iterator[SensorAlert]", zone: tzinfo | None, report: "Report") -> None:
    from backtrail_api.alerts.imported import store_imported
    from backtrail_cli.database_context import open_as_operator

    with open_as_operator(data) as database:
        store_imported(database, alerts, zone, report)


def _load(job: "ImportJob", opener: "Callable[[], Store]", dataset: str, *, detect: bool) -> "Report":
    from backtrail_ingest.loading import collect_garbage_again
    from backtrail_ingest.logs.background import BackgroundLoader

    def review(store: "Store", spans: "Spans") -> None:
        from backtrail_detect.review import review_spans

        writing.close()  # which frees the second process's memory
        collect_garbage_again()
        review_spans(store, spans)

    job.detect = review if detect else None
    size = sum(source.size if source.path and source.path.is_file() else _LONG_IMPORT for source in job.sources)
    with ExitStack() as writing:
        background = writing.enter_context(BackgroundLoader(opener)) if size >= _LONG_IMPORT else None
        with opener() as store:
            return job.into_store(store, dataset, background)


def _follow(
    files: list[Path], options: "Options", kafka: str | None, opener: "Callable[[], Store]", name: str, *, detect: bool
) -> "Report":
    from backtrail_detect.live import LiveDetector
    from backtrail_detect.review import review_spans
    from backtrail_ingest.loading import Loader
    from backtrail_ingest.logs.follow import Follower
    from backtrail_ingest.logs.followed_services import ServiceImports

    path, stop = files[0], _stop_on_signal()
    if len(files) > 1 or str(path) == "-" or (path.exists() and not path.is_file()):
        raise BadInputError("--follow takes one file, such as /var/log/audit/audit.log")
    if not path.exists():
        warn(f"{path} does not exist yet")
    if kafka:
        producer = _producer(kafka)
        report = Follower(options, producer.add, lambda: None).follow(path, stop)
        producer.flush()
        return report
    with opener() as store:
        loader = Loader(store, name, LiveDetector(store) if detect else None)
        services = ServiceImports(store, name, options, review_spans if detect else None)
        return Follower(options, loader.add, loader.flush, store, services).follow(path, stop)


def _follow_recording(path: Path, keep: str | None, opener: "Callable[[], Store]", *, detect: bool) -> None:
    from backtrail_cli.commands.retention import parse_age
    from backtrail_cli.live_recording import follow_recording
    from backtrail_detect.live import LiveDetector

    age, stop = parse_age(keep) if keep else None, _stop_on_signal()
    with opener() as store:
        follow_recording(path, store, LiveDetector(store) if detect else None, age, stop)


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _producer(brokers: str) -> "ImportProducer":
    from backtrail_ingest.kafka.import_producer import ImportProducer
    from backtrail_ingest.kafka.settings import KafkaSettings

    return ImportProducer(KafkaSettings(brokers))


def _print_overview(opener: "Callable[[], Store]", report: "Report", *, with_incidents: bool) -> None:
    from backtrail_cli.output.overview import lead_lines
    from backtrail_graph.tracking.reader import Reader
    from backtrail_query.overview.leads import leads

    with opener() as store:
        if report.hosts:
            for line in lead_lines(leads(Reader(store), report.hosts, report.first, report.last)):
                say(line.plain)
        if with_incidents:
            from backtrail_detect.incidents.incident import load_incidents
            from backtrail_detect.incidents.narrative import headline

            say(headline(load_incidents(store)))
