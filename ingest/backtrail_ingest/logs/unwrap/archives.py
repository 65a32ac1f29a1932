"""Walks the files inside archives and compression, nested in any way. No member is written under its own name."""

import hashlib
import posixpath
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from tempfile import TemporaryFile
from typing import IO, Self

from backtrail_graph.errors import BadInputError
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.unwrap.streams import (
    Blocks,
    DamagedError,
    as_file,
    as_utf8,
    blocks_of,
    decompressed,
    gathered,
    is_compressed,
    peek,
)
from backtrail_ingest.logs.unwrap.unreadable import OFFICE_FILE

MOST_UNPACKED = 64 * 2**30
MOST_MEMBERS = 200_000
DEEPEST = 8
"""Each archive and each compression is one level."""

_LONGEST_HEADER = 2**20
_LONGEST_NAME = 4096
_TAR_READ = 2**14  # `tarfile` drops the whole of a read that meets the end of a cut file
_EXTENDED_HEADERS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE, b"X")
_ZIP_FAULTS = (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, EOFError)
_ENCRYPTED = 1


class LimitError(BadInputError):
    """An input unpacks to more than the limits allow."""


class Checksum:
    """Takes the SHA-256 of a file as it is stored, while its blocks pass."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._digest = blocks, hashlib.sha256()
        self.size = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        block = next(self._blocks)
        self._digest.update(block)
        self.size += len(block)
        return block

    def finish(self) -> str:
        """Reads the rest of the file, and returns its hash."""
        with suppress(DamagedError):
            for _ in self:
                pass
        return self._digest.hexdigest()


@dataclass
class Member:
    """A file that is no archive. It can be read only until the next is asked for."""

    path: str  # below those of the archives that hold it
    stored: Checksum
    modified: int = 0
    head: bytes = b""
    blocks: Blocks = field(default_factory=lambda: iter(()))  # decompressed, and UTF-8 if it was UTF-16
    link: str | None = None  # where it points, if it is a symbolic link
    archived: bool = False


class Unpacker:
    """Unpacks the inputs of one import, within the limits. `damaged` is told the path and cause of what it cannot."""

    def __init__(
        self,
        damaged: Callable[[str, str], None],
        tick: Callable[[], None] = lambda: None,
        most_unpacked: int = MOST_UNPACKED,
    ) -> None:
        self._damaged, self._tick, self._most_unpacked = damaged, tick, most_unpacked
        self._unpacked = self._members = 0

    def members(self, file: Member) -> Iterator[Member]:
        """Yields the files within a file, or else the file itself."""
        return self._open(file, file.stored, 0)

    def _open(self, file: Member, blocks: Blocks, depth: int) -> Iterator[Member]:
        if depth > DEEPEST:
            raise LimitError(f"{file.path} is packed more than {DEEPEST} levels deep; unpack it and import its files")
        try:
            head, blocks = peek(blocks)
            if _is_tar(head):
                yield from self._each(_of_tar(file, blocks), depth)
            elif is_compressed(head):
                yield from self._open(file, self._counted(file, decompressed(head, blocks)), depth + 1)
            elif head.startswith((b"PK\3\4", b"PK\5\6")) and not re.match(OFFICE_FILE, head):
                yield from self._each(self._of_zip(file, blocks), depth)
            else:
                head, blocks = peek(as_utf8(head, blocks))
                yield replace(file, head=head, blocks=blocks)
        except DamagedError as error:
            self._damaged(file.path, str(error))

    def _each(self, members: Iterator[Member | None], depth: int) -> Iterator[Member]:
        for member in members:
            self._members += 1
            self._tick()
            if self._members > MOST_MEMBERS:
                raise LimitError(f"the archives hold more than {MOST_MEMBERS:,} members; import only their logs")
            if member:
                yield from self._open(member, member.stored, depth + 1)

    def _counted(self, file: Member, blocks: Blocks) -> Blocks:
        for block in blocks:
            self._unpacked += len(block)
            self._check_size(file, self._unpacked)
            self._tick()
            yield block

    def _check_size(self, file: Member, size: int) -> None:
        if size > self._most_unpacked:
            raise LimitError(f"{file.path} unpacks past the limit of {self._most_unpacked >> 20:,} MiB; divide it")

    def _of_zip(self, file: Member, blocks: Blocks) -> Iterator[Member | None]:
        with TemporaryFile() as copy:  # a zip file lists its members at its end
            copy.writelines(blocks)
            try:
                archive = zipfile.ZipFile(copy)
            except _ZIP_FAULTS as error:
                raise DamagedError(f"the zip file's list of members is unreadable ({error})") from error
            self._check_size(file, self._unpacked + sum(entry.file_size for entry in archive.infolist()))
            for entry in archive.infolist():
                content = self._counted(file, _zip_blocks(archive, entry))
                member = _member(file, entry.filename.replace("\\", "/"), content, _zip_time(entry))
                if stat.S_ISLNK(entry.external_attr >> 16):
                    with suppress(DamagedError):
                        member.link = decode_escaped(next(content, b"")[:_LONGEST_NAME])
                yield None if entry.filename.endswith("/") else member


def _member(archive: Member, name: str, blocks: Blocks, modified: int) -> Member:
    inside = posixpath.normpath("/" + name[:_LONGEST_NAME].lstrip("/"))
    path = archive.path + decode_escaped(inside.encode(errors="surrogateescape"))
    return Member(path, Checksum(blocks), modified, archived=True)


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.TarError:
        return False
    return True


class _BoundedHeader(tarfile.TarInfo):
    """Refuses an extended header that `tarfile` would read into memory whatever its size."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (header.type in _EXTENDED_HEADERS and header.size > _LONGEST_HEADER):
            raise DamagedError("a header of the tar file has an impossible size")
        return header


def _of_tar(file: Member, blocks: Blocks) -> Iterator[Member | None]:
    try:
        # With `ignore_zeros`, tar files that were joined with `cat` are read whole, and a damaged header is passed.
        with tarfile.open(fileobj=as_file(blocks), mode="r|", tarinfo=_BoundedHeader, ignore_zeros=True) as archive:
            for entry in archive:
                content = archive.extractfile(entry) if entry.isfile() else None
                member = _member(file, entry.name, _tar_blocks(content), int(entry.mtime) * SECOND)
                member.link = entry.linkname if entry.issym() else None
                yield member if content or member.link else None
    except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
        raise DamagedError(str(error)) from error


def _tar_blocks(content: IO[bytes] | None) -> Blocks:
    return gathered(blocks_of(content, _TAR_READ)) if content else iter(())


def _zip_blocks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Blocks:
    if entry.flag_bits & _ENCRYPTED:
        raise DamagedError("it is encrypted; unpack the zip file with its password, and import the folder")
    try:
        content = archive.open(entry)
    except _ZIP_FAULTS as error:
        raise DamagedError(str(error)) from error
    with content:
        yield from blocks_of(content)


def _zip_time(entry: zipfile.ZipInfo) -> int:
    try:
        return int(datetime(*entry.date_time, tzinfo=UTC).timestamp()) * SECOND
    except ValueError:
        return 0
