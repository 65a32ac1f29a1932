"""The checks that `backtrail doctor` runs. Each warning and failure says what to do about it."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from enum import StrEnum
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from backtrail_api.database import REVISION, Database
from backtrail_api.settings import Settings
from backtrail_graph.errors import BacktrailError
from backtrail_graph.hosts import Host
from backtrail_graph.model.imports import unfinished_imports
from backtrail_graph.model.types import SECOND
from backtrail_graph.stores import open_store
from backtrail_ingest.archive import layout
from backtrail_ingest.archive.storage import open_archive_storage
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.kafka.liveness import heard_at, live_hosts
from backtrail_ingest.kafka.poll import offset_range
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import CONNECT_SECONDS, EVENTS, administering, busy_workers, missing_topics

_MIN_FREE_BYTES = 2**30
_MAX_SILENCE = 60 * SECOND
_MAX_CLOCK_SKEW = 2 * SECOND
_INDEXED_WITHIN = 2 * 3_600 * SECOND
_MAX_LAG_FRAMES = 10_000


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"


Results = Iterator[tuple[Verdict, str]]


def examine(
    data: Path, neo4j: str | None, kafka: str | None, archive: str | None
) -> Iterator[tuple[str, tuple[Verdict, str]]]:
    checks = {"settings": _settings(data), "graph": _graph(data, neo4j), "database": _database(data)}
    if kafka:
        checks["kafka"] = _kafka(kafka)
    if archive:
        checks["archive"] = _archive(archive)
    for subject, results in checks.items():
        try:
            for result in results:
                yield subject, result
        except BacktrailError as error:
            yield subject, (Verdict.FAILED, str(error))


def _settings(data: Path) -> Results:
    settings = Settings(data=data)
    yield Verdict.OK, "the server's settings are valid"
    if settings.public_url and not settings.behind_tls:
        yield Verdict.WARNING, "BACKTRAIL_PUBLIC_URL is not https, so tokens travel in the clear; put TLS in front"
    if settings.database and not settings.token:
        yield Verdict.WARNING, "set BACKTRAIL_TOKEN, so that all replicas have the same admin token"


def _graph(data: Path, neo4j: str | None) -> Results:
    with open_store(data, neo4j) as store:
        hosts, unfinished = live_hosts(store), unfinished_imports(store.metadata)
    yield Verdict.OK, f"{'Neo4j' if neo4j else f'SQLite in {data}'} answers, with {len(hosts):,} live hosts"
    yield from ((Verdict.WARNING, sentence) for sentence in unfinished)
    if not neo4j and (free := shutil.disk_usage(data).free) < _MIN_FREE_BYTES:
        yield Verdict.WARNING, f"only {free // 2**20} MiB are free; make room, or run `backtrail retention`"
    if silent := [host for host in hosts if time.time_ns() - heard_at(host) > _MAX_SILENCE]:
        yield Verdict.WARNING, f"nothing has come for a minute from {_host_names(silent)}; read their collectors' logs"
    if ahead := [host for host in hosts if host.to_utc(host.last) - heard_at(host) > _MAX_CLOCK_SKEW]:
        yield (
            Verdict.WARNING,
            f"the clock is ahead of ingest's on {_host_names(ahead)}; check NTP, or joins may be missed",
        )


def _host_names(hosts: list[Host]) -> str:
    names = sorted(host.name for host in hosts)
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


def _database(data: Path) -> Results:
    settings = Settings(data=data)
    with Database(settings) as database:
        revision = database.revision()
    if revision >= REVISION or not settings.database:
        yield Verdict.OK, f"{'PostgreSQL' if settings.database else f'SQLite in {data}'} answers"
    else:
        yield Verdict.WARNING, "PostgreSQL answers, and its tables are missing or old; run `backtrail migrate`"


def _kafka(brokers: str) -> Results:
    kafka = KafkaSettings(brokers)
    with administering(kafka) as admin:
        missing = missing_topics(kafka, admin)
        yield Verdict.OK, f"{brokers} answers"
        if not kafka.tls_enabled:
            yield Verdict.WARNING, "events travel in the clear; set BACKTRAIL_KAFKA_TLS_ENABLED"
        if missing:
            yield Verdict.FAILED, f"this user sees no {', '.join(map(kafka.topic, missing))}; run `backtrail topics`"
            return
        yield from _events(kafka, admin)
    if letters := sum(1 for _ in DeadLetters(kafka).waiting()):
        yield Verdict.WARNING, f"{letters:,} frames could not be stored; `backtrail dead-letters` says why"


def _events(kafka: KafkaSettings, admin: AdminClient) -> Results:
    topic = kafka.topic(EVENTS)
    partitions = admin.list_topics(topic, CONNECT_SECONDS).topics[topic].partitions
    if any(len(partition.isrs) < 2 for partition in partitions.values()):
        yield (
            Verdict.WARNING,
            "one broker's disk alone holds the events not yet stored; three replicas survive its loss",
        )
    workers = busy_workers(kafka, admin)
    with closing(kafka.consumer("ingest")) as consumer:
        lag = 0
        for place in consumer.committed([TopicPartition(topic, number) for number in partitions], CONNECT_SECONDS):
            low, high = offset_range(kafka, consumer, place)
            lag += high - max(place.offset, low)
    if not workers:
        yield Verdict.FAILED, f"no worker reads {topic}, where {lag:,} frames wait; start `backtrail ingest`"
    elif lag > _MAX_LAG_FRAMES:
        yield Verdict.WARNING, f"{workers} workers are {lag:,} frames behind; see whether Neo4j or they are the limit"
    else:
        yield Verdict.OK, f"{workers} workers share {len(partitions)} partitions, and are {lag:,} frames behind"


def _archive(location: str) -> Results:
    if "://" not in location and not os.access(location, os.R_OK):
        yield Verdict.FAILED, f"{location} is missing or not readable; create it for the archiver's user"
    elif first := next((storage := open_archive_storage(location)).names(layout.EVENTS), None):
        yield Verdict.OK, f"{location} goes back to {Path(first).parent.name}"
        if layout.written_at(first) < time.time_ns() - _INDEXED_WITHIN and not any(storage.names(layout.MANIFESTS)):
            yield Verdict.WARNING, "it has no index, so each restore reads all of it; `backtrail archive` builds one"
    elif "://" not in location and not os.access(location, os.W_OK):
        yield Verdict.FAILED, f"{location} is not writable; give it to the archiver's user"
    else:
        yield Verdict.WARNING, f"{location} holds no events; start `backtrail archive`"
