"""Finds the hours of the archive in which a node or a value occurs, among those that the graph lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import msgspec

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.summary.tallies import HOUR
from backtrail_ingest.archive.index import Contents, Part
from backtrail_ingest.archive.indexer import read_manifest, write_index
from backtrail_ingest.archive.layout import EVENTS, MANIFESTS, contents_name
from backtrail_ingest.archive.storage import REQUESTS_AT_ONCE, ArchiveStorage, open_archive_storage

Item = TypeVar("Item")
Result = TypeVar("Result")

Report = Callable[[float], None]
"""Is told how much of a step is done, from 0 to 1. It may raise to stop the step."""

_CACHED_BYTES = 256 * 2**20


class Catalog:
    """The archive's index, as one restore sees it. It only reads the archive.

    `kept_from` gives the stream time from which the graph has a host's events. Objects that no archiver has indexed yet
    are indexed into the scratch folder.
    """

    def __init__(self, storage: ArchiveStorage, scratch: Path, kept_from: Callable[[str], int], report: Report) -> None:
        self.storage = storage
        self.objects = set(storage.names(EVENTS))
        self._kept_from = kept_from
        self._by_host: defaultdict[str, list[Part]] = defaultdict(list)
        self._homes: dict[Part, ArchiveStorage] = {}
        self._cache: dict[Part, Contents] = {}
        self._cached_bytes = 0
        if not self.objects:
            raise NoMatchError("the archive holds no events")
        unindexed = sorted(self.objects - self._read_manifests(storage, report))
        own = open_archive_storage(str(scratch))
        indexing = write_index(storage, unindexed, own, lambda it: it.base // HOUR * HOUR < kept_from(it.host.hex()))
        for done, _ in enumerate(indexing, 1):
            report(done / len(unindexed))
        self._read_manifests(own, lambda _: None)

    @property
    def hosts(self) -> list[str]:
        return list(self._by_host)

    def parts(self, hosts: Iterable[str]) -> list[Part]:
        return [part for host in hosts for part in self._by_host.get(host, ())]

    def search(self, wanted: dict[Part, set[int]], report: Report) -> dict[int, list[Part]]:
        """Returns, for each term, the parts that hold it among those in which it is wanted."""
        found: defaultdict[int, list[Part]] = defaultdict(list)
        parts = list(wanted)
        for part, contents in zip(parts, fetch_all(self.contents, parts, report), strict=True):
            for term in contents.holding(wanted[part]):
                found[term].append(part)
        return found

    def contents(self, part: Part) -> Contents:
        if contents := self._cache.get(part):
            return contents
        name = contents_name(part.host, part.hour, part.tag)
        try:
            contents = msgspec.msgpack.decode(self._homes[part].get(name), type=Contents)
            contents.holding([])
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
            raise BadInputError(f"{name} in the archive is damaged; delete index/ to have it built again") from error
        if self._cached_bytes < _CACHED_BYTES:
            self._cache[part] = contents
            self._cached_bytes += len(contents.terms)
        return contents

    def _read_manifests(self, home: ArchiveStorage, report: Report) -> set[str]:
        """Takes in the parts whose objects have not all expired, and returns the names of the indexed objects."""
        indexed: set[str] = set()
        for manifest in fetch_all(partial(read_manifest, home), list(home.names(MANIFESTS)), report):
            if manifest and not self.objects.isdisjoint(manifest.objects):
                indexed.update(manifest.objects)
                for part in manifest.parts:
                    if part.hour * HOUR < self._kept_from(part.host):
                        self._by_host[part.host].append(part)
                        self._homes[part] = home
        return indexed


def fetch_all(fetch: Callable[[Item], Result], items: Sequence[Item], report: Report) -> Iterator[Result]:
    """Yields what is fetched for each item, in order. A few requests run at once, since each mostly waits."""
    starts = range(0, len(items), REQUESTS_AT_ONCE)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        results = chain.from_iterable(pool.map(fetch, items[start : start + REQUESTS_AT_ONCE]) for start in starts)
        for done, result in enumerate(results, 1):
            report(done / len(items))
            yield result
