"""Finds the time between a host's logs that none of them covers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from backtrail_graph.model.times import format_time
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.evidence.catalog import Part, Role

_QUIET_SENSOR = 3600 * SECOND  # it may have nothing to report for this long
_QUIET_SERVICE = 20 * 3600 * SECOND
_USUAL_PAUSES = 100  # a service may also be quiet for this many times as long as lies between its records

# The services' logs that are written steadily, and what a hole in each is called.
_STEADY = {"syslog": "system", "journal": "system", "access-log": "access", "caddy": "access", "zeek": "Zeek"}


def missing_logs(parts: Iterable[Part]) -> Iterator[tuple[str, int, int, str]]:
    """Yields the host, the span and a sentence for each hole between the files of one sensor or service."""
    logs = defaultdict(list)
    for part in parts:
        if kind := part.kind if part.role is Role.SENSOR else _STEADY.get(part.kind):
            logs[part.host.lower(), kind].append(part)
    for (_, kind), alike in logs.items():
        latest, *rest = sorted(alike, key=lambda part: part.first)
        for part in rest:
            if _is_hole(latest, part):
                span = f"{format_time(latest.last)[:19]}Z to {format_time(part.first)[:19]}Z"
                yield part.host, latest.last, part.first, f"no {kind} log covers {span}; a file may be missing"
            latest = max(latest, part, key=lambda part: part.last)


def _is_hole(before: Part, after: Part) -> bool:
    silence = after.first - before.last
    if before.role is Role.SENSOR:
        adjoins = before.serials and after.serials and after.serials[0] - before.serials[1] in (0, 1)
        return silence > _QUIET_SENSOR and not adjoins
    pauses = [(it.last - it.first) // (it.events - 1) for it in (before, after) if it.events > 1]
    return len(pauses) == 2 and silence > max(_QUIET_SERVICE, _USUAL_PAUSES * max(pauses))
