"""Builds a graph again from the whole archive."""

import io
from collections.abc import Callable, Iterator
from datetime import date

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store
from backtrail_ingest.archive.layout import EVENTS, PODS
from backtrail_ingest.archive.storage import ArchiveStorage
from backtrail_ingest.kafka.pods import Pods
from backtrail_ingest.loading import Loader
from backtrail_ingest.stream.frames import Damage, read_frames


def rebuild(
    storage: ArchiveStorage, store: Store, since: date, warn: Callable[[str], None]
) -> Iterator[tuple[str, int]]:
    """Loads the archive into the store, and yields each object's name with the number of its new batches.

    It is safe to run again, and while ingest is running.
    """
    names = [name for name in storage.names(EVENTS) if name >= f"{EVENTS}/{since.isoformat()}"]
    if not names:
        raise NoMatchError("the archive holds no events" + (f" since {since}" if since > date.min else ""))
    pods = Pods()
    for name in storage.names(PODS):
        for line in storage.get(name).splitlines():
            pods.learn(line)
    for name in names:
        loader = Loader(store, LIVE)
        for item in read_frames(io.BytesIO(storage.get(name))):
            if isinstance(item, Damage):
                warn(f"{name}: skipped {item.length:,} bytes at offset {item.offset}: {item.cause}")
            else:
                loader.add(pods.describe(item.batch))
        loader.flush()
        for cause, count in loader.rejected.items():
            warn(f"{name}: rejected {count:,} batches: {cause}")
        yield name, loader.new_batches
