"""Stores what analysts decide: an incident's status, owner and case, and which detections are suppressed."""

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from backtrail_graph.errors import NoMatchError
from backtrail_graph.integrity.metadata_store import MetadataStore

Status = Literal["new", "investigating", "closed"]
Verdict = Literal["benign", "malicious"]

_TRIAGE = "incident-triage"
_SUPPRESSIONS = "suppressions"


class Triage(Struct, frozen=True, omit_defaults=True):
    status: Status = "new"
    owner: str | None = None
    case: int | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    closed_with: frozenset[str] = frozenset()  # the keys of the detections that it had when it was closed
    changed: int = 0


class Suppression(Struct, frozen=True):
    """Makes the detections of one likeness count for nothing. They are still stored and shown."""

    likeness: str
    rule: str
    host: str
    description: str
    incident: str
    reason: str
    author: str
    created: int


def load_triage(metadata: MetadataStore) -> dict[str, Triage]:
    return {key: msgspec.json.decode(body, type=Triage) for key, body in metadata.namespace(_TRIAGE).items()}


def save_triage(metadata: MetadataStore, incident_ids: Iterable[str], triage: Triage) -> None:
    metadata.put(_TRIAGE, dict.fromkeys(incident_ids, msgspec.json.encode(triage).decode()))


def merged(decisions: Sequence[Triage]) -> Triage:
    """Combines the decisions about incidents that have become one. The latest holds, and keeps an owner or a case."""
    latest_first = sorted(decisions, key=lambda it: -it.changed) or [Triage()]
    return replace(
        latest_first[0],
        owner=next((it.owner for it in latest_first if it.owner), None),
        case=next((it.case for it in latest_first if it.case), None),
        closed_with=frozenset().union(*(it.closed_with for it in latest_first)),
    )


def load_suppressions(metadata: MetadataStore) -> dict[str, Suppression]:
    return {key: msgspec.json.decode(body, type=Suppression) for key, body in metadata.namespace(_SUPPRESSIONS).items()}


def add_suppressions(metadata: MetadataStore, suppressions: Iterable[Suppression]) -> None:
    metadata.put(_SUPPRESSIONS, {it.likeness: msgspec.json.encode(it).decode() for it in suppressions}, replace=False)


def lift_suppression(metadata: MetadataStore, likeness: str) -> None:
    if not metadata.remove(_SUPPRESSIONS, likeness):
        raise NoMatchError(f"there is no suppression with the id {likeness[:80]!r}")
