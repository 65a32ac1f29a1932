"""Reads messages from a Kafka consumer."""

import logging
import time
from collections.abc import Iterator

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from backtrail_graph.errors import UnreachableError
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import CONNECT_SECONDS, FAILOVER_SECONDS

_MESSAGES_PER_POLL = 20_000
_LEADERLESS = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._DESTROY_BROKER,
)

log = logging.getLogger(__name__)


def poll(kafka: KafkaSettings, consumer: Consumer, seconds: float) -> Iterator[Message]:
    """Yields the messages that arrive within `seconds`, one at a time, so that a rebalance falls between two."""
    deadline = time.monotonic() + seconds
    for _ in range(_MESSAGES_PER_POLL):
        message = consumer.poll(max(deadline - time.monotonic(), 0))
        if message is None:
            return
        if not (error := message.error()):
            yield message
        elif error.fatal():
            raise kafka.failure(error)
        else:  # librdkafka recovers from these by itself
            log.warning("Kafka: %s", error.str())


def offset_range(kafka: KafkaSettings, consumer: Consumer, partition: TopicPartition) -> tuple[int, int]:
    """Returns a partition's low and high offsets, retrying while its leader is dead or has not been chosen."""
    deadline = time.monotonic() + FAILOVER_SECONDS
    is_retry = False
    while True:
        try:
            if is_retry:  # librdkafka would otherwise ask the leader that it remembers
                consumer.list_topics(partition.topic, CONNECT_SECONDS)
            return consumer.get_watermark_offsets(partition, CONNECT_SECONDS)
        except KafkaException as error:
            if error.args[0].code() not in _LEADERLESS or time.monotonic() > deadline:
                raise kafka.failure(error) from error
            is_retry = True
            time.sleep(0.2)


def read_to_end(kafka: KafkaSettings, consumer: Consumer, start: TopicPartition) -> Iterator[Message]:
    """Yields a partition's messages from `start` to its current end. The consumer stays assigned to it."""
    low, high = offset_range(kafka, consumer, start)
    position = max(start.offset, low)
    consumer.assign([TopicPartition(start.topic, start.partition, position)])
    while position < high:
        message = consumer.poll(FAILOVER_SECONDS)
        if message is None or message.error():
            raise UnreachableError(f"Kafka at {kafka.brokers} stopped before the end of {start.topic}")
        position = (message.offset() or 0) + 1
        yield message
