"""Replays a tape as a host of its own, in sealed frames."""

import struct
from functools import lru_cache
from hashlib import blake2b

import google_crc32c
from nacl.signing import SigningKey

from backtrail_ingest.integrity.seals import DIGIT_BITS, LEVELS, PERIOD_SHIFT
from backtrail_ingest.stream.events import Batch, Envelope
from backtrail_ingest.stream.frames import encode_frame
from bench.fleet.tapes import Tape

_SEAL_SIZE = 4 + 32 + LEVELS * 96 + 32 + 64


class ReplayedHost:
    def __init__(self, number: int, tape: Tape, start: int) -> None:
        self.id = blake2b(b"%d/%d" % (number, start), digest_size=16).digest()
        self.start = start
        self._number = number
        self.tape = tape
        self._key = SigningKey.generate()
        self._previous = bytes(32)
        self._certificates = lru_cache(maxsize=1)(self._certify)

    def frame(self, seq: int) -> bytes:
        base, until, objects, events = self.tape.cut(seq)
        times = self.start + base, self.start + until
        envelope = Envelope(self.id, self.id, self.id, seq, *times, b"host-%d" % self._number)
        plain = encode_frame(Batch(envelope, objects, events))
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
