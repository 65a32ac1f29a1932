"""Builds the archive's index from its objects, whichever version wrote them."""

import io
import logging
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import groupby

import msgspec

from backtrail_graph.model.runs import Span, joined
from backtrail_graph.model.types import Update
from backtrail_graph.summary.tallies import HOUR
from backtrail_ingest.archive.index import Contents, Extent, Manifest, Part, pack_terms, terms_of
from backtrail_ingest.archive.layout import EVENTS, MANIFESTS, contents_name, manifest_name, written_at
from backtrail_ingest.archive.storage import ArchiveStorage
from backtrail_ingest.builder import build
from backtrail_ingest.stream.events import Envelope
from backtrail_ingest.stream.frames import Frame, read_frames

_MOST_TERMS = 2_000_000  # of one part in one manifest, which bounds the memory that sorting them takes
_MOST_TERMS_IN_ALL = 16_000_000

log = logging.getLogger(__name__)


class Indexer:
    """Indexes the objects that no manifest lists. Several may run at once, and one may be killed at any point."""

    def __init__(self, storage: ArchiveStorage) -> None:
        self._storage = storage
        self._manifests: set[str] = set()
        self._indexed: set[str] = set()

    def catch_up(self, now: int) -> Iterator[str]:
        """Indexes what was written in the hours that have ended, and yields each object's name as it is read."""
        present = set(self._storage.names(MANIFESTS))
        if not present >= self._manifests:
            self._manifests, self._indexed = set(), set()
        for name in present - self._manifests:
            if manifest := read_manifest(self._storage, name):
                self._indexed.update(manifest.objects)
        self._manifests = present
        names = (name for name in self._storage.names(EVENTS) if name not in self._indexed)
        due = [name for name in names if written_at(name) // HOUR < now // HOUR]
        return write_index(self._storage, due, self._storage)


def read_manifest(storage: ArchiveStorage, name: str) -> Manifest | None:
    """Returns None for a damaged manifest, whose objects then count as not indexed."""
    try:
        return msgspec.json.decode(storage.get(name), type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def write_index(
    source: ArchiveStorage,
    names: Sequence[str],
    target: ArchiveStorage,
    wanted: Callable[[Envelope], bool] = lambda _: True,
) -> Iterator[str]:
    """Indexes the wanted frames of these objects into the target, and yields each object's name as it is read."""
    for hour, of_hour in groupby(names, lambda name: written_at(name) // HOUR):
        draft = _Draft()
        for name in of_hour:
            draft.add(name, source.get(name), wanted)
            if draft.is_full:
                draft.write(target, hour)
                draft = _Draft()
            yield name
        draft.write(target, hour)


class _PartDraft:
    def __init__(self) -> None:
        self.name, self.size = b"", 0
        self.runs: defaultdict[str, list[Span]] = defaultdict(list)
        self.addresses: set[str | None] = set()
        self.extents: dict[str, Extent] = {}
        self.terms = array("q")  # a set would take eight times the memory
        self._new_terms: set[int] = set()

    def add(self, name: str, frame: Frame, update: Update, terms: set[int]) -> None:
        self._new_terms |= terms
        self.addresses.update(ip for it in update.nodes for ip in (it.facts.local_ip, it.facts.nat_local_ip))
        self.runs[update.writer.run].append(Span(update.seq, update.seq, update.first, update.last))
        self.name, self.size = update.writer.name, self.size + len(frame.raw)
        start = self.extents[name].offset if name in self.extents else frame.offset
        self.extents[name] = Extent(name, start, frame.offset + len(frame.raw) - start)

    def end_object(self) -> None:
        self.runs.update({run: joined(spans) for run, spans in self.runs.items()})
        self.terms.extend(self._new_terms)
        self._new_terms = set()


class _Draft:
    """The index of some objects, before it is written."""

    def __init__(self) -> None:
        self._objects: list[str] = []
        self._parts: defaultdict[tuple[str, int], _PartDraft] = defaultdict(_PartDraft)

    @property
    def is_full(self) -> bool:
        sizes = [len(part.terms) for part in self._parts.values()]
        return max(sizes, default=0) > _MOST_TERMS or sum(sizes) > _MOST_TERMS_IN_ALL

    def add(self, name: str, content: bytes, wanted: Callable[[Envelope], bool]) -> None:
        self._objects.append(name)
        for item in read_frames(io.BytesIO(content)):
            if isinstance(item, Frame) and not (envelope := item.batch.envelope).text and wanted(envelope):
                try:
                    terms = terms_of(update := build(item.batch))
                except Exception as error:  # these bytes are untrusted, and no error in them may stop the index
                    log.warning("%s: the frame at offset %d cannot be indexed: %r", name, item.offset, error)
                else:
                    self._parts[update.writer.host, envelope.base // HOUR].add(name, item, update, terms)
        for part in self._parts.values():
            part.end_object()

    def write(self, target: ArchiveStorage, written: int) -> None:
        if not self._objects:
            return
        tag = blake2b(msgspec.json.encode(self._objects), digest_size=8).hexdigest()
        parts = []
        for (host, hour), draft in sorted(self._parts.items()):
            contents = Contents(list(draft.extents.values()), pack_terms(draft.terms))
            target.put(contents_name(host, hour, tag), msgspec.msgpack.encode(contents))
            addresses = sorted(filter(None, draft.addresses))
            parts.append(Part(host, hour, tag, draft.name, dict(draft.runs), addresses, draft.size))
        target.put(manifest_name(written, tag), msgspec.json.encode(Manifest(self._objects, parts)))
