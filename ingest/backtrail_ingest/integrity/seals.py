"""Checks the seal of one frame, which needs nothing but the frame. docs/reference/stream.md defines it."""

import struct
from functools import lru_cache
from hashlib import blake2b

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from backtrail_graph.model.types import Seal
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import FrameError, split_seal

PERIOD_SHIFT = 34
LEVELS = 4
DIGIT_BITS = 7

_CERTIFICATE = struct.Struct("32s64s")
_SEAL = struct.Struct(f"<I32s{LEVELS * _CERTIFICATE.size}s32s64s")


class ForgedError(FrameError):
    """A frame is not what the key in its seal signed."""


def check_seal(batch: Batch) -> Seal | None:
    """Verifies and returns a batch's seal, or None if it has none. The caller checks whose key it is."""
    if not batch.sealed:
        return None
    content, seal = split_seal(batch.sealed)
    if len(seal) != _SEAL.size:
        raise ForgedError("its seal has the wrong length")
    period, host_key, certificates, previous, signature = _SEAL.unpack(seal)
    digest = blake2b(content + seal[: -len(signature)], digest_size=32).digest()
    try:
        _key_of_period(batch.envelope.host, host_key, period, certificates).verify(digest, signature)
    except BadSignatureError:
        raise ForgedError("its signature is wrong") from None
    due = batch.envelope.until >> PERIOD_SHIFT
    if period < due:
        raise ForgedError("it was signed with a key that had expired")
    return Seal(host_key.hex(), period, previous, digest, late=period > due)


@lru_cache(maxsize=4096)
def _key_of_period(host: bytes, host_key: bytes, period: int, certificates: bytes) -> VerifyKey:
    key = VerifyKey(host_key)
    for level, (child, signature) in enumerate(_CERTIFICATE.iter_unpack(certificates)):
        prefix = period >> DIGIT_BITS * (LEVELS - 1 - level)
        key.verify(b"backtrail key" + host + struct.pack("<BI", level, prefix) + child, signature)
        key = VerifyKey(child)
    return key
