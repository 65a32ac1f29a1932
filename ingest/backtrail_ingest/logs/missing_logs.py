"""Finds the time between a host's logs that none of them covers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.evidence.catalog import Part, Role

_QUIET = 3600 * SECOND  # a sensor may have nothing to report for this long


def missing_logs(parts: Iterable[Part]) -> Iterator[tuple[str, int, int, str]]:
    """Yields the host, the span and a sentence for each hole between the files of one sensor."""
    logs = defaultdict(list)
    for part in parts:
        if part.role is Role.SENSOR:
            logs[part.host.lower(), part.kind].append(part)
    for (_, kind), alike in logs.items():
        latest, *rest = sorted(alike, key=lambda part: part.first)
        for part in rest:
            adjoins = latest.serials and part.serials and part.serials[0] - latest.serials[1] in (0, 1)
            if part.first - latest.last > _QUIET and not adjoins:
                span = f"{format_time(latest.last)[:19]}Z to {format_time(part.first)[:19]}Z"
                yield part.host, latest.last, part.first, f"no {kind} log covers {span}; a file may be missing"
            latest = max(latest, part, key=lambda part: part.last)
