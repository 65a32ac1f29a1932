"""Moves batches from Kafka into the store.

An offset is committed only when every frame below it is stored or is a dead letter, and applying a batch twice changes
nothing. So a worker may die, or lose a partition, at any point. Once started, it retries through any outage of Kafka or
the store.
"""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from backtrail_graph.errors import ServiceError
from backtrail_graph.store import Store
from backtrail_ingest.kafka import metrics
from backtrail_ingest.kafka.backlog import Backlog, PendingFrame
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.kafka.liveness import LivenessMonitor
from backtrail_ingest.kafka.pods import FollowedPods
from backtrail_ingest.kafka.poll import poll
from backtrail_ingest.kafka.progress import ConsumerProgress
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.status import Status
from backtrail_ingest.kafka.topics import EVENTS, create_topics
from backtrail_ingest.kafka.writer import StoreWriter
from backtrail_ingest.loading import Detector

BACKLOG_BYTES = 256 * 2**20

_GATHER_SECONDS = 0.2
_RETRY_SECONDS = 1


def consume(
    kafka: KafkaSettings,
    store: Store,
    stop: threading.Event,
    status: Status,
    silent_after: float,
    detector: Detector,
    on_service_lines: Callable[[], None] = lambda: None,
) -> None:
    """Stores the events topic's batches until `stop` is set."""
    create_topics(kafka)
    backlog, progress = Backlog(BACKLOG_BYTES), ConsumerProgress()
    with closing(FollowedPods(kafka, store)) as pods, closing(_EventsConsumer(kafka, backlog, progress)) as events:
        writer = StoreWriter(store, backlog, pods, DeadLetters(kafka), detector, on_service_lines)
        liveness = LivenessMonitor(store, backlog, progress, silent_after)
        while not stop.is_set():
            events.read()
            try:
                pods.catch_up()
                writer.store_some()
                liveness.check()
                status.report(None if progress.connected else f"cannot reach Kafka at {kafka.brokers}")
            except ServiceError as error:
                status.report(str(error))
                stop.wait(_RETRY_SECONDS)
            events.acknowledge()


class _EventsConsumer:
    """Reads this worker's partitions of the events topic into the backlog."""

    def __init__(self, kafka: KafkaSettings, backlog: Backlog, progress: ConsumerProgress) -> None:
        self._kafka = kafka
        self._topic = kafka.topic(EVENTS)
        self._backlog = backlog
        self._progress = progress
        self._paused: set[int] = set()
        self._consumer = kafka.consumer("ingest", {"statistics.interval.ms": 1000, "stats_cb": progress.update})
        self._consumer.subscribe([self._topic], on_revoke=self._on_revoke)

    def read(self) -> None:
        self._pause(self._backlog.overfull())
        for message in poll(self._kafka, self._consumer, 0 if self._backlog else _GATHER_SECONDS):
            self._backlog.add(_pending_frame(message))
            self._pause(self._backlog.overfull())

    def acknowledge(self) -> None:
        points = [TopicPartition(self._topic, *point) for point in self._backlog.resume_points().items()]
        with suppress(KafkaException):  # the partitions are just being taken away, and their frames will be repeats
            if points:
                self._consumer.store_offsets(offsets=points)
        metrics.LAG.set(self._progress.unread + len(self._backlog))
        oldest = self._backlog.oldest()
        metrics.OLDEST.set(time.time() - oldest if oldest else 0)

    def close(self) -> None:
        self._consumer.close()

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        lost = {partition.partition for partition in partitions}
        self._backlog.forget(lost)
        self._pause(self._paused - lost)

    def _pause(self, partitions: set[int]) -> None:
        if partitions != self._paused:
            self._consumer.pause([TopicPartition(self._topic, number) for number in partitions - self._paused])
            self._consumer.resume([TopicPartition(self._topic, number) for number in self._paused - partitions])
            self._paused = partitions


def _pending_frame(message: Message) -> PendingFrame:
    place = message.partition() or 0, message.offset() or 0
    return PendingFrame(*place, message.key() or b"", message.value() or b"", message.timestamp()[1] / 1000)
