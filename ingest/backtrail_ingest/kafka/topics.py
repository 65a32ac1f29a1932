"""Creates the topics, grants access to them, and sends messages."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import (  # type: ignore[attr-defined]  # it lists no exports
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from backtrail_graph.errors import BadInputError, UnreachableError
from backtrail_ingest.kafka.settings import MAX_MESSAGE, KafkaSettings

EVENTS, DEAD_LETTERS, PODS, CONTROL = "events", "dead-letters", "pods", "control"
CONNECT_SECONDS = 10
FAILOVER_SECONDS = 30
"""A dead broker still leads its partitions until the cluster has noticed, which by default takes nine seconds."""

_TOPIC_COUNT = slice(2, 6)  # in a member's assignment, after its version
_BROKER_MOVING = (
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._PARTIAL,
)
_REPLICAS = 3
_DAY_MS = 86_400_000
_CONFIGS: dict[str, dict[str, str]] = {
    # The broker's clock decides when a frame expires; a host's own may be years out.
    EVENTS: {"retention.ms": str(7 * _DAY_MS), "message.timestamp.type": "LogAppendTime"},
    DEAD_LETTERS: {"retention.ms": str(30 * _DAY_MS), "max.message.bytes": str(MAX_MESSAGE)},
    PODS: {"retention.ms": str(14 * _DAY_MS), "cleanup.policy": "compact,delete"},
    CONTROL: {"retention.ms": str(7 * _DAY_MS), "segment.ms": str(_DAY_MS)},
}

OutgoingMessage = tuple[bytes | None, bytes | None, dict[str, str | bytes | None]]
"""A message's key, value and headers."""


@contextmanager
def administering(kafka: KafkaSettings) -> Iterator[AdminClient]:
    """Yields an admin client whose errors name their cause, which librdkafka gives only to a callback."""
    reported: list[KafkaError] = []
    properties = kafka.client()
    properties["error_cb"] = reported.append
    try:
        admin = AdminClient(properties)
    except KafkaException as error:
        raise BadInputError(f"the Kafka settings cannot be used: {error.args[0].str()}") from error
    try:
        yield admin
    except KafkaException as error:
        admin.poll(0)
        causes = [cause for cause in reported if cause.code() != KafkaError._ALL_BROKERS_DOWN]
        raise kafka.failure(causes[-1] if causes else error) from error


def missing_topics(kafka: KafkaSettings, admin: AdminClient) -> list[str]:
    present = admin.list_topics(timeout=CONNECT_SECONDS).topics
    return [name for name in _CONFIGS if kafka.topic(name) not in present]


def busy_workers(kafka: KafkaSettings, admin: AdminClient) -> int:
    """Returns how many ingest workers have partitions, retrying while a broker is starting or has just gone.

    On a cluster, librdkafka's newer `describe_consumer_groups` times out or aborts the process (its issue 4605).
    """
    deadline = time.monotonic() + FAILOVER_SECONDS
    while True:
        try:
            groups = admin.list_groups(kafka.group("ingest"), CONNECT_SECONDS)
        except KafkaException as error:
            if error.args[0].code() not in _BROKER_MOVING or time.monotonic() > deadline:
                raise
            time.sleep(0.5)
        else:
            return sum(any((member.assignment or b"")[_TOPIC_COUNT]) for group in groups for member in group.members)


def create_topics(kafka: KafkaSettings, partitions: int = 12, replicas: int | None = None) -> list[str]:
    """Creates the missing topics and returns their names. Existing topics are left as they are.

    Kafka's own defaults are one replica, and an acknowledgement from one, whatever the size of the cluster.
    """
    with administering(kafka) as admin:
        brokers = len(admin.list_topics(timeout=CONNECT_SECONDS).brokers)
        replicas = replicas or (min(brokers, _REPLICAS) if brokers > 1 else -1)
        durable = {"min.insync.replicas": "2"} if replicas >= _REPLICAS else {}
        wanted = [
            NewTopic(kafka.topic(name), partitions if name == EVENTS else 1, replicas, config=_CONFIGS[name] | durable)
            for name in missing_topics(kafka, admin)
        ]
        outcomes = admin.create_topics(wanted, request_timeout=CONNECT_SECONDS) if wanted else {}
        for topic, outcome in outcomes.items():
            try:
                outcome.result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    advice = "run `backtrail topics` as a Kafka administrator"
                    raise UnreachableError(f"this user can neither see nor create {topic}; {advice}") from error
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
        return list(outcomes)


def grant(kafka: KafkaSettings, collector: str, server: str) -> bool:
    """Lets `collector` write events and read commands, and lets `server` read and write all of the topics.

    Returns False if the broker has no authorizer, and so lets every user do everything.
    """
    exact, prefixed = ResourcePatternType.LITERAL, ResourcePatternType.PREFIXED
    rights = [
        (collector, AclOperation.WRITE, ResourceType.TOPIC, kafka.topic(EVENTS), exact),
        (collector, AclOperation.READ, ResourceType.TOPIC, kafka.topic(CONTROL), exact),
        (server, AclOperation.READ, ResourceType.TOPIC, kafka.topic(""), prefixed),
        (server, AclOperation.WRITE, ResourceType.TOPIC, kafka.topic(""), prefixed),
        (server, AclOperation.READ, ResourceType.GROUP, kafka.group(""), prefixed),
    ]
    bindings = [
        AclBinding(kind, name, pattern, f"User:{user}", "*", operation, AclPermissionType.ALLOW)
        for user, operation, kind, name, pattern in rights
    ]
    with administering(kafka) as admin:
        for outcome in admin.create_acls(bindings, request_timeout=CONNECT_SECONDS).values():
            if error := outcome.exception():
                if error.args[0].code() == KafkaError.SECURITY_DISABLED:
                    return False
                raise error
    return True


def send(kafka: KafkaSettings, producer: Producer, topic: str, messages: Iterable[OutgoingMessage]) -> None:
    """Sends the messages, and returns when Kafka has acknowledged them all."""
    outcomes: list[KafkaError | None] = []
    try:
        for key, value, headers in messages:
            producer.produce(
                kafka.topic(topic), value, key, headers=headers, on_delivery=lambda error, _: outcomes.append(error)
            )
    except KafkaException as error:
        raise kafka.failure(error) from error
    producer.flush()
    if refusal := next(filter(None, outcomes), None):
        raise kafka.failure(refusal)
