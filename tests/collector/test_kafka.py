import subprocess
import time

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from nacl.signing import SigningKey

from backtrail_ingest.stream.frames import decode_frame, read_frames
from tests.collector.guest import Boot, Recording, leak_in
from tools.services.kafka import Kafka
from tools.services.server import free_port

pytestmark = [pytest.mark.guest, pytest.mark.services]

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_collector="right";'


def make_certificate(folder, address="127.0.0.1"):
    """Self-signed, for 127.0.0.1 and the address. Returns a file with its key too, for the broker."""
    key, certificate, both = folder / "key.pem", folder / "certificate.pem", folder / "broker.pem"
    subject = ["-subj", "/CN=broker", "-addext", f"subjectAltName=IP:127.0.0.1,IP:{address}"]
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run(request + subject, check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    return both


def do_favours(boot, broker):
    while boot.process.poll() is None:
        for name, favour in ("stop-broker", broker.stop), ("start-broker", broker.start):
            if (boot.folder / name).exists():
                favour()
                (boot.folder / name).unlink()
        time.sleep(0.1)


def give_orders(broker):
    """Only the first is to be obeyed. Each of the others would refuse with another error. Returns the public key."""
    key, now = SigningKey.generate(), time.time_ns()

    def order(error, issued, expires=now + 3600 * 10**9, groups="db,web", signer=key):
        headers = f"backtrail-control 1\ncommand: rules\nissued: {issued}\nexpires: {expires}\ngroups: {groups}\n"
        rules = f"enforce: true\nrules: [{{name: r, what: {{set_mode: setuid}}, then: deny, errno: {error}}}]"
        return bytes(signer.sign(f"{headers}\n{rules}".encode()))

    producer = Producer({"bootstrap.servers": broker.address})
    for message in (
        order("EROFS", now),
        order("EIO", now - 1),
        order("EIO", now + 1, expires=now - 60 * 10**9),
        order("EIO", now + 2, groups="webs"),
        order("EIO", now + 3, signer=SigningKey.generate()),
        order("EIO", now + 4).replace(b"EIO", b"EDOM"),
        b"",
        order("NONE", now + 5),
    ):
        producer.produce("backtrail.control", message, partition=0)
    assert producer.flush(60) == 0
    return bytes(key.verify_key).hex()


def create_events_topic(broker):
    """The collector leaves that to ingest."""
    admin = AdminClient({"bootstrap.servers": broker.address})
    admin.create_topics([NewTopic("backtrail.events", 1)])["backtrail.events"].result(60)


def all_messages(broker):
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "test"})
    partition = TopicPartition("backtrail.events", 0, OFFSET_BEGINNING)
    consumer.assign([partition])
    messages = consumer.consume(consumer.get_watermark_offsets(partition, timeout=60)[1], timeout=60)
    consumer.close()
    return messages


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("delivery"), free_port()
    secure = f"SASL_SSL://127.0.0.1:{port}"
    settings = {
        "listeners": f"{{plain}},{{controller}},{secure}",
        "advertised.listeners": f"{{plain}},{secure}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": LOGIN,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(make_certificate(folder)),
    }
    with Kafka(tmp_path_factory.mktemp("broker"), settings) as broker:
        create_events_topic(broker)
        script = ["deliver_to_kafka.py", broker.address, f"127.0.0.1:{port}", give_orders(broker)]
        boot = Boot(folder, script, "-f", str(broker.port), "-f", str(port))
        do_favours(boot, broker)
        return boot.finish(), all_messages(broker)


def frames_of(boot, name):
    with (boot.folder / f"{name}.btr").open("rb") as file:
        return {frame.raw for frame in read_frames(file)}


def test_kafka_gets_exactly_the_frames_of_the_recordings_keyed_by_host(delivered):
    boot, messages = delivered
    assert {message.value() for message in messages} == frames_of(boot, "outages") | frames_of(boot, "secured")
    assert all(message.key() == decode_frame(message.value()).envelope.host for message in messages)


def test_nothing_is_lost_across_an_outage_and_a_kill(delivered, tmp_path):
    boot, messages = delivered
    notes = boot.notes("outages")
    assert notes["waiting"] > 0
    assert (notes["status"], notes["left"]) == (0, 0)
    recording = Recording(tmp_path, [decode_frame(message.value()) for message in messages])
    assert "write" in leak_in(recording, "outages")[1]
    assert {omission.reason for omission in recording.trace("forward", "file:/srv/outages/secret").omitted} == {
        "collector_down"
    }


def test_only_a_fresh_signed_order_counts_and_it_outlives_a_restart(delivered):
    boot, messages = delivered
    assert boot.notes("outages")["refusal"] == "EROFS"
    assert "a control message is ignored: it is not signed by control.key" in boot.log
    said = {decode_frame(message.value()).envelope.rules for message in messages} - {None}
    assert len({(rules.version, rules.source) for rules in said}) == 1
    assert "published rules:2: errno must be a name such as EACCES" in {rules.refused for rules in said}


def test_a_wrong_password_is_named_and_the_frames_wait(delivered):
    boot, _ = delivered
    notes = boot.notes("secured")
    assert (notes["refused"]["kafka_acknowledged_total"], notes["refused"]["ready"], notes["status"]) == (0, 1, 0)
    assert "SASL authentication error" in boot.log
    assert "the next run sends them from the spool" in boot.log
