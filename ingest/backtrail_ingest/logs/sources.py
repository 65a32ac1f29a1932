"""Finds the files of an import, and merges their events by time."""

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
from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.file_parser import FileParser
from backtrail_ingest.logs.formats.base import LogEvent, Options
from backtrail_ingest.logs.formats.tracee import Tracee
from backtrail_ingest.logs.lines import DamagedError, LineSplitter, blocks_of
from backtrail_ingest.logs.report import Report
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import MAGIC, VERSION, read_recording

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

EventGroup = tuple[str, list[LogEvent]]
"""The name of a format, and consecutive events of one file in that format."""

_HOST_LOOKAHEAD = 20_000  # entries
_GROUP_SIZE = 256  # files that overlap take turns by this many entries, which ordering's window covers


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
    """Returns a source for each path, and for each file below a folder. `-` is standard input."""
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
                sources.setdefault(file.resolve(), Source(decode_escaped(bytes(file)), file, chosen=False))
        else:
            sources[path.resolve()] = (
                Source("stdin", None) if str(path) == "-" else Source(decode_escaped(bytes(path)), path)
            )
    return list(sources.values())


def is_recording(head: bytes) -> bool:
    """Returns whether a file's first block holds a frame, even after a damaged start."""
    return head.startswith(MAGIC) or MAGIC + VERSION.to_bytes(2, "little") in head


def batches_of(name: str, blocks: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[Batch]:
    """Yields the batches of a recording."""
    try:
        yield from read_recording(BufferedReader(_Stream(blocks)), name, warn)
    except DamagedError as error:
        warn(f"{name} is damaged, and was read only in part: {error}")


class _Stream(RawIOBase):
    """Presents an iterator of blocks as a file."""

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


def stretches(name: str, blocks: Iterable[bytes], options: Options, report: Report) -> Iterator[EventGroup]:
    """Yields a file's events in groups. Raises UnknownFormatError for a file with no known line."""
    return _with_the_files_host(_stretches(name, blocks, options, report))


def _with_the_files_host(read: Iterator[EventGroup]) -> Iterator[EventGroup]:
    """Gives the first host that a Tracee file names to its container events, which name none."""
    ahead: list[EventGroup] = []
    host = None
    for format, entries in read:
        ahead.append((format, entries))
        host = next((entry.host for entry in entries if entry.host), None)
        if host or format != Tracee.name or len(ahead) * _GROUP_SIZE > _HOST_LOOKAHEAD:
            break
    for format, entries in chain(ahead, read):
        for entry in entries if format == Tracee.name else ():
            entry.host = host and (entry.host or host)
        yield format, entries


def _stretches(name: str, blocks: Iterable[bytes], options: Options, report: Report) -> Iterator[EventGroup]:
    reader, splitter = FileParser(name, options, report), LineSplitter(name)
    try:
        for block in blocks:
            for format, entries in reader.read(splitter.lines(block)):
                for start in range(0, len(entries), _GROUP_SIZE):
                    yield format, entries[start : start + _GROUP_SIZE]
    except DamagedError as error:
        if options.strict or not reader.recognised:
            raise BadInputError(f"cannot read {name}: {error}") from error
        report.warn(f"{name} is damaged, and was read only in part: {error}")
    if last := splitter.rest():
        yield from reader.read([last], cut_short=True)
    reader.finish()


def merged(files: list[tuple[int, Callable[[], Iterator[EventGroup]]]]) -> Iterator[EventGroup]:
    """Merges files, given with their start times, by time. Each is opened only when its start is reached."""
    order = count()
    heap: list[tuple[int, int, Iterator[EventGroup], EventGroup | None]] = [
        (first, next(order), read(), None) for first, read in files
    ]
    heapq.heapify(heap)
    while heap:
        time, _, rest, stretch = heapq.heappop(heap)
        if stretch:
            yield stretch
        if following := next(rest, None):
            heapq.heappush(heap, (max(time, following[1][0].time), next(order), rest, following))
