"""Sends an import's batches to Kafka, as a collector sends its own."""

from confluent_kafka import KafkaError, Message, Producer

from backtrail_graph.errors import UnreachableError
from backtrail_ingest.kafka.settings import MAX_MESSAGE, KafkaSettings
from backtrail_ingest.kafka.topics import CONNECT_SECONDS, EVENTS, administering
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import encode_frame

_FLUSH_SECONDS = 30
_RETRY_FOREVER = {
    "enable.idempotence": True,
    "message.timeout.ms": 0,
    "message.max.bytes": MAX_MESSAGE,
    "queue.buffering.max.kbytes": 64 * 1024,
}


class ImportProducer:
    """Produces batches, and blocks while the brokers are down. It needs no spool, since the log is on disk."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka, self._topic = kafka, kafka.topic(EVENTS)
        self._refusal: KafkaError | None = None
        with administering(kafka) as admin:
            if admin.list_topics(self._topic, timeout=CONNECT_SECONDS).topics[self._topic].error:
                raise UnreachableError(f"Kafka at {kafka.brokers} has no topic {self._topic}; start ingest first")
        self._producer = Producer(kafka.client() | _RETRY_FOREVER)

    def add(self, batch: Batch) -> None:
        frame = batch.sealed or encode_frame(batch)
        while True:
            try:
                self._producer.produce(self._topic, frame, batch.envelope.host, on_delivery=self._delivered)
                break
            except BufferError:
                self._producer.poll(1)
        self._producer.poll(0)
        self._check()

    def flush(self) -> None:
        if waiting := self._producer.flush(_FLUSH_SECONDS):
            raise UnreachableError(f"Kafka at {self._kafka.brokers} did not take the last {waiting:,} batches")
        self._check()

    def _delivered(self, error: KafkaError | None, _: Message) -> None:
        self._refusal = self._refusal or error

    def _check(self) -> None:
        if self._refusal:
            raise self._kafka.failure(self._refusal)
