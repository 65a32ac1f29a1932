"""What the hash sets say about a file: known, unknown, changed or bad."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from backtrail_graph.integrity.metadata_store import Entry, Ledger
from backtrail_graph.model.index_keys import digest
from backtrail_graph.model.types import Node

SETS = "sets"
"""The namespace that lists the sets. A set's hashes are in GOOD or BAD plus its name, a good set's paths in PATHS."""
GOOD, BAD, PATHS = "good:", "bad:", "paths:"

Verdict = Literal["known", "unknown", "changed", "bad"]

_MERGED_USR = re.compile(rb"^/usr(?=/(s?bin|lib[^/]*)/)")
_WORSE = ("known", "unknown", "changed", "bad")
_UNSURE = {
    "open_for_writing": "was open for writing while it was hashed",
    "too_large": "was too large to hash",
    "failed": "could not be hashed",
}


class Standing(NamedTuple):
    verdict: Verdict
    reason: str


class Version(NamedTuple):
    """One content of a file."""

    sha256: str
    path: bytes | None
    earlier: bool = False  # the same file had another hash before


def path_key(path: bytes) -> str:
    """Returns a path's key without its /usr, since packages still say /bin where the kernel says /usr/bin."""
    return f"path {digest(_MERGED_USR.sub(b'', path))}"


def judge(ledger: Ledger, versions: Collection[Version]) -> dict[Version, Standing]:
    """Looks each version up in the hash sets. None is called unknown until there is a known-good set."""
    if not versions:
        return {}
    listed: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in ledger.entries({it.sha256 for it in versions} | {path_key(it.path) for it in versions if it.path}):
        listed[entry.key].append(entry)
    has_good_set = any(name.startswith(GOOD) for name in ledger.shelf(SETS))

    def standing(version: Version) -> Standing | None:
        entries = sorted(listed[version.sha256] + listed[path_key(version.path or b"")])
        if bad := next((it for it in entries if it.shelf.startswith(BAD)), None):
            return Standing("bad", why_bad(bad))
        if good := next((it for it in entries if it.shelf.startswith(GOOD)), None):
            return Standing("known", f"in the known-good set {good.shelf.removeprefix(GOOD)}")
        if entries:
            return Standing("changed", f"differs from this path's file in {entries[0].shelf.removeprefix(PATHS)}")
        if version.earlier:
            return Standing("changed", "had another hash before")
        return Standing("unknown", "in no known-good set") if has_good_set else None

    return {version: found for version in versions if (found := standing(version))}


def why_bad(entry: Entry) -> str:
    return f"on the known-bad list {entry.shelf.removeprefix(BAD)}" + (f" as {entry.value}" if entry.value else "")


def standings(ledger: Ledger, nodes: Iterable[Node]) -> dict[str, Standing]:
    """Gives each file the reputation of its worst version, so that putting the original back hides nothing."""
    hashed = {node.id: node for node in nodes if node.facts.sha256 or node.facts.measured}
    if not hashed:
        return {}
    versions: defaultdict[str, list[Version]] = defaultdict(list)
    for it in sorted((it for it in ledger.measurements(hashed) if it.sha256), key=lambda it: it.at):
        own = versions[it.node]
        own.append(Version(it.sha256, hashed[it.node].path, bool(own) and own[0].sha256 != it.sha256))
    judged = judge(ledger, {version for own in versions.values() for version in own})
    found = {}
    for node in hashed.values():
        own_standings = [judged[version] for version in versions[node.id] if version in judged]
        if node.facts.measured in _UNSURE:
            own_standings.append(Standing("unknown", _UNSURE[node.facts.measured]))
        if own_standings:
            found[node.id] = max(own_standings, key=lambda it: _WORSE.index(it.verdict))
    return found
