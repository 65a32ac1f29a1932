"""Stores the state of a replay, and loads it again.

The state is a web of objects that share and point at each other, so it is pickled. A store may be somebody else's, so
loading builds only the replay's own classes, none of which can reach a file or the network. The format changes with the
code, so a state is used only by the very code that wrote it.
"""

import pickle
from collections.abc import Callable, Iterator
from functools import cache
from hashlib import blake2b
from io import BufferedReader
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from types import FunctionType
from typing import Any

import zstandard
from msgspec.structs import asdict

import backtrail_graph
import backtrail_ingest
from backtrail_graph.integrity.metadata_store import Chunk, MetadataStore
from backtrail_ingest.logs.calls import NOBODY, Actor
from backtrail_ingest.logs.evidence.catalog import stored_chunks
from backtrail_ingest.logs.reconstruct.claims import Claim
from backtrail_ingest.logs.reconstruct.state import Socket
from backtrail_ingest.logs.replay import LogReplay
from backtrail_ingest.logs.unwrap.streams import as_file

_CHUNK = 2**19
_OWN_MODULES = (
    "backtrail_graph.model.",
    "backtrail_ingest.reduction",
    *(f"backtrail_ingest.stream.{name}" for name in ("batching", "events")),
    *(f"backtrail_ingest.logs.{name}" for name in ("audit.", "calls", "commands.", "ordering", "reconstruct.")),
    *(f"backtrail_ingest.logs.{name}" for name in ("replay", "report")),
)
_OTHER_NAMES = {
    *(("builtins", name) for name in ("list", "set", "range")),
    *(("collections", name) for name in ("defaultdict", "deque")),
    ("functools", "partial"),
    ("itertools", "count"),
    (Actor.__module__, "NOBODY"),
}
_FAULTS = (pickle.UnpicklingError, zstandard.ZstdError, AttributeError, EOFError, LookupError, TypeError, ValueError)


@cache
def code_version() -> str:
    digest = blake2b(digest_size=16)
    for package in (backtrail_graph, backtrail_ingest):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class _Pickler(pickle.Pickler):
    # A struct is pickled as the arguments that make it, so those that can be part of a cycle are filled in afterwards.
    dispatch_table: dict[type, Callable[[Any], Any]] = {  # noqa: RUF012
        Socket: lambda socket: (Socket, (), (None, asdict(socket))),
        Claim: lambda claim: (Claim, (None, None, None, claim.call, 0, ""), (None, asdict(claim))),
        Actor: lambda actor: "NOBODY" if actor is NOBODY else actor.__reduce__(),
        count: lambda counter: (count, (int(repr(counter).removeprefix("count(")[:-1]),)),
    }


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("builtins", "getattr"):
            return _method
        if (module, name) in _OTHER_NAMES:
            return super().find_class(module, name)
        found = super().find_class(module, name) if module.startswith(_OWN_MODULES) and "." not in name else None
        if not isinstance(found, type) or found.__module__ != module:
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a replay")
        return found


def _method(owner: object, name: str) -> Any:
    kind = type(owner)
    is_own = kind.__module__.startswith(_OWN_MODULES) and isinstance(vars(kind).get(name), FunctionType)
    if not is_own and (kind, name) != (count, "__next__"):
        raise pickle.UnpicklingError(f"{name} is no method of a replay")
    return getattr(owner, name)


def save_state(metadata: MetadataStore, segment: str, replay: LogReplay) -> bool:
    """Returns False if the state holds a chain too long to pickle."""
    with TemporaryFile() as packed:
        try:
            with zstandard.ZstdCompressor(1, write_checksum=True).stream_writer(packed, closefd=False) as stream:
                _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(replay)
        except RecursionError:
            return False
        packed.seek(0)
        for number, piece in enumerate(iter(lambda: packed.read(_CHUNK), b""), 1):
            metadata.put_chunks(_text_id(segment), [Chunk(number, piece)])
    return True


def load_state(metadata: MetadataStore, segment: str) -> LogReplay | None:
    """Returns None if the state is damaged."""
    pieces: Iterator[bytes] = (chunk.packed for chunk in stored_chunks(metadata, _text_id(segment)))
    stream: Any = zstandard.ZstdDecompressor().stream_reader(as_file(pieces))
    try:
        with BufferedReader(stream) as unpacked:
            replay = _Unpickler(unpacked).load()
            unpacked.read()  # which compares the checksum
    except _FAULTS:
        return None
    return replay if isinstance(replay, LogReplay) else None


def remove_state(metadata: MetadataStore, segment: str) -> None:
    metadata.remove_chunks(_text_id(segment))


def _text_id(segment: str) -> str:
    return f"state after {segment}"
