"""Finds the requests of an error log or a TLS log that the access log lacks."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.artifacts.joins.request_content import path_of
from backtrail_ingest.logs.artifacts.records import Request

_APART = 65 * SECOND  # an access log stamps a request at its start or its end, and an error lies between


def unmatched(secondary: Iterable[Request], logged: Iterator[Request]) -> Iterator[Request]:
    """Yields the `secondary` requests for which none with that client and path was `logged` at about that time."""
    latest: OrderedDict[tuple[str, str], int] = OrderedDict()
    ahead = next(logged, None)
    for request in secondary:
        while ahead and ahead.time <= request.time + _APART:
            for client in (ahead.client, *ahead.forwarded_for) if ahead.time >= request.time - _APART else ():
                for key in ((client, _path(ahead)), (client, "")):
                    latest[key] = ahead.time
                    latest.move_to_end(key)
            ahead = next(logged, None)
        while latest and next(iter(latest.values())) < request.time - _APART:
            latest.popitem(last=False)
        if (request.client, _path(request)) not in latest:
            yield request


def _path(request: Request) -> str:
    """Returns the path up to the first character that the logs may spell differently."""
    return path_of(request).partition("\\")[0].partition('"')[0]
