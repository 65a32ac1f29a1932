"""Reads a recording while the collector writes it, as one file or as a folder of segments."""

import fnmatch
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from backtrail_graph.errors import BadInputError
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import MAGIC, MAX_FRAME, Damage, read_frames

_SEGMENT_NAME = "[0-9]" * 12 + ".btr"
_BYTES_PER_READ = 2 * MAX_FRAME


def segment_files(folder: Path, first: str = "") -> list[Path]:
    """Returns a folder's segments, oldest first. If `first` is among them, it leaves out the older ones."""
    try:
        names = sorted(fnmatch.filter(os.listdir(folder), _SEGMENT_NAME))  # noqa: PTH208  A follower asks often.
    except OSError as error:
        raise BadInputError(f"cannot read {folder}: {error.strerror}") from error
    return [folder / name for name in names[names.index(first) if first in names else 0 :]]


def is_recording(path: Path) -> bool:
    """Returns whether the path is, or is named like, a recording or a folder of segments."""
    if path.is_dir():
        return bool(segment_files(path)) or not any(path.iterdir())
    if path.suffix == ".btr" or not path.is_file():
        return path.suffix == ".btr"
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


class RecordingFollower:
    """Yields each frame of a growing recording once."""

    def __init__(self, path: Path, warn: Callable[[str], None], first_segment: str | None = None) -> None:
        self._path = path
        self._warn = warn
        self._file = path / first_segment if first_segment and path.is_dir() else None
        self._offset = 0

    @property
    def segment(self) -> str:
        """The name of the file that is being read. All before it have been yielded."""
        return self._file.name if self._file else ""

    def read(self) -> Iterator[Batch]:
        """Yields the batches that have been written since the last call."""
        files = segment_files(self._path, self.segment) if self._path.is_dir() else [self._path]
        if self._file not in files:  # It has aged out, or the folder was emptied and its numbers begin again.
            self._file = None
        for file in files:
            if file != self._file:
                self._file, self._offset = file, 0
            while chunk := self._next_chunk(file):
                start = self._offset
                yield from self._batches_in(chunk, complete=file != files[-1])
                if self._offset == start:
                    break

    def _next_chunk(self, file: Path) -> bytes:
        try:
            with file.open("rb") as stream:
                if stream.seek(0, io.SEEK_END) < self._offset:  # It has been replaced.
                    self._offset = 0
                stream.seek(self._offset)
                return stream.read(_BYTES_PER_READ)
        except FileNotFoundError:  # It has aged out, or is yet to be written.
            return b""
        except OSError as error:
            raise BadInputError(f"cannot read {file}: {error.strerror}") from error

    def _batches_in(self, chunk: bytes, *, complete: bool) -> Iterator[Batch]:
        start, is_last = self._offset, len(chunk) < _BYTES_PER_READ
        for item in read_frames(io.BytesIO(chunk)):
            if not isinstance(item, Damage):
                self._offset = start + item.offset + len(item.raw)
                yield item.batch
            # What is unreadable at the end may be a frame of which the rest is still to come.
            elif not item.at_end or (complete and is_last) or item.length > MAX_FRAME:
                length = item.length - (MAX_FRAME if item.at_end and not (complete and is_last) else 0)
                self._warn(f"{self._file}: skipped {length:,} bytes at offset {start + item.offset}: {item.cause}")
                self._offset = start + item.offset + length
