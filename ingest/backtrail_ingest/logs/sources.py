"""Finds the inputs of an import."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.unwrap.archives import Checksum, Member, Unpacker
from backtrail_ingest.logs.unwrap.streams import Blocks, DamagedError, as_file, blocks_of
from backtrail_ingest.stream.events import Batch
from backtrail_ingest.stream.frames import MAGIC, VERSION, read_recording


@dataclass
class Source:
    name: str
    path: Path | None = None
    chosen: bool = True  # by the user, and not merely found in a folder
    stream: IO[bytes] | None = None  # what is read if there is no path
    size: int = 0  # 0 if it is not known
    modified: int = 0
    link: str | None = None  # where it points, if it is a symbolic link that is not followed

    def blocks(self) -> Blocks:
        """Yields the content as it is stored."""
        if self.link:
            return
        try:
            opened = self.path.open("rb") if self.path else nullcontext(self.stream or sys.stdin.buffer)
        except OSError as error:
            raise DamagedError(error.strerror) from error
        with opened as stream:
            yield from blocks_of(stream)


def sources_of(paths: Iterable[Path]) -> list[Source]:
    """Returns a source for each path, and for each file below a folder. `-` is standard input."""
    sources: dict[Path, Source] = {}
    for path in paths:
        try:
            if str(path) == "-":
                sources[path] = Source("stdin")
            elif not path.is_dir():
                sources[path.resolve()] = _source(path, chosen=True)
            elif found := _below(path):
                sources = found | sources
            else:
                raise BadInputError(f"{path} holds no files")
        except OSError as error:
            raise BadInputError(f"cannot read {path}: {error.strerror}") from error
    return sorted(sources.values(), key=lambda source: source.name)


def _source(path: Path, *, chosen: bool) -> Source:
    status = path.stat()
    return Source(decode_escaped(bytes(path)), path, chosen, None, status.st_size, status.st_mtime_ns)


def _below(folder: Path) -> dict[Path, Source]:
    next(folder.iterdir(), None)  # raises if the folder cannot be read, which `rglob` would hide
    found = {}
    for path in sorted(folder.rglob("*")):
        if path.name == "localtime" and path.is_symlink():  # in a copied disk, it points into this machine's files
            found[path] = Source(decode_escaped(bytes(path)), chosen=False, link=decode_escaped(bytes(path.readlink())))
        elif path.is_file():
            found.setdefault(path.resolve(), _source(path, chosen=False))
    return found


def is_recording(head: bytes) -> bool:
    """Returns whether a file's first block holds a frame, even after a damaged start."""
    return head.startswith(MAGIC) or MAGIC + VERSION.to_bytes(2, "little") in head


def batches_of(name: str, blocks: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[Batch]:
    """Yields the batches of a recording."""
    try:
        yield from read_recording(as_file(blocks), name, warn)
    except DamagedError as error:
        warn(f"{name} is damaged, and was read only in part: {error}")


def recorded_batches(sources: list[Source], warn: Callable[[str], None]) -> Iterator[Batch]:
    """Yields the batches of sources that are all recordings, packed or not."""
    unpacker = Unpacker(lambda path, cause: warn(f"{path} is damaged, and was read only in part: {cause}"))
    for source in sources:
        for member in unpacker.members(Member(source.name, Checksum(source.blocks()))):
            yield from batches_of(member.path, member.blocks, warn)
