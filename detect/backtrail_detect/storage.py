"""Keeps detections in the store's metadata, in one namespace for each host and day.

Only one ingest worker writes a host's events at a time, so its series need no lock.
"""

import secrets
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from backtrail_detect.model import DAY, Series
from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store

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


def find_series(metadata: MetadataStore, where: HostDay, key: str) -> Series | None:
    body = metadata.get(where.namespace, key)
    return _SERIES.decode(body) if body else None


def save_series(
    metadata: MetadataStore, where: HostDay, changed: Collection[Series], gone: Collection[Series] = ()
) -> None:
    if not (changed or gone):
        return
    metadata.put(where.namespace, {series.key: msgspec.json.encode(series).decode() for series in changed})
    for series in gone:
        metadata.remove(where.namespace, series.key)
    metadata.put(_REVISIONS, {where.namespace: secrets.token_hex(8)})


def expire_series(store: Store, horizon: int) -> None:
    """Removes the detections of the days that ended before the horizon, except of days that an import covers."""
    imports = [run for run in store.runs() if run.dataset != LIVE]
    for where in revisions(store.metadata):
        imported = any(
            it.writer.host == where.host and it.first // DAY <= where.day <= it.last // DAY for it in imports
        )
        if where.day < horizon // DAY and not imported:
            store.metadata.remove(where.namespace)
            store.metadata.remove(_REVISIONS, where.namespace)
