"""Reads the hashes of a set from a list, a folder, a tar file or a Debian package."""

import hashlib
import os
import posixpath
import re
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from backtrail_graph.errors import BadInputError

_LINE = re.compile(r'\\?"?(?P<hash>[0-9a-fA-F]{64})"?(?:(?: [ *]|[\s,;]+)(?P<name>.*))?')
_TAGGED_LINE = re.compile(r"\\?SHA256 ?\((?P<name>.*)\) ?= (?P<hash>[0-9a-fA-F]{64})")
_LONGEST_LINE = 16_384


class Hashed(NamedTuple):
    sha256: str
    name: bytes  # a path, if it starts with a slash


def read_hashes(source: Path, *, root: bool = False) -> Iterator[Hashed]:
    """Yields the hashes of a source. With `root`, paths in a folder are taken as if the folder were /."""
    try:
        if source.is_dir():
            yield from _of_folder(source.resolve(), root)
        elif source.suffix == ".deb":
            yield from _of_package(source)
        elif source.is_file() and tarfile.is_tarfile(source):
            with source.open("rb") as stream:
                yield from _of_tar(stream)
        else:
            yield from _of_list(source)
    except OSError as error:
        raise BadInputError(f"cannot read {error.filename or source}: {error.strerror or error}") from error
    except (tarfile.TarError, EOFError) as error:
        raise BadInputError(f"cannot unpack {source}: {error}") from error


def _of_list(source: Path) -> Iterator[Hashed]:
    with source.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, raw in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            line = raw.strip()
            if match := _LINE.fullmatch(line) or _TAGGED_LINE.fullmatch(line):
                yield Hashed(match["hash"].lower(), os.fsencode(match["name"] or ""))
            elif line and not line.startswith("#"):
                raise BadInputError(f"{source}:{number} holds no SHA-256; write lines as sha256sum does")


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
