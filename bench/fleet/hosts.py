"""Replays recordings as many hosts, in sealed frames that are cut as often as a collector cuts them."""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

import google_crc32c
from msgspec.structs import replace
from nacl.signing import SigningKey

from backtrail_graph.model.types import SECOND
from backtrail_ingest.integrity.seals import DIGIT_BITS, LEVELS, PERIOD_SHIFT
from backtrail_ingest.stream.events import Batch, Description, Envelope, Event, Flow, Naming, Object
from backtrail_ingest.stream.frames import encode_frame, read_recording

CUT = SECOND // 2
DEMO = Path(__file__).parents[2] / "cli/backtrail_cli/demo.btr"

_SEAL_SIZE = 4 + 32 + LEVELS * 96 + 32 + 64


class Tape:
    """The recordings' events, evenly spaced in an endless loop. Each lap has new processes, sockets and files."""

    def __init__(self, recordings: Sequence[Path], events_per_second: int) -> None:
        self.per_frame = events_per_second * CUT // SECOND
        self._events = [pair for path in recordings for pair in _events_of(path)]
        self._created = {
            objects[event.target] for event, objects in self._events if isinstance(event, Flow) and event.op == "create"
        }
        self.body = lru_cache(maxsize=4096)(self._body)

    def _body(self, number: int) -> tuple[list[Object], list[Event]]:
        indexes: dict[Object, int] = {}
        events: list[Event] = []

        def index(named: Object, lap: int) -> int:
            if not named.durable or named in self._created:
                named = replace(named, key=b"%d/%s" % (lap, named.key))
            return indexes.setdefault(named, len(indexes))

        for place in range(self.per_frame):
            lap, position = divmod(number * self.per_frame + place, len(self._events))
            (event, objects), at = self._events[position], place * CUT // self.per_frame
            if isinstance(event, Flow):
                source, target = index(objects[event.source], lap), index(objects[event.target], lap)
                events.append(replace(event, source=source, target=target, first=at, span=0))
            else:
                events.append(replace(event, object=index(objects[event.object], lap), at=at))
        return list(indexes), events


def _events_of(path: Path) -> Iterator[tuple[Flow | Description | Naming, list[Object]]]:
    with path.open("rb") as file:
        for batch in read_recording(file, str(path), print):
            yield from ((it, batch.objects) for it in batch.events if isinstance(it, Flow | Description | Naming))


class ReplayedHost:
    def __init__(self, number: int, tape: Tape, start: int) -> None:
        self.id = blake2b(b"%d/%d" % (number, start), digest_size=16).digest()
        self.start = start
        self._number = number
        self._tape = tape
        self._key = SigningKey.generate()
        self._previous = bytes(32)
        self._certificates = lru_cache(maxsize=1)(self._certify)

    def frame(self, seq: int) -> bytes:
        base = self.start + seq * CUT
        envelope = Envelope(self.id, self.id, self.id, seq, base, base + CUT, b"host-%d" % self._number)
        plain = encode_frame(Batch(envelope, *self._tape.body(seq + self._number)))
        lengths, content = plain[:6] + struct.pack("<H", _SEAL_SIZE) + plain[8:16], plain[20:]
        content += self._certificates(envelope.until >> PERIOD_SHIFT) + self._previous
        self._previous = blake2b(lengths + content, digest_size=32).digest()
        content += self._key.sign(self._previous).signature
        return lengths + struct.pack("<I", google_crc32c.value(lengths + content)) + content

    def _certify(self, period: int) -> bytes:
        """Certifies one key at every level, which costs a verifier the same as a collector's many keys."""
        key = bytes(self._key.verify_key)
        places = (struct.pack("<BI", level, period >> DIGIT_BITS * (LEVELS - 1 - level)) for level in range(LEVELS))
        chain = (key + self._key.sign(b"backtrail key" + self.id + place + key).signature for place in places)
        return struct.pack("<I", period) + key + b"".join(chain)
