"""Keeps detections in the store's metadata, in one namespace for each host and day.

Only one ingest worker writes a host's events at a time, so its series need no lock.
"""

import secrets
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from backtrail_detect.model import DAY, Series
from backtrail_graph.integrity.metadata_store import MetadataStore

_REVISIONS = "detection-revisions"
_SERIES = msgspec.json.Decoder(Series)


class HostDay(NamedTuple):
    host: str
    day: int

    @property
    def namespace(self) -> str:
        return f"detections/{self.host}/{self.day}"


def revisions(metadata: MetadataStore) -> dict[HostDay, str]:
    """Returns, for each host and day that has had detections, a token that changes whenever they do."""
    tokens = ((key.split("/"), token) for key, token in metadata.namespace(_REVISIONS).items())
    return {HostDay(host, int(day)): token for (_, host, day), token in tokens}


def load_series(metadata: MetadataStore, where: HostDay) -> list[Series]:
    return [_SERIES.decode(body) for _, body in sorted(metadata.namespace(where.namespace).items())]


def save_series(
    metadata: MetadataStore, where: HostDay, changed: Collection[Series], gone: Collection[Series] = ()
) -> None:
    if not (changed or gone):
        return
    metadata.put(where.namespace, {series.key: msgspec.json.encode(series).decode() for series in changed})
    for series in gone:
        metadata.remove(where.namespace, series.key)
    metadata.put(_REVISIONS, {where.namespace: secrets.token_hex(8)})


def expire_series(metadata: MetadataStore, hosts: Collection[str], before: int) -> None:
    """Removes these hosts' detections of the days that ended before that time."""
    for where in revisions(metadata):
        if where.host in hosts and where.day < before // DAY:
            metadata.remove(where.namespace)
            metadata.remove(_REVISIONS, where.namespace)
