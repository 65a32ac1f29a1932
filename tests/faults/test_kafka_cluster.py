"""Kills brokers of a cluster of three while hosts send, and looks for every frame in the graph and in the archive."""

import io
import signal
import threading
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import ConfigResource

from backtrail_graph.stores import open_store
from backtrail_ingest.archive.storage import open_archive_storage
from backtrail_ingest.builder import build
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.kafka.poll import read_to_end
from backtrail_ingest.kafka.topics import EVENTS, PODS, administering, busy_workers, send
from backtrail_ingest.stream.frames import encode_frame, read_frames
from tests.support.commands import eventually
from tests.support.fleet import Stream, content, flows
from tests.support.scene import Scene
from tools.services.kafka import kafka_cluster

pytestmark = [pytest.mark.services, pytest.mark.long]


class Hosts(threading.Thread):
    """Twenty hosts, each of which sends two frames a second with a collector's settings."""

    def __init__(self, stream):
        super().__init__(daemon=True)
        self.sent, self.errors, self.done = [], [], threading.Event()
        self._topic = stream.kafka.topic(EVENTS)
        settings = {"acks": "all", "linger.ms": 0, "message.timeout.ms": 0, "max.in.flight.requests.per.connection": 1}
        self._producer = Producer(stream.kafka.client() | settings)

    def run(self):
        scenes = [Scene(f"host {number}") for number in range(20)]
        while not self.done.wait(0.025):
            scene = scenes[len(self.sent) % len(scenes)]
            scene.create(scene.spawn(scene.process("/bin/sh"), "/bin/touch"), f"/tmp/{len(self.sent)}")
            self.sent.append(batch := scene.cut())
            self._producer.produce(
                self._topic, encode_frame(batch), batch.envelope.host, on_delivery=lambda it, _: self.errors.append(it)
            )
            self._producer.poll(0)
        self._producer.flush(120)


def test_nothing_is_lost_when_a_broker_is_killed_under_load(tmp_path, backtrail, store):
    with ExitStack() as stack:
        brokers = stack.enter_context(kafka_cluster(tmp_path / "kafka"))
        stream = Stream(",".join(broker.address for broker in brokers.values()), partitions=6)
        topic, group = stream.kafka.topic(EVENTS), stream.kafka.group("ingest")

        def ask(question):
            with administering(stream.kafka) as admin:  # a new one, which remembers no dead broker
                return question(admin)

        def partitions():
            return ask(lambda admin: admin.list_topics(topic, 10).topics[topic].partitions.values())

        def coordinator():
            return ask(lambda admin: admin.list_groups(group, 10)[0].broker.id)

        def await_two_workers():
            eventually(lambda: ask(lambda admin: busy_workers(stream.kafka, admin)) == 2)

        def await_ingest_of_every_host():
            wanted = {it.envelope.host.hex(): it.envelope.seq + 10 for it in list(hosts.sent)}
            eventually(lambda: sum(run.has(wanted.get(run.writer.host, 10)) for run in store.runs()) == 20)

        eventually(lambda: [len(it.isrs) for it in partitions()] == [3] * 6)
        resource = ConfigResource("topic", topic)
        settings = ask(lambda admin: admin.describe_configs([resource])[resource].result())
        assert settings["min.insync.replicas"].value == "2"
        backtrail.env |= stream.env
        commands = [("ingest",), ("ingest",), ("archive", tmp_path / "archive", "--every=2")]
        workers = [stack.enter_context(backtrail.running(*command)) for command in commands]
        await_two_workers()
        hosts = Hosts(stream)
        hosts.start()
        stack.callback(hosts.done.set)
        await_ingest_of_every_host()

        first = coordinator()
        assert first in {it.leader for it in partitions()}
        brokers[first].stop(signal.SIGKILL)
        await_ingest_of_every_host()
        brokers[first].start()
        eventually(lambda: all(len(it.isrs) == 3 for it in partitions()))
        brokers[next(it.leader for it in partitions() if it.leader != first)].stop(signal.SIGKILL)
        workers[0].kill()  # its successor must start while a broker is away
        workers[0] = stack.enter_context(backtrail.running("ingest"))
        await_ingest_of_every_host()
        await_two_workers()
        hosts.done.set()
        hosts.join()

        assert hosts.errors == [None] * len(hosts.sent)
        updates = list(map(build, hosts.sent))
        undisturbed = stack.enter_context(open_store(tmp_path / "undisturbed"))
        undisturbed.apply(updates)
        eventually(lambda: flows(store) == flows(undisturbed))
        ids = {node.id for update in updates for node in update.nodes}
        assert content(store, ids) == content(undisturbed, ids)
        archive = open_archive_storage(str(tmp_path / "archive"))

        def archived():
            return {it.raw for name in archive.names("events") for it in read_frames(io.BytesIO(archive.get(name)))}

        eventually(lambda: archived() == set(map(encode_frame, hosts.sent)))
        assert [worker.poll() for worker in workers] == [None] * 3
        assert not list(DeadLetters(stream.kafka).waiting())
    print(f"{len(hosts.sent):,} frames outlasted two brokers' deaths")


def test_a_topic_is_read_to_its_end_although_its_leader_has_just_died(tmp_path):
    with kafka_cluster(tmp_path) as brokers:
        kafka = Stream(",".join(broker.address for broker in brokers.values())).kafka
        topic = kafka.topic(PODS)

        def partition():
            with administering(kafka) as admin:
                return admin.list_topics(topic, 10).topics[topic].partitions.get(0)

        eventually(lambda: (it := partition()) and len(it.isrs) == 3)
        send(kafka, kafka.producer(), PODS, [(b"pod", b"kept", {})])
        brokers[partition().leader].stop(signal.SIGKILL)
        with closing(kafka.consumer("reader")) as consumer:
            assert [it.value() for it in read_to_end(kafka, consumer, TopicPartition(topic, 0))] == [b"kept"]
