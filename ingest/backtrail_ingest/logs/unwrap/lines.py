"""Splits text into lines."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from backtrail_ingest.logs.unwrap.streams import Blocks, DamagedError, gathered

LONGEST_LINE = 16 * 2**20

TOO_LONG = b"<a line past the limit of its length>"
"""Stands for a line past the limit."""

_LONGEST_SKIP = 16 * LONGEST_LINE
_SOME_ZEROS = bytes(4)
_ZEROS = re.compile(rb"\0{4,}")


class LineSplitter:
    """Splits blocks into lines at any line ending, drops a byte-order mark, and shortens runs of zeros."""

    def __init__(self) -> None:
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
        lines = (_ZEROS.sub(_SOME_ZEROS, block) if b"\0" in block else block).splitlines()
        unfinished = lines.pop() if lines and not block.endswith((b"\n", b"\r")) else b""
        if lines and self._length:
            self._keep(lines[0])
            lines[0] = self.rest()
        self._keep(unfinished)
        return lines

    def text(self, block: bytes) -> bytes:
        """Returns the same lines as `lines` does, each ended with a line feed."""
        start, end = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        if not start or b"\r" in block or b"\0" in block:
            return b"\n".join([*self.lines(block), b""])
        text = b"\n".join([*self.lines(block[:start]), block[start:end]])
        self._keep(block[end:])
        return text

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
            raise DamagedError(f"a line is far past the limit of {LONGEST_LINE >> 20} MiB")


def unpadded(line: bytes) -> list[bytes]:
    """Returns the records of a line. After a crash, zeros stand between one that was cut short and the next."""
    return _ZEROS.split(line)


def joined(lines: Iterator[bytes]) -> Blocks:
    """Ends each line, and gathers the lines into blocks."""
    return gathered(line + b"\n" for line in lines)


def lines_in(blocks: Blocks) -> Iterator[bytes]:
    splitter = LineSplitter()
    for block in blocks:
        yield from splitter.lines(block)
    if last := splitter.rest():
        yield last
