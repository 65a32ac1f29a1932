"""Plays collectors against a real Kafka, each test on topics of its own."""

import threading
import uuid
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import TopicPartition
from nacl.signing import SigningKey

from backtrail_graph.model.types import Direction
from backtrail_graph.store import Window
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.kafka.consumer import consume
from backtrail_ingest.kafka.poll import read_to_end
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.status import Status
from backtrail_ingest.kafka.topics import CONTROL, EVENTS, create_topics, send
from backtrail_ingest.stream.frames import encode_frame


class Stream:
    def __init__(self, brokers, partitions=1):
        self.kafka = KafkaSettings(brokers, prefix=uuid.uuid4().hex)
        self.env = {"BACKTRAIL_KAFKA": brokers, "BACKTRAIL_KAFKA_PREFIX": self.kafka.prefix}
        self._producer = self.kafka.producer()
        create_topics(self.kafka, partitions)

    def send_raw(self, key, *values, topic=EVENTS):
        send(self.kafka, self._producer, topic, [(key, value, {}) for value in values])

    def send(self, *batches):
        send(self.kafka, self._producer, EVENTS, [(it.envelope.host, encode_frame(it), {}) for it in batches])

    @contextmanager
    def ingesting(self, store, silent_after=60):
        stop, status = threading.Event(), Status()
        thread = threading.Thread(target=consume, args=(self.kafka, store, stop, status, silent_after, lambda _: None))
        thread.start()
        try:
            yield status
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def stream(kafka, backtrail):
    """The `backtrail` fixture uses its topics."""
    opened = Stream(kafka)
    backtrail.env |= opened.env
    return opened


def flows(store):
    return sum(run.flows for run in store.runs())


def content(store, ids):
    """The nodes and their edges, in a form in which two stores can be compared."""
    nodes = store.nodes(ids)
    for node in nodes.values():
        node.names.sort(key=lambda name: (name.path, name.namespace))
    pages = Reader(store).all_edges(Direction.BACKWARD, [Window(node) for node in nodes])
    return nodes, sorted(edge for page in pages for edge in page)


class Listener:
    """Reads the control topic of a stream as a collector does, and checks each signature."""

    SECRET = "5e" * 32

    def __init__(self, stream):
        self.kafka = stream.kafka
        self.key = SigningKey(bytes.fromhex(self.SECRET)).verify_key
        self.env = stream.env | {"BACKTRAIL_CONTROL_KEY": self.SECRET}

    def commands(self):
        with closing(self.kafka.consumer("listener")) as consumer:
            messages = list(read_to_end(self.kafka, consumer, TopicPartition(self.kafka.topic(CONTROL), 0, 0)))
        parts = (self.key.verify(message.value()).decode().partition("\n\n") for message in messages)
        return [dict(line.split(": ") for line in head.split("\n")[1:]) | {"body": body} for head, _, body in parts]


@pytest.fixture
def listener(stream, backtrail, monkeypatch):
    """Every server and command that is started after it signs what it reads."""
    opened = Listener(stream)
    for name, value in opened.env.items():
        monkeypatch.setenv(name, value)
    return opened
