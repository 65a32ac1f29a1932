"""The frames that a worker has read and not yet stored, served so that a noisy host cannot starve the others.

Hosts share partitions, so taking frames in Kafka's order would leave a quiet host behind its neighbour's burst. A
worker instead reads far ahead, which is cheap, and serves each host in its own order and all hosts in equal shares.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush

_OVERHEAD = 300  # bytes that Python needs for a frame besides its content


@dataclass(slots=True)
class PendingFrame:
    """A frame that was read from Kafka and is not yet stored."""

    partition: int
    offset: int
    key: bytes
    raw: bytes
    produced: float  # by the broker's clock
    refusals: int = 0

    @property
    def size(self) -> int:
        return len(self.raw) + _OVERHEAD


class Backlog:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._queues: dict[tuple[int, bytes], deque[PendingFrame]] = {}  # the host that has waited longest comes first
        self._bytes: Counter[int] = Counter()
        self._read_to: dict[int, int] = {}

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def holds(self, partition: int, key: bytes) -> bool:
        return (partition, key) in self._queues

    def add(self, frame: PendingFrame) -> None:
        self._queues.setdefault((frame.partition, frame.key), deque()).append(frame)
        self._bytes[frame.partition] += frame.size
        self._read_to[frame.partition] = frame.offset + 1

    def in_fair_order(self) -> Iterator[PendingFrame]:
        """Yields frames, always from the host that has had the fewest bytes. Do not change the backlog meanwhile."""
        turns = [(0, place, iter(queue)) for place, queue in enumerate(self._queues.values())]
        while turns:
            served, place, frames = heappop(turns)
            if frame := next(frames, None):
                yield frame
                heappush(turns, (served + frame.size, place, frames))

    def remove(self, frame: PendingFrame) -> None:
        queue = self._queues.pop((frame.partition, frame.key))
        queue.remove(frame)
        self._bytes[frame.partition] -= frame.size
        if queue:
            self._queues[frame.partition, frame.key] = queue

    def forget(self, partitions: Collection[int]) -> None:
        """Drops the frames of revoked partitions, which their next owner will read again."""
        self._queues = {host: queue for host, queue in self._queues.items() if host[0] not in partitions}
        for partition in partitions:
            self._bytes.pop(partition, None)
            self._read_to.pop(partition, None)

    def resume_points(self) -> dict[int, int]:
        """Returns, for each partition, the offset below which every frame is stored."""
        points = dict(self._read_to)
        for (partition, _), queue in self._queues.items():
            points[partition] = min(points[partition], queue[0].offset)
        return points

    def oldest(self) -> float | None:
        return min((queue[0].produced for queue in self._queues.values()), default=None)

    def overfull(self) -> set[int]:
        """Returns the partitions to pause: when the backlog is full, those that hold at least an even share."""
        if self._bytes.total() < self._capacity:
            return set()
        return {partition for partition, size in self._bytes.items() if size >= self._capacity // len(self._bytes)}
