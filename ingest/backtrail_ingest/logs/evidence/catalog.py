"""Lists the files that were imported, what each holds, and the build that its events are part of.

A build is the graph that one replay made of all the files of a host, or of several hosts that share files. The store
knows it as a dataset of its own, so that it can be replaced as a whole.
"""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from hashlib import blake2b

import msgspec
import zstandard
from msgspec import Struct

from backtrail_graph.integrity.metadata_store import Chunk, MetadataStore
from backtrail_ingest.logs.formats.base import Options

AUDIT = "audit"
"""The kind of every form of the audit log."""

UNNUMBERED_AUDIT = "journald audit"
"""The kind of audit records whose serials `journalctl` left out."""

NETWORK = "network"
"""The host of the logs that concern every host."""

_FILES = "source files"
_CHUNKS_PER_READ = 16


class Role(StrEnum):
    SENSOR = "sensor"  # records what processes do
    SERVICE = "service"  # is joined to the processes of its host
    NETWORK = "network"  # is joined to the connections of any host
    RECORDING = "recording"


class Part(Struct, omit_defaults=True, eq=False):
    """The events of one format in one file that name one host, or none."""

    format: str
    kind: str
    role: Role
    named: str | None
    first: int = 0  # 0 if no event has a time
    last: int = 0
    events: int = 0
    lacks_year: bool = False
    lacks_zone: bool = False
    has_calls: bool = False  # of an audit log, like the next two
    first_prompt: int = 0  # the time of the first call that cannot have blocked
    serials: tuple[int, int] | None = None  # the lowest of the first boot, and the highest of the last
    host: str = ""  # the one that it was put on


class SourceFile(Struct, omit_defaults=True, eq=False):
    """One file of an import. `sha256` and `size` are of the file as it was stored, compressed or not."""

    dataset: str
    path: str
    sha256: str
    size: int
    options: Options
    imported: int
    modified: int = 0
    text: str = ""  # the id of its lines in the store; a recording has none
    label: str = ""  # its name in origins, which no other text has
    lines: int = 0
    archive: tuple[str, str] | None = None  # the name and SHA-256 of the input that held it
    machine_host: str | None = None  # what the bundle says of the machine that it is from
    machine_zone: str | None = None
    parts: list[Part] = []
    flows: int = 0
    build: str = ""
    built: bool = False
    monitored: str = ""  # of an access log: a digest of the addresses that were believed as proxies in its build
    sent: bool = False  # its lines came in batches, as it grew, and are not replayed

    @property
    def key(self) -> str:
        identity = (self.dataset, self.text) if self.sent else (self.dataset, self.path, self.sha256, self.text)
        return blake2b(msgspec.json.encode(identity), digest_size=16).hexdigest()

    @property
    def hosts(self) -> set[str]:
        """Returns the names of its hosts in lower case, in which they are compared."""
        return {part.host.lower() for part in self.parts}


def source_files(metadata: MetadataStore) -> list[SourceFile]:
    """Returns the files of all datasets, in the order in which they were imported."""
    files = [msgspec.json.decode(body, type=SourceFile) for body in metadata.namespace(_FILES).values()]
    return sorted(files, key=lambda file: (file.imported, file.path))


def imported_files(metadata: MetadataStore) -> list[SourceFile]:
    """Returns the files that were handed over whole."""
    return [file for file in source_files(metadata) if not file.sent]


def file_with_key(metadata: MetadataStore, key: str) -> SourceFile | None:
    body = metadata.get(_FILES, key)
    return msgspec.json.decode(body, type=SourceFile) if body else None


def save_files(metadata: MetadataStore, files: Iterable[SourceFile]) -> None:
    metadata.put(_FILES, {file.key: msgspec.json.encode(file).decode() for file in files})


def remove_files(metadata: MetadataStore, files: list[SourceFile], others: list[SourceFile]) -> None:
    """Removes files, and their lines unless one of the other files has the same."""
    needed = {file.text for file in others}
    for file in files:
        if file.text and file.text not in needed:
            metadata.remove_chunks(file.text)
        metadata.remove(_FILES, file.key)


def stored_text(metadata: MetadataStore, text: str, line: int = 1) -> Iterator[tuple[int, bytes]]:
    """Yields a text in pieces from the one that holds a line, each with the number of its last line."""
    return ((chunk.line, zstandard.decompress(chunk.packed)) for chunk in stored_chunks(metadata, text, line))


def stored_chunks(metadata: MetadataStore, text: str, line: int = 1) -> Iterator[Chunk]:
    limit = 1
    while chunks := metadata.chunks(text, line, limit):
        yield from chunks
        line, limit = chunks[-1].line + 1, _CHUNKS_PER_READ
