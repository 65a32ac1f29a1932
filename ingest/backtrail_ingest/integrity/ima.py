"""Reads the kernel's IMA measurement list, in either of its forms, and replays it."""

import hashlib
import io
import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backtrail_graph.errors import BadInputError

PCR = 10
HEAD_BYTES = 64  # enough for `is_list`

_FIELDS = {b"ima-ng": 2, b"ima-sig": 3, b"ima-buf": 3}
_VIOLATION = bytes(20)
_FIRST_ENTRY = re.compile(rb" ?\d+ [0-9a-f]{40} ima|.\0\0\0.{20}.\0\0\0ima", re.DOTALL)


class ImaEntry(NamedTuple):
    number: int  # from 1, as its line in the ASCII list
    pcr: int
    template_hash: bytes
    data: bytes  # what the kernel hashed into the PCR
    algorithm: str
    digest: str
    path: bytes

    @property
    def is_violation(self) -> bool:
        """Whether the file was open for reading and writing at once, so that what was read is unknown."""
        return self.template_hash == _VIOLATION

    @property
    def is_consistent(self) -> bool:
        return self.is_violation or hashlib.sha1(self.data).digest() == self.template_hash


def is_list(head: bytes) -> bool:
    """Returns whether a file that begins with these bytes is an IMA list."""
    return bool(_FIRST_ENTRY.match(head))


def read_list(content: bytes) -> list[ImaEntry]:
    # The binary list begins with a PCR's number in four bytes.
    records = _binary_records(content) if b"\0" in content[:4] else _ascii_records(content)
    entries: list[ImaEntry] = []
    try:
        for pcr, template_hash, template, data in records:
            entries.append(_entry(len(entries) + 1, pcr, template_hash, template, data))
    except ValueError as error:
        raise BadInputError(f"entry {len(entries) + 1} of the IMA list cannot be read: {error}") from error
    if not entries:
        raise BadInputError("the IMA list is empty")
    return entries


def replay(entries: Iterable[ImaEntry]) -> Iterator[tuple[ImaEntry, bytes]]:
    """Yields each entry that extends PCR 10, with the PCR's SHA-256 value after it."""
    value = bytes(32)
    for entry in entries:
        if entry.pcr == PCR:
            extension = b"\xff" * 32 if entry.is_violation else hashlib.sha256(entry.data).digest()
            value = hashlib.sha256(value + extension).digest()
            yield entry, value


Record = tuple[int, bytes, bytes, bytes]


def _take(stream: io.BytesIO, size: int) -> bytes:
    taken = stream.read(size)
    if len(taken) < size:
        raise ValueError("it is cut short")
    return taken


def _number(stream: io.BytesIO) -> int:
    return int.from_bytes(_take(stream, 4), "little")


def _sized(stream: io.BytesIO) -> bytes:
    return _take(stream, _number(stream))


def _binary_records(content: bytes) -> Iterator[Record]:
    stream = io.BytesIO(content)
    while stream.tell() < len(content):
        yield _number(stream), _take(stream, 20), _known(_sized(stream)), _sized(stream)


def _ascii_records(content: bytes) -> Iterator[Record]:
    """Parses the ASCII list. Spaces separate its fields, since the kernel writes those in names as underscores."""
    for line in content.replace(b"\r\n", b"\n").rstrip().split(b"\n") if content.strip() else ():
        words = line.lstrip().split(b" ")
        if len(words) < 5:
            raise ValueError("it has too few fields; if a file's name holds a line break, use the binary list")
        pcr, template_hash, template, file_hash, path, *rest = words
        algorithm, _, digest = file_hash.rpartition(b":")
        fields = [algorithm + b":\0" + _unhex(digest), path + b"\0", _unhex(b"".join(rest))]
        data = b"".join(struct.pack("<I", len(field)) + field for field in fields[: _FIELDS[_known(template)]])
        yield int(pcr), _unhex(template_hash), template, data


def _unhex(text: bytes) -> bytes:
    return bytes.fromhex(text.decode())


def _known(template: bytes) -> bytes:
    if template not in _FIELDS:
        raise ValueError(f"its template is {template[:20].decode(errors='replace')!r}, not ima-ng, ima-sig or ima-buf")
    return template


def _entry(number: int, pcr: int, template_hash: bytes, template: bytes, data: bytes) -> ImaEntry:
    stream = io.BytesIO(data)
    file_hash, path = [_sized(stream) for _ in range(_FIELDS[template])][:2]
    algorithm, _, digest = file_hash.partition(b":\0")
    return ImaEntry(number, pcr, template_hash, data, algorithm.decode(), digest.hex(), path.removesuffix(b"\0"))
