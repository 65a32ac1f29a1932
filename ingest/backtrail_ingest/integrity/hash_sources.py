"""Reads the hashes of a set from a list, an IMA list, a folder, a tar file or a Debian package."""

import hashlib
import os
import posixpath
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from backtrail_graph.errors import BadInputError
from backtrail_ingest.integrity import ima
from backtrail_ingest.integrity.hash_lists import Hashed, parse_hash_list
from backtrail_ingest.logs.sources import sources_of
from backtrail_ingest.logs.unwrap.archives import Checksum, Member, Unpacker
from backtrail_ingest.logs.unwrap.lines import lines_in
from backtrail_ingest.logs.unwrap.streams import DamagedError
from backtrail_ingest.logs.unwrap.unreadable import is_binary


def read_hashes(source: Path, *, root: bool = False, bad: bool = False) -> Iterator[Hashed]:
    """Yields the hashes of a source. With `root`, paths in a folder are taken as if the folder were /.

    With `bad`, a list within a folder or an archive gives the hashes that it lists, and not its own.
    """
    try:
        if bad and source.suffix != ".deb":
            yield from _of_indicators(source)
        elif source.is_dir():
            yield from _of_folder(source.resolve(), root)
        elif source.suffix == ".deb":
            yield from _of_package(source)
        elif source.is_file() and _is_ima_list(source):
            yield from _of_ima_list(source)
        elif source.is_file() and tarfile.is_tarfile(source):
            with source.open("rb") as stream:
                yield from _of_tar(stream)
        else:
            yield from (hashed for member in _members(source) for hashed in _listed(member))
    except OSError as error:
        raise BadInputError(f"cannot read {error.filename or source}: {error.strerror or error}") from error
    except (tarfile.TarError, EOFError, DamagedError) as error:
        raise BadInputError(f"cannot unpack {source}: {error}") from error


def _members(source: Path) -> Iterator[Member]:
    def refuse(path: str, cause: str) -> None:
        raise BadInputError(f"cannot read {path}: {cause}")

    unpacker = Unpacker(refuse)
    for file in sources_of([source]):
        yield from unpacker.members(Member(file.name, Checksum(file.blocks()), archived=not file.chosen))


def _listed(member: Member) -> list[Hashed]:
    return list(parse_hash_list(member.path, map(os.fsdecode, lines_in(member.blocks))))


def _of_indicators(source: Path) -> Iterator[Hashed]:
    """Yields the hashes of a list, or of the lists and the samples within a folder or an archive."""
    for member in (member for member in _members(source) if not member.link):
        listed = []
        if not member.archived:
            yield from _listed(member)
            continue
        if not is_binary(member.head) and not member.head.startswith(b"#!"):
            with suppress(BadInputError):
                listed = _listed(member)
        name = member.path if source.is_dir() else member.path.removeprefix(str(source))
        yield from listed or [Hashed(member.stored.finish(), os.fsencode(name))]


def _is_ima_list(source: Path) -> bool:
    with source.open("rb") as file:
        return ima.is_list(file.read(ima.HEAD_BYTES))


def _of_ima_list(source: Path) -> Iterator[Hashed]:
    for entry in ima.read_list(source.read_bytes()):
        if entry.is_violation or entry.path == b"boot_aggregate":
            continue
        if entry.algorithm != "sha256":
            raise BadInputError(f"entry {entry.number} of {source} has no SHA-256; boot the host with ima_hash=sha256")
        yield Hashed(entry.digest, entry.path)


def _of_folder(folder: Path, root: bool) -> Iterator[Hashed]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, _, names in os.walk(folder, onerror=refuse):
        for path in (Path(parent, name) for name in names):
            if path.is_file() and not path.is_symlink():
                with path.open("rb") as file:
                    sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                yield Hashed(sha256, bytes("/" / path.relative_to(folder) if root else path))


def _of_tar(stream: IO[bytes]) -> Iterator[Hashed]:
    with tarfile.open(fileobj=stream, mode="r|*") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
                yield Hashed(sha256, os.fsencode(posixpath.normpath("/" + member.name.lstrip("/"))))


def _of_package(source: Path) -> Iterator[Hashed]:
    """Hashes the files of a Debian package, whose own list has only MD5 sums."""
    command = ["dpkg-deb", "--fsys-tarfile", str(source.absolute())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as unpacking:
        assert unpacking.stdout
        yield from _of_tar(unpacking.stdout)
        unpacking.stdout.read()
    if unpacking.returncode:
        raise BadInputError(f"{source} is not a whole Debian package")
