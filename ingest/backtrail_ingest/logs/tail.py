"""Reads a growing file in whole lines, across rotation and truncation, as `tail -F` does."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from backtrail_graph.errors import BadInputError

_POLL_SECONDS = 0.2
_HEAD_BYTES = 512


class Position(Struct, frozen=True):
    """How far one file has been read."""

    inode: int = 0
    offset: int = 0
    lines: int = 0
    head: bytes = b""  # the file's first bytes, which reveal that it was truncated and has grown again

    def after(self, data: bytes) -> "Position":
        head = (self.head + data[:_HEAD_BYTES])[:_HEAD_BYTES]
        return Position(self.inode, self.offset + len(data), self.lines + data.count(b"\n"), head)

    def is_in(self, descriptor: int) -> bool:
        """Returns whether the open file is the one that was read, and has only grown since."""
        status = os.fstat(descriptor)
        same_head = os.pread(descriptor, len(self.head), 0) == self.head
        return status.st_ino == self.inode and status.st_size >= self.offset and same_head


class Chunk(NamedTuple):
    """Lines of a followed file. `start.offset` is 0 where a new file begins."""

    data: bytes
    start: Position
    at_end: bool  # nothing more had been written


def tail(path: Path, size: int, stop: threading.Event, resume: Position | None = None) -> Iterator[Chunk]:
    """Yields chunks of at most `size` bytes until `stop` is set, and an empty chunk after each idle wait.

    A chunk ends within a line only if that line is longer than `size`, or is the last of a rotated file. A file that
    does not exist is waited for.
    """
    position = resume or Position()
    while not stop.is_set():
        try:
            with path.open("rb") as file:
                for chunk in _until_rotated(path, file.fileno(), size, stop, position):
                    yield chunk
                    position = chunk.start.after(chunk.data)
        except FileNotFoundError:
            stop.wait(_POLL_SECONDS)
            yield Chunk(b"", position, at_end=True)
        except OSError as error:
            raise BadInputError(f"cannot read {path}: {error.strerror}") from error


def _until_rotated(
    path: Path, descriptor: int, size: int, stop: threading.Event, position: Position
) -> Iterator[Chunk]:
    stopping = False
    while not stopping:
        stopping = stop.is_set()  # one more read follows, for what was written during the last wait
        if not position.is_in(descriptor):
            position = Position(os.fstat(descriptor).st_ino)
        # A writer goes on with a renamed file until it is told to open the new one, so check before reading.
        rotated = _has_successor(path, position.inode)
        read = os.pread(descriptor, size, position.offset)
        data = read[: read.rfind(b"\n") + 1] or (read if rotated or len(read) == size else b"")
        if not data and rotated:
            return
        if not data:
            stop.wait(_POLL_SECONDS)
        yield Chunk(data, position, at_end=len(read) < size)
        position = position.after(data)


def _has_successor(path: Path, inode: int) -> bool:
    """Returns whether another file has taken the name, and has been written to."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    return status.st_ino != inode and status.st_size > 0
