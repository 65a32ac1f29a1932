"""Keeps detections in the store's metadata, in one namespace for each host.

Only one ingest worker writes a host's events at a time, so its series need no lock.
"""

import secrets
from collections.abc import Collection

import msgspec

from backtrail_detect.model import DAY, Series
from backtrail_graph.integrity.metadata_store import MetadataStore

_REVISIONS = "detection-revisions"
_SERIES = msgspec.json.Decoder(Series)


def _namespace(host: str) -> str:
    return f"detections/{host}"


def revisions(metadata: MetadataStore) -> dict[str, str]:
    """Returns, for each host that has had detections, a token that changes whenever they do."""
    return metadata.namespace(_REVISIONS)


def load_series(metadata: MetadataStore, host: str) -> list[Series]:
    return [_SERIES.decode(body) for _, body in sorted(metadata.namespace(_namespace(host)).items())]


def save_series(metadata: MetadataStore, host: str, changed: Collection[Series], gone: Collection[Series] = ()) -> None:
    if not (changed or gone):
        return
    metadata.put(_namespace(host), {series.key: msgspec.json.encode(series).decode() for series in changed})
    for series in gone:
        metadata.remove(_namespace(host), series.key)
    metadata.put(_REVISIONS, {host: secrets.token_hex(8)})


def expire_series(metadata: MetadataStore, host: str, before: int) -> None:
    """Removes the host's series of the days that ended before that time."""
    old = [it for it in load_series(metadata, host) if it.detections[0].at // DAY < before // DAY]
    save_series(metadata, host, [], old)
