"""Tracks how far a worker has read, from the statistics that librdkafka reports each second."""

import time
import zlib

import msgspec


class _Broker(msgspec.Struct):
    nodeid: int
    state: str


class _Partition(msgspec.Struct):
    partition: int
    broker: int
    desired: bool
    hi_offset: int
    lo_offset: int
    app_offset: int
    committed_offset: int

    @property
    def read_to(self) -> int:
        return max(self.app_offset, self.committed_offset, self.lo_offset)


class _Topic(msgspec.Struct):
    partitions: dict[str, _Partition]


class _Statistics(msgspec.Struct):
    brokers: dict[str, _Broker]
    topics: dict[str, _Topic]


class ConsumerProgress:
    def __init__(self) -> None:
        self.connected = True
        self.unread = 0
        self._partitions = 1
        self._ends: dict[int, int] = {}
        self._current_since: dict[int, float] = {}

    def update(self, report: str) -> None:
        statistics = msgspec.json.decode(report, type=_Statistics)
        up = {broker.nodeid for broker in statistics.brokers.values() if broker.state == "UP"}
        known = [it for topic in statistics.topics.values() for it in topic.partitions.values() if it.partition >= 0]
        ours = [it for it in known if it.desired and it.hi_offset >= 0]
        self.connected = bool(up)
        self.unread = sum(max(it.hi_offset - it.read_to, 0) for it in ours)
        self._partitions = len(known) or 1
        # Under load the end always runs a little ahead, so it is enough to have reached the end of a second ago.
        self._current_since = {
            it.partition: self._current_since.get(it.partition, time.monotonic())
            for it in ours
            if it.broker in up and it.read_to >= self._ends.get(it.partition, it.hi_offset)
        }
        self._ends = {it.partition: it.hi_offset for it in ours}

    def partition_of(self, key: bytes) -> int:
        """Returns the partition that librdkafka's default partitioner, and so a collector, picks for the key."""
        return zlib.crc32(key) % self._partitions

    def current_for(self, partition: int) -> float:
        """Returns for how many seconds this worker has kept up with the partition, or 0 if it has not."""
        since = self._current_since.get(partition)
        return 0 if since is None else time.monotonic() - since
