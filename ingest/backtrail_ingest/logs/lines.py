"""Opens a log, compressed or not, and splits it into lines."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedIOBase
from typing import cast

from xopen import xopen

from backtrail_graph.errors import BadInputError

LONGEST_LINE = 16 * 2**20
BLOCK = 2**18

TOO_LONG = b"\n"
"""Stands for a line past the limit; no real line can equal it."""

_LONGEST_SKIP = 16 * LONGEST_LINE


class DamagedError(Exception):
    """The rest of a file cannot be read."""


def blocks_of(stream: BufferedIOBase) -> Iterator[bytes]:
    """Yields the decompressed content of a stream, each block as soon as it can be read."""
    try:
        with cast(BufferedIOBase, xopen(stream, "rb", threads=0)) as content:  # type: ignore[call-overload]
            while block := content.read1(BLOCK):
                yield block
    except Exception as error:  # each decompressor has an error class of its own
        raise DamagedError(str(error) or type(error).__name__) from error


class LineSplitter:
    """Splits blocks into lines at any line ending, and drops a byte-order mark."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._pieces: list[bytes] = []
        self._length = 0  # of the unfinished line
        self._started = False
        self._after_cr = False

    def lines(self, block: bytes) -> list[bytes]:
        if not self._started:
            block, self._started = block.removeprefix(BOM_UTF8), True
        if self._after_cr:
            block = block.removeprefix(b"\n")
        self._after_cr = block.endswith(b"\r")
        lines = block.splitlines()
        unfinished = lines.pop() if lines and not block.endswith((b"\n", b"\r")) else b""
        if lines and self._length:
            self._keep(lines[0])
            lines[0] = self.rest()
        self._keep(unfinished)
        return lines

    def rest(self) -> bytes:
        """Returns and forgets the unfinished last line."""
        line = TOO_LONG if self._length > LONGEST_LINE else b"".join(self._pieces)
        self._pieces, self._length = [], 0
        return line

    def _keep(self, piece: bytes) -> None:
        self._length += len(piece)
        if self._length <= LONGEST_LINE:
            self._pieces.append(piece)
        elif self._length > _LONGEST_SKIP:
            raise BadInputError(f"{self._name} has a line far past the limit of {LONGEST_LINE >> 20} MiB")
