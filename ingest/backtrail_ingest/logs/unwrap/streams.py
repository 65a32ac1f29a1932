"""Works on content that arrives as blocks of bytes: looks at its start, decompresses it and decodes it."""

import gzip
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, iterdecode
from collections.abc import Iterator
from io import BufferedIOBase, BufferedReader, RawIOBase
from itertools import chain
from typing import IO, TYPE_CHECKING, cast

from xopen import xopen

from backtrail_graph.errors import BacktrailError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK = 2**18

Blocks = Iterator[bytes]

_HEAD = 2**13
_GZIP = b"\x1f\x8b"
_COMPRESSED = (_GZIP, b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd")


class DamagedError(Exception):
    """The rest of a file cannot be read."""


def blocks_of(file: IO[bytes] | BufferedIOBase, size: int = BLOCK) -> Blocks:
    """Yields what a file holds, each block as soon as it can be read."""
    try:
        while block := cast(BufferedIOBase, file).read1(size):
            yield block
    except BacktrailError:
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise DamagedError(str(error) or type(error).__name__) from error


def as_file(blocks: Blocks) -> BufferedReader:
    return BufferedReader(_Stream(blocks), BLOCK)


def peek(blocks: Blocks) -> tuple[bytes, Blocks]:
    """Returns the first few kilobytes or more, and the whole content. Damage after the first byte is raised later."""
    head = b""
    try:
        while len(head) < _HEAD and (block := next(blocks, b"")):
            head += block
    except DamagedError as error:
        if not head:
            raise
        return head, _failing(head, error)
    return head, chain([head] if head else [], blocks)


def _failing(head: bytes, error: DamagedError) -> Blocks:
    yield head
    raise error


def is_compressed(head: bytes) -> bool:
    return head.startswith(_COMPRESSED)


def decompressed(head: bytes, blocks: Blocks) -> Blocks:
    # xopen's faster gzip drops the last block that it has decoded if the file turns out to be cut short.
    with gzip.open(as_file(blocks)) if head.startswith(_GZIP) else xopen(as_file(blocks), "rb", threads=0) as content:
        yield from gathered(blocks_of(content))


def gathered(pieces: Iterator[bytes]) -> Blocks:
    """Joins small pieces into blocks. Those before any damage are yielded before it is raised."""
    block = bytearray()
    try:
        for piece in pieces:
            block += piece
            if len(block) >= BLOCK:
                yield bytes(block)
                block.clear()
    except DamagedError:
        if block:
            yield bytes(block)
        raise
    if block:
        yield bytes(block)


def as_utf8(head: bytes, blocks: Blocks) -> Blocks:
    """Converts UTF-16 that has a byte-order mark, and leaves the bytes of any other text as they are."""
    if not head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return blocks
    return (text.encode() for text in iterdecode(blocks, "utf-16", "replace"))


class _Stream(RawIOBase):
    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._block = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._block = self._block or memoryview(next(self._blocks, b""))
        target = memoryview(buffer)
        size = min(len(target), len(self._block))
        target[:size], self._block = self._block[:size], self._block[size:]
        return size
