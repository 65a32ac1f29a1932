"""Keeps the graph up to date with a recording that a collector on this machine is writing."""

import threading
import time
from itertools import islice
from pathlib import Path

from backtrail_cli.commands.retention import remove_older
from backtrail_cli.output.terminal import say, warn
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Store
from backtrail_ingest.loading import Detector, Loader
from backtrail_ingest.stream.segments import RecordingFollower

_BOOKMARKS = "followed recordings"
_POLL_SECONDS = 0.05
_FRAMES_PER_ROUND = 200
_RETENTION_SECONDS = 3_600


def follow_recording(
    path: Path, store: Store, detector: Detector | None, keep: int | None, stop: threading.Event
) -> None:
    """Stores each frame as live data until `stop` is set. With `keep`, an age, what is older is removed each hour."""
    key = path.absolute().as_uri()
    bookmark = store.metadata.get(_BOOKMARKS, key)
    follower = RecordingFollower(path, warn, bookmark)
    frames, retention_due = 0, 0.0
    while not stop.is_set():
        loader = Loader(store, LIVE, detector)  # A new one sees the keys that have been enrolled meanwhile.
        for batch in islice(follower.read(), _FRAMES_PER_ROUND):
            loader.add(batch)
        loader.flush()
        frames += loader.new_batches
        if follower.segment != bookmark:
            store.metadata.put(_BOOKMARKS, {key: (bookmark := follower.segment)})
        if keep and time.monotonic() >= retention_due:
            remove_older(store, max(time.time_ns() - keep, 0))
            retention_due = time.monotonic() + _RETENTION_SECONDS
        if not loader.batches:
            stop.wait(_POLL_SECONDS)
    say(f"stored {frames:,} new frames of {path}")
