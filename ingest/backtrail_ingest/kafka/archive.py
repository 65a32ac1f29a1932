"""Copies the stream to an archive, and keeps its index up to date.

The archiver is a consumer group of its own, so an unreachable archive never holds ingest up.
"""

import logging
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress

from confluent_kafka import KafkaException, Message, TopicPartition

from backtrail_graph.errors import UnreachableError
from backtrail_ingest.archive import layout
from backtrail_ingest.archive.indexer import Indexer
from backtrail_ingest.archive.storage import ArchiveStorage
from backtrail_ingest.kafka.metrics import ARCHIVED
from backtrail_ingest.kafka.poll import poll
from backtrail_ingest.kafka.progress import ConsumerProgress
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.status import Status
from backtrail_ingest.kafka.topics import EVENTS, PODS, create_topics

_OBJECT_BYTES = 32 * 2**20
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2
_INDEX_SECONDS = 600
_FORMATS = {EVENTS: (layout.EVENTS, ".btr", b""), PODS: (layout.PODS, ".jsonl", b"\n")}

log = logging.getLogger(__name__)


def archive(
    kafka: KafkaSettings, storage: ArchiveStorage, stop: threading.Event, status: Status, seconds: float
) -> None:
    """Archives the stream until `stop` is set. Offsets are committed after the write, so a crash loses no frame."""
    create_topics(kafka)
    threading.Thread(target=_keep_indexed, args=(storage, stop), daemon=True).start()
    progress = ConsumerProgress()
    with closing(kafka.consumer("archive", {"statistics.interval.ms": 1000, "stats_cb": progress.update})) as consumer:
        consumer.subscribe([kafka.topic(name) for name in _FORMATS])
        while not stop.is_set():
            messages: list[Message] = []
            size, due = 0, time.monotonic() + seconds
            while size < _OBJECT_BYTES and time.monotonic() < due and not stop.is_set():
                for message in poll(kafka, consumer, _POLL_SECONDS):
                    messages.append(message)
                    size += len(message)
                    if size >= _OBJECT_BYTES:
                        break
                status.report(None if progress.connected else f"cannot reach Kafka at {kafka.brokers}")
            if messages and _put_with_retries(kafka, storage, messages, stop, status):
                ends = {(str(it.topic()), it.partition() or 0): (it.offset() or 0) + 1 for it in messages}
                with suppress(KafkaException):  # another archiver has the partitions now, and repeats the frames
                    consumer.store_offsets(offsets=[TopicPartition(*place, end) for place, end in ends.items()])


def _put_with_retries(
    kafka: KafkaSettings, storage: ArchiveStorage, messages: list[Message], stop: threading.Event, status: Status
) -> bool:
    """Writes one object for each topic, retrying until it succeeds. Returns False if stopped first."""
    values = defaultdict(list)
    for message in sorted(messages, key=lambda it: it.key() or b""):  # so that one read fetches a host's frames
        values[str(message.topic()).removeprefix(kafka.topic(""))].append(message.value() or b"")
    stem = layout.new_stem()
    while True:
        try:
            for topic, parts in values.items():
                folder, suffix, separator = _FORMATS[topic]
                storage.put(f"{folder}/{stem}{suffix}", content := separator.join(parts))
                ARCHIVED.inc(len(content))
            return True
        except UnreachableError as error:
            status.report(str(error))
            if stop.wait(_RETRY_SECONDS):
                return False


def _keep_indexed(storage: ArchiveStorage, stop: threading.Event) -> None:
    """Indexes each hour once it has ended, and first all that earlier archivers left without an index."""
    indexer = Indexer(storage)
    while True:
        try:
            for _ in indexer.catch_up(time.time_ns()):
                if stop.is_set():
                    return
        except Exception as error:  # the frames must go on being copied, and a restore reads what has no index
            log.error("cannot index the archive: %s", error, exc_info=not isinstance(error, UnreachableError))
        if stop.wait(_INDEX_SECONDS):
            return
