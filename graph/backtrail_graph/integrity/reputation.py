"""What the hash sets say about a file: known, unknown, changed or bad."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from backtrail_graph.integrity.metadata_store import MetadataEntry, MetadataStore
from backtrail_graph.model.index_keys import digest
from backtrail_graph.model.types import Node

SETS = "sets"
"""The namespace that lists the sets. A set's hashes are in GOOD or BAD plus its name, a good set's paths in PATHS."""
GOOD, BAD, PATHS = "good:", "bad:", "paths:"

Verdict = Literal["known", "unknown", "changed", "bad"]

_MERGED_USR = re.compile(rb"^/usr(?=/(s?bin|lib[^/]*)/)")
_BEST_TO_WORST = ("known", "unknown", "changed", "bad")
_UNSURE = {
    "open_for_writing": "was open for writing while it was hashed",
    "too_large": "was too large to hash",
    "failed": "could not be hashed",
}


class Reputation(NamedTuple):
    verdict: Verdict
    reason: str


class FileVersion(NamedTuple):
    """One content of a file."""

    sha256: str
    path: bytes | None
    earlier: bool = False  # the same file had another hash before


def path_key(path: bytes) -> str:
    """Returns a path's key without its /usr, since packages still say /bin where the kernel says /usr/bin."""
    return f"path {digest(_MERGED_USR.sub(b'', path))}"


def version_reputations(metadata: MetadataStore, versions: Collection[FileVersion]) -> dict[FileVersion, Reputation]:
    """Looks each version up in the hash sets. None is called unknown until there is a known-good set."""
    if not versions:
        return {}
    listed: defaultdict[str, list[MetadataEntry]] = defaultdict(list)
    for entry in metadata.entries({it.sha256 for it in versions} | {path_key(it.path) for it in versions if it.path}):
        listed[entry.key].append(entry)
    has_good_set = any(name.startswith(GOOD) for name in metadata.namespace(SETS))

    def reputation(version: FileVersion) -> Reputation | None:
        entries = sorted(listed[version.sha256] + listed[path_key(version.path or b"")])
        if bad := next((it for it in entries if it.namespace.startswith(BAD)), None):
            return Reputation("bad", why_bad(bad))
        if good := next((it for it in entries if it.namespace.startswith(GOOD)), None):
            return Reputation("known", f"in the known-good set {good.namespace.removeprefix(GOOD)}")
        if entries:
            return Reputation("changed", f"differs from this path's file in {entries[0].namespace.removeprefix(PATHS)}")
        if version.earlier:
            return Reputation("changed", "had another hash before")
        return Reputation("unknown", "in no known-good set") if has_good_set else None

    return {version: found for version in versions if (found := reputation(version))}


def why_bad(entry: MetadataEntry) -> str:
    return f"on the known-bad list {entry.namespace.removeprefix(BAD)}" + (f" as {entry.value}" if entry.value else "")


def file_reputations(metadata: MetadataStore, nodes: Iterable[Node]) -> dict[str, Reputation]:
    """Gives each file the reputation of its worst version, so that putting the original back hides nothing."""
    hashed = {node.id: node for node in nodes if node.facts.sha256 or node.facts.measured}
    if not hashed:
        return {}
    versions: defaultdict[str, list[FileVersion]] = defaultdict(list)
    for it in sorted((it for it in metadata.measurements(hashed) if it.sha256), key=lambda it: it.at):
        own = versions[it.node]
        own.append(FileVersion(it.sha256, hashed[it.node].path, bool(own) and own[0].sha256 != it.sha256))
    judged = version_reputations(metadata, {version for own in versions.values() for version in own})
    found = {}
    for node in hashed.values():
        rated = [judged[version] for version in versions[node.id] if version in judged]
        if node.facts.measured in _UNSURE:
            rated.append(Reputation("unknown", _UNSURE[node.facts.measured]))
        if rated:
            found[node.id] = max(rated, key=lambda it: _BEST_TO_WORST.index(it.verdict))
    return found
