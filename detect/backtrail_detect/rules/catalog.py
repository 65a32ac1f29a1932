"""The rules in force: the built-in pack, less those that were removed, and the rules that users have added."""

import secrets
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

from backtrail_detect.rules.conditions import Rule
from backtrail_detect.rules.parsing import parse_rules
from backtrail_graph.errors import NoMatchError
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_ingest.rules.yaml_tree import RuleError, read_yaml

BUILT_IN = "built-in"

_ADDED = "detection-rules"
_REMOVED = "removed-detection-rules"
_REVISION = "detection-rules-revision"


class Entry(Struct, frozen=True):
    """A rule with where it came from. Sigma's are kept converted, so that no import has to load pySigma."""

    rule: Rule
    source: str  # BUILT_IN, or the file from which it was added
    sigma_id: str = ""


@cache
def built_in() -> dict[str, Entry]:
    pack = files("backtrail_detect").joinpath("builtin")
    # The files share the definitions in the first, so they are read as one document.
    parts = sorted((it for it in pack.iterdir() if it.name.endswith(".yaml")), key=lambda it: it.name)
    document = read_yaml("\n".join(part.read_text(encoding="utf-8") for part in parts))
    assert document
    entries = {}
    for rule in parse_rules(document):
        if isinstance(rule, RuleError):
            raise rule
        entries[rule.summary.name] = Entry(rule, BUILT_IN)
    return entries


def entries(metadata: MetadataStore) -> dict[str, Entry]:
    """Returns the rules in force by name. An added rule takes the place of a built-in one of the same name."""
    removed = metadata.namespace(_REMOVED)
    added = {name: msgspec.json.decode(body, type=Entry) for name, body in sorted(metadata.namespace(_ADDED).items())}
    return {name: entry for name, entry in built_in().items() if name not in removed} | added


def rules_in_force(metadata: MetadataStore) -> list[Rule]:
    return [entry.rule for entry in entries(metadata).values()]


def revision(metadata: MetadataStore) -> str:
    """Returns a token that changes whenever the rules do."""
    return metadata.get(_REVISION, _REVISION) or ""


def add(metadata: MetadataStore, added: Iterable[Entry]) -> None:
    metadata.put(_ADDED, {entry.rule.summary.name: msgspec.json.encode(entry).decode() for entry in added})
    _note_change(metadata)


def remove(metadata: MetadataStore, name: str) -> list[str]:
    """Removes the rules with this name, title or Sigma id, or from this file or folder, and returns their names."""
    chosen = {
        key: entry
        for key, entry in entries(metadata).items()
        if name in (key, entry.rule.summary.title, entry.sigma_id or key)
        or (entry.source != BUILT_IN and f"{entry.source}/".startswith(f"{name}/"))
    }
    if not (name and chosen):
        raise NoMatchError(f"no detection rule is called {name[:200]!r}; `backtrail detections list` names them")
    for key, entry in chosen.items():
        if entry.source == BUILT_IN:
            metadata.put(_REMOVED, {key: ""})
        else:
            metadata.remove(_ADDED, key)
    _note_change(metadata)
    return list(chosen)


def restore(metadata: MetadataStore, name: str) -> None:
    """Puts a built-in rule that was removed back in force."""
    if not metadata.remove(_REMOVED, name):
        raise NoMatchError(f"no built-in rule called {name[:200]!r} has been removed")
    _note_change(metadata)


def _note_change(metadata: MetadataStore) -> None:
    metadata.put(_REVISION, {_REVISION: secrets.token_hex(8)})
