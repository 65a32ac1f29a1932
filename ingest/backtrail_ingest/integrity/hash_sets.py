"""Stores known-good sets and known-bad lists of hashes, and raises findings for the bad ones."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.integrity.reputation import BAD, GOOD, PATHS, SETS, path_key, why_bad
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import Finding, Measurement
from backtrail_ingest.integrity.hash_lists import Hashed


class HashSet(NamedTuple):
    name: str
    bad: bool
    hashes: int


def add_hashes(metadata: MetadataStore, name: str, hashed: Iterable[Hashed], *, bad: bool) -> list[Finding]:
    """Adds hashes to a set, all or none. For a bad list, returns the findings among files already recorded."""
    if not re.fullmatch(r"[\w.+@-]{1,100}", name):
        raise BadInputError("a set's name is up to 100 letters, digits and . _ + @ -")
    if metadata.get(SETS, (GOOD if bad else BAD) + name) is not None:
        raise BadInputError(f"{name} is a known-{'good set' if bad else 'bad list'}; choose another name")
    files = list(hashed)
    if not files:
        raise BadInputError("no hash was found to add")
    namespace = (BAD if bad else GOOD) + name
    metadata.put(SETS, {namespace: ""})
    metadata.put(namespace, {file.sha256: decode_escaped(file.name)[:200] if bad else "" for file in files})
    if not bad:
        metadata.put(PATHS + name, {path_key(file.name): "" for file in files if file.name.startswith(b"/")})
        return []
    findings = bad_code(metadata, metadata.sightings({file.sha256 for file in files}))
    metadata.note(findings, LIVE)
    return findings


def hash_sets(metadata: MetadataStore) -> list[HashSet]:
    sizes = metadata.namespace_sizes()
    return sorted(
        HashSet(it.partition(":")[2], it.startswith(BAD), sizes.get(it, 0)) for it in metadata.namespace(SETS)
    )


def good_hashes(metadata: MetadataStore, name: str) -> list[str]:
    if not (hashes := list(metadata.namespace(GOOD + name))):
        raise NoMatchError(f"there is no known-good set called {name!r}")
    return hashes


def remove_set(metadata: MetadataStore, name: str) -> None:
    for prefix in GOOD, BAD, PATHS:
        metadata.remove(prefix + name)
    if not sum(metadata.remove(SETS, prefix + name) for prefix in (GOOD, BAD)):
        raise NoMatchError(f"there is no set called {name!r}")


def bad_code(metadata: MetadataStore, measurements: Sequence[Measurement]) -> list[Finding]:
    """Returns one finding for each file with a known-bad hash, stamped when it was first measured."""
    listed = _bad_among(metadata, {it.sha256 for it in measurements})
    hits = [it for it in measurements if it.sha256 in listed]
    if not hits:
        return []
    first: dict[tuple[str, str], Measurement] = {}
    for it in sorted([*hits, *metadata.measurements({hit.node for hit in hits})], key=lambda it: it.at):
        first.setdefault((it.node, it.sha256), it)
    return [
        Finding(it.host, it.at, it.node, "known_bad_hash", f"A file with SHA-256 {it.sha256} is {listed[it.sha256]}")
        for it in dict.fromkeys(first[hit.node, hit.sha256] for hit in hits)
    ]


def _bad_among(metadata: MetadataStore, hashes: Collection[str]) -> dict[str, str]:
    entries = sorted(metadata.entries(hashes), reverse=True) if hashes else []
    return {entry.key: why_bad(entry) for entry in entries if entry.namespace.startswith(BAD)}
