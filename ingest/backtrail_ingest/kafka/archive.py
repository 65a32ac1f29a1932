"""Copies the stream to an archive, from which the graph can be built again.

The archiver is a consumer group of its own, so an unreachable archive never holds ingest up. An object under
events/ is an ordinary recording, and one under pods/ holds a pod record on each line. Names begin with the UTC time.
"""

import io
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, date, datetime

from confluent_kafka import KafkaException, Message, TopicPartition

from backtrail_graph.errors import NoMatchError, UnreachableError
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store
from backtrail_ingest.kafka.archive_storage import ArchiveStorage
from backtrail_ingest.kafka.metrics import ARCHIVED
from backtrail_ingest.kafka.pods import Pods
from backtrail_ingest.kafka.poll import poll
from backtrail_ingest.kafka.progress import ConsumerProgress
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.status import Status
from backtrail_ingest.kafka.topics import EVENTS, PODS, create_topics
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.frames import Damage, read_frames

_OBJECT_BYTES = 32 * 2**20
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2
_FORMATS = {EVENTS: (".btr", b""), PODS: (".jsonl", b"\n")}


def archive(
    kafka: KafkaSettings, storage: ArchiveStorage, stop: threading.Event, status: Status, seconds: float
) -> None:
    """Archives the stream until `stop` is set. Offsets are committed after the write, so a crash loses no frame."""
    create_topics(kafka)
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
    for message in messages:
        values[str(message.topic()).removeprefix(kafka.topic(""))].append(message.value() or b"")
    stem = f"{datetime.now(UTC):%Y-%m-%d/%H%M%S.%f}-{secrets.token_hex(4)}"
    while True:
        try:
            for folder, parts in values.items():
                suffix, separator = _FORMATS[folder]
                storage.put(f"{folder}/{stem}{suffix}", content := separator.join(parts))
                ARCHIVED.inc(len(content))
            return True
        except UnreachableError as error:
            status.report(str(error))
            if stop.wait(_RETRY_SECONDS):
                return False


def rebuild(
    storage: ArchiveStorage, store: Store, since: date, warn: Callable[[str], None]
) -> Iterator[tuple[str, int]]:
    """Loads the archive into the store, and yields each object's name with the number of its new batches.

    It is safe to run again, and while ingest is running.
    """
    names = [name for name in storage.names(EVENTS) if name >= f"{EVENTS}/{since.isoformat()}"]
    if not names:
        raise NoMatchError("the archive holds no events" + (f" since {since}" if since > date.min else ""))
    pods = Pods()
    for name in storage.names(PODS):
        for line in storage.get(name).splitlines():
            pods.learn(line)
    for name in names:
        loader = Loader(store, LIVE)
        for item in read_frames(io.BytesIO(storage.get(name))):
            if isinstance(item, Damage):
                warn(f"{name}: skipped {item.length:,} bytes at offset {item.offset}: {item.cause}")
            else:
                loader.add(pods.describe(item.batch))
        loader.flush()
        for cause, count in loader.rejected.items():
            warn(f"{name}: rejected {count:,} batches: {cause}")
        yield name, loader.new_batches
