"""Stores the archive's objects in a folder, or in a bucket of S3-compatible storage."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error

from backtrail_graph.errors import BadInputError, UnreachableError

REQUESTS_AT_ONCE = 8


class ArchiveStorage(Protocol):
    def put(self, name: str, content: bytes) -> None:
        """Writes an object atomically. It is durable when this returns."""

    def get(self, name: str, offset: int = 0, length: int = 0) -> bytes:
        """Returns so many bytes of an object, or with a length of 0 all the rest."""

    def names(self, folder: str) -> Iterator[str]:
        """Yields the names of the objects below `folder`, sorted."""


def open_archive_storage(location: str) -> ArchiveStorage:
    if location.startswith("s3://"):
        return _Bucket(location)
    if "://" in location:
        raise BadInputError(f"{location!r} is not an archive; give a folder, or s3://BUCKET[/PREFIX]")
    return _Folder(Path(location))


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, content: bytes) -> None:
        path = self._root / name
        draft = path.with_suffix(f".{secrets.token_hex(4)}.part")  # two indexers may write the same name
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                draft.rename(path)
            finally:
                draft.unlink(missing_ok=True)
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def get(self, name: str, offset: int = 0, length: int = 0) -> bytes:
        with self._explained(), (self._root / name).open("rb") as file:
            file.seek(offset)
            return file.read(length or -1)

    def names(self, folder: str) -> Iterator[str]:
        paths = (path for path in (self._root / folder).rglob("*.*") if path.suffix != ".part")
        return iter(sorted(path.relative_to(self._root).as_posix() for path in paths))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnreachableError(f"cannot use the archive in {self._root}: {error.strerror}") from error


class _Bucket:
    """An S3 bucket. Credentials come only from the environment; no cloud metadata service is ever asked."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        key, secret = os.environ.get("AWS_ACCESS_KEY_ID"), os.environ.get("AWS_SECRET_ACCESS_KEY")
        if not key or not secret:
            raise BadInputError("an archive in S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        with self._explained():
            server = urlsplit(os.environ.get("AWS_ENDPOINT_URL") or "https://s3.amazonaws.com")
            if server.scheme not in ("http", "https"):
                raise BadInputError("AWS_ENDPOINT_URL must look like https://HOST[:PORT]")
            self._client = Minio(
                endpoint=server.netloc,
                access_key=key,
                secret_key=secret,
                session_token=os.environ.get("AWS_SESSION_TOKEN"),
                secure=server.scheme == "https",
                region=os.environ.get("AWS_REGION"),
                http_client=urllib3.PoolManager(timeout=30, retries=2, maxsize=REQUESTS_AT_ONCE),
            )

    def put(self, name: str, content: bytes) -> None:
        with self._explained():
            self._client.put_object(self._bucket, self._prefix + name, io.BytesIO(content), len(content))

    def get(self, name: str, offset: int = 0, length: int = 0) -> bytes:
        with self._explained(), self._client.get_object(self._bucket, self._prefix + name, offset, length) as response:
            return response.read()

    def names(self, folder: str) -> Iterator[str]:
        with self._explained():
            for found in self._client.list_objects(self._bucket, f"{self._prefix}{folder}/", recursive=True):
                yield str(found.object_name).removeprefix(self._prefix)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise BadInputError(f"cannot use the archive at {self._location}: {error}") from error
        except (MinioException, urllib3.exceptions.HTTPError) as error:
            cause = error.code if isinstance(error, S3Error) else getattr(error, "reason", error)
            raise UnreachableError(f"cannot use the archive at {self._location}: {cause}") from error
