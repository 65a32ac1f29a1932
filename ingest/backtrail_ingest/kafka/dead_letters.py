"""Keeps frames that cannot be stored in a topic of their own, unchanged, with the reason in a header."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from confluent_kafka import KafkaException, Message, TopicPartition

from backtrail_ingest.kafka.backlog import PendingFrame
from backtrail_ingest.kafka.metrics import FRAMES
from backtrail_ingest.kafka.poll import read_to_end
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import CONNECT_SECONDS, DEAD_LETTERS, EVENTS, send

_REASON_LENGTH = 1000

log = logging.getLogger(__name__)


class DeadLetter(NamedTuple):
    host: str
    origin: str
    size: int
    reason: str


class DeadLetters:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._producer = kafka.producer()

    def put(self, frame: PendingFrame, reason: str) -> None:
        origin, reason = f"partition {frame.partition}, offset {frame.offset}", ascii(reason)[1:-1][:_REASON_LENGTH]
        send(self._kafka, self._producer, DEAD_LETTERS, [(frame.key, frame.raw, {"origin": origin, "reason": reason})])
        FRAMES.labels("dead_letter").inc()
        log.warning("the frame at %s is now a dead letter: %s", origin, reason)

    def waiting(self, *, replay: bool = False) -> Iterator[DeadLetter]:
        """Yields the dead letters not yet replayed. With `replay`, each is also sent back to the events topic."""
        consumer = self._kafka.consumer("replay")
        try:
            partition = TopicPartition(self._kafka.topic(DEAD_LETTERS), 0)
            for message in read_to_end(self._kafka, consumer, consumer.committed([partition], CONNECT_SECONDS)[0]):
                if replay:
                    send(self._kafka, self._producer, EVENTS, [(message.key(), message.value(), {})])
                    consumer.commit(message=message, asynchronous=False)
                yield _described(message)
        except KafkaException as error:
            raise self._kafka.failure(error) from error
        finally:
            consumer.close()


def _described(message: Message) -> DeadLetter:
    headers = {
        name: value.decode() for name, value in dict(message.headers() or ()).items() if isinstance(value, bytes)
    }
    host, size = (message.key() or b"").hex(), len(message.value() or b"")
    return DeadLetter(host, headers.get("origin", ""), size, headers.get("reason", ""))
