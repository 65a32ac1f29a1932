"""Names the datasets that hold what was restored from the archive. There is one for each day, so that it can expire."""

from datetime import UTC, datetime

from backtrail_graph.model.types import SECOND

MOST_HOURS = 48
"""One restore loads at most this many hours, counted over all hosts, unless it is told otherwise."""

_PREFIX = "restored from the archive on "


def restored_dataset(now: int) -> str:
    """Returns the dataset for what is restored at this time. Later days' names sort later."""
    return f"{_PREFIX}{datetime.fromtimestamp(now // SECOND, UTC):%Y-%m-%d}"


def is_restored(dataset: str) -> bool:
    return dataset.startswith(_PREFIX)
