"""Adds Kubernetes pod details to process nodes. The details are kept in a topic, so they outlast the pod."""

import logging
import re
import time

import msgspec
from confluent_kafka import Message, TopicPartition

from backtrail_graph.hosts import load_hosts
from backtrail_graph.model.index_keys import CONTAINER_PREFIX, Key
from backtrail_graph.model.types import NO_BATCH, Facts, Node, Update
from backtrail_graph.store import Match, Store
from backtrail_ingest.kafka.poll import poll, read_to_end
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import PODS
from backtrail_ingest.stream.events import Batch, Description

# podUID under the cgroupfs driver; kubepods-QOS-podUID.slice, with underscores for dashes, under systemd's.
_POD_UID = re.compile(rb"[/-]pod([0-9a-f_-]{36}|[0-9a-f]{32})")
_NODES_PER_PAGE = 1000
_RECHECK_SECONDS = 3600  # a worker that died may have stored processes before it read their pods' records

log = logging.getLogger(__name__)


class PodRecord(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Describes one container of a pod, or the pod itself if `container` is None."""

    uid: str
    name: str
    namespace: str
    labels: tuple[str, ...] = ()
    container: str | None = None
    image: str | None = None

    @property
    def key(self) -> str:
        return self.container or self.uid

    @property
    def facts(self) -> Facts:
        return Facts(pod=self.name, pod_namespace=self.namespace, pod_labels=list(self.labels), image=self.image)


class Pods:
    def __init__(self) -> None:
        self._records: dict[str, PodRecord] = {}

    def learn(self, encoded: bytes) -> PodRecord | None:
        try:
            record = msgspec.json.decode(encoded, type=PodRecord)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("skipped a pod record: %s", error)
            return None
        self._records[record.key] = record
        return record

    def describe(self, batch: Batch) -> Batch:
        for event in batch.events if self._records else ():
            if isinstance(event, Description) and (record := self._record_of(event.facts)):
                event.facts = event.facts.overlaid(record.facts)
        return batch

    def _record_of(self, facts: Facts) -> PodRecord | None:
        if facts.container in self._records:
            return self._records[facts.container]
        uids = _POD_UID.findall(facts.cgroup or b"")
        return self._records.get(uids[-1].decode().replace("_", "-")) if uids else None


class FollowedPods(Pods):
    """Follows the pods topic. A container's id is published after it starts, so stored processes are amended."""

    def __init__(self, kafka: KafkaSettings, store: Store) -> None:
        super().__init__()
        self._kafka = kafka
        self._store = store
        self._late: set[str] = set()
        self._consumer = kafka.consumer("pods", {"enable.auto.commit": False})
        for message in read_to_end(kafka, self._consumer, TopicPartition(kafka.topic(PODS), 0)):
            self._take(message, late=time.time() - message.timestamp()[1] / 1000 < _RECHECK_SECONDS)

    def catch_up(self) -> None:
        for message in poll(self._kafka, self._consumer, 0):
            self._take(message, late=True)
        after: Match | None = None
        while self._late and (matches := self._store.lookup(Key.CONTAINER, self._late, _NODES_PER_PAGE, after=after)):
            self._amend(
                [node for node in self._store.nodes([it.id for it in matches]).values() if not node.facts.image]
            )
            after = matches[-1]
        self._late.clear()

    def close(self) -> None:
        self._consumer.close()

    def _take(self, message: Message, *, late: bool) -> None:
        record = self.learn(message.value() or b"")
        if late and record and record.container:
            self._late.add(record.container[:CONTAINER_PREFIX])

    def _amend(self, nodes: list[Node]) -> None:
        hosts = load_hosts(self._store, {node.host for node in nodes})
        updates = []
        for node in nodes:
            if hosts[node.host].live and (record := self._record_of(node.facts)):
                amended = Node(node.id, node.kind, node.host, node.boot, node.first_seen, node.last_seen, record.facts)
                updates.append(
                    Update(hosts[node.host].writer, NO_BATCH, node.first_seen, node.last_seen, nodes=[amended])
                )
        if updates:
            self._store.apply(updates)
