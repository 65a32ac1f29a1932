"""The files of an import, each read as far as is needed to merge them all by time."""

import heapq
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from io import BufferedIOBase, BufferedReader, RawIOBase
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, cast

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import shown
from backtrail_ingest.logs.file_parser import FileReader
from backtrail_ingest.logs.formats.base import Entry, Options
from backtrail_ingest.logs.formats.tracee import Tracee
from backtrail_ingest.logs.lines import DamagedError, LineCutter, blocks_of
from backtrail_ingest.logs.report import Report
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import MAGIC, VERSION
from backtrail_ingest.stream.recording import read_recording

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Stretch = tuple[str, list[Entry]]
"""Entries that follow each other in one file, with the name of their format."""

_HOST_LOOKAHEAD = 20_000  # entries
_STRETCH = 256  # files that overlap take turns by this many entries, which ordering's window covers


@dataclass
class Source:
    name: str
    path: Path | None  # None for standard input
    chosen: bool = True  # by the user, and not merely found in a folder
    position: int = 0  # in the file as it is stored

    @property
    def rereadable(self) -> bool:
        return self.path is not None and self.path.is_file()

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path and self.rereadable else 0

    def open(self) -> AbstractContextManager[BufferedIOBase]:
        try:
            return self.path.open("rb") if self.path else nullcontext(cast(BufferedIOBase, sys.stdin.buffer))
        except OSError as error:
            raise BadInputError(f"cannot read {self.name}: {error.strerror}") from error

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            seekable = stream.seekable()
            for block in blocks_of(stream):
                self.position = stream.tell() if seekable else self.position + len(block)
                yield block


def sources_of(paths: Iterable[Path]) -> list[Source]:
    """`-` is standard input. A folder stands for all files below it."""
    sources: dict[Path, Source] = {}
    for path in paths:
        if path.is_dir():
            try:
                next(path.iterdir(), None)
            except OSError as error:
                raise BadInputError(f"cannot read {path}: {error.strerror}") from error
            if not (files := sorted(file for file in path.rglob("*") if file.is_file())):
                raise BadInputError(f"{path} holds no files")
            for file in files:
                sources.setdefault(file.resolve(), Source(shown(bytes(file)), file, chosen=False))
        else:
            sources[path.resolve()] = Source("stdin", None) if str(path) == "-" else Source(shown(bytes(path)), path)
    return list(sources.values())


def is_recording(head: bytes) -> bool:
    """One that is damaged at its start has a frame further on."""
    return head.startswith(MAGIC) or MAGIC + VERSION.to_bytes(2, "little") in head


def batches_of(name: str, blocks: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[Batch]:
    """Those of a recording."""
    try:
        yield from read_recording(BufferedReader(_Stream(blocks)), name, warn)
    except DamagedError as error:
        warn(f"{name} is damaged, and was read only in part: {error}")


class _Stream(RawIOBase):
    """Blocks as a file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._block = self._block or memoryview(next(self._blocks, b""))
        target = memoryview(buffer)
        size = min(len(target), len(self._block))
        target[:size], self._block = self._block[:size], self._block[size:]
        return size


def stretches(name: str, blocks: Iterable[bytes], options: Options, report: Report) -> Iterator[Stretch]:
    """Raises UnknownFormatError for a file with no known line."""
    return _with_the_files_host(_stretches(name, blocks, options, report))


def _with_the_files_host(read: Iterator[Stretch]) -> Iterator[Stretch]:
    """Tracee names the host only outside containers. The first name, if it comes soon, stands for the other events."""
    ahead: list[Stretch] = []
    host = None
    for format, entries in read:
        ahead.append((format, entries))
        host = next((entry.host for entry in entries if entry.host), None)
        if host or format != Tracee.name or len(ahead) * _STRETCH > _HOST_LOOKAHEAD:
            break
    for format, entries in chain(ahead, read):
        for entry in entries if format == Tracee.name else ():
            entry.host = host and (entry.host or host)
        yield format, entries


def _stretches(name: str, blocks: Iterable[bytes], options: Options, report: Report) -> Iterator[Stretch]:
    reader, cutter = FileReader(name, options, report), LineCutter(name)
    try:
        for block in blocks:
            for format, entries in reader.read(cutter.lines(block)):
                for start in range(0, len(entries), _STRETCH):
                    yield format, entries[start : start + _STRETCH]
    except DamagedError as error:
        if options.strict or not reader.recognised:
            raise BadInputError(f"cannot read {name}: {error}") from error
        report.warn(f"{name} is damaged, and was read only in part: {error}")
    if last := cutter.rest():
        yield from reader.read([last], cut_short=True)
    reader.finish()


def merged(files: list[tuple[int, Callable[[], Iterator[Stretch]]]]) -> Iterator[Stretch]:
    """Takes files with the times at which they begin. Each is opened only when its turn comes."""
    order = count()
    heap: list[tuple[int, int, Iterator[Stretch], Stretch | None]] = [
        (first, next(order), read(), None) for first, read in files
    ]
    heapq.heapify(heap)
    while heap:
        time, _, rest, stretch = heapq.heappop(heap)
        if stretch:
            yield stretch
        if following := next(rest, None):
            heapq.heappush(heap, (max(time, following[1][0].time), next(order), rest, following))
