"""Chooses the request that most likely made a web server act."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from ipaddress import ip_address
from math import prod
from typing import NamedTuple
from urllib.parse import unquote_plus

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.times import format_duration
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.artifacts.joins.request_content import content_of, is_static, looks_hostile, path_of
from backtrail_ingest.logs.artifacts.joins.web_acts import Act
from backtrail_ingest.logs.artifacts.records import Request

Requests = Callable[[int, int], list[Request]]
"""Returns the requests that were logged between two times."""

# Apache stamps a request when it arrives, and nginx when it has been answered or has timed out.
_NEAR = 2 * SECOND
_SLOW_REQUEST = 65 * SECOND
_SHELL_LIFE = 2 * 3600 * SECOND  # how long after its request a reverse shell is still believed to be in use

# Each factor multiplies a request's weight.
_QUOTES_COMMAND = 200.0  # the command's words are in the request
_GIVES_ARGUMENT = 20.0  # the command holds one of the request's parameters
_HOSTILE = 10.0
_SCRIPT_IN_CWD = 10.0  # PHP and CGI run a script in its own folder
_HAS_BODY = 2.0  # the command may be in the body, which is not logged
_SAME_SECOND, _NEXT_SECOND, _FAR = 1.0, 0.4, 0.1
_REFUSED = 0.02  # the server ran no script for it
_FROM_LOCAL_PROXY = 0.5  # the proxy's own log has the same request, with its client

_MOST_RIVALS = 5  # with more clients that are about as likely, none is named
_QUOTED = "it holds the command"
_PASSED_ON = "its parameter is in the command"
_REFUSALS = frozenset({301, 304, 400, 401, 403, 404, 405, 408})
_TELLING_LENGTH = 4
_TIMEOUTS = frozenset({499, 502, 504})
_WORD = re.compile(r"[\w.:/-]{2,}")
_WRAPPING = frozenset({"sh", "bash", "dash", "-c", "--", "cd", "/bin/sh", "/bin/bash", "/usr/bin/sh", "/dev/null"})


class Choice(NamedTuple):
    request: Request
    basis: str
    quoted: bool  # the request holds the command


def is_notable(request: Request) -> bool:
    """Returns whether a request may explain an act that is not in the same moment."""
    may_have_run = request.status not in _REFUSALS and (request.method == "POST" or request.status in _TIMEOUTS)
    return may_have_run or looks_hostile(request)


class RequestChooser:
    def __init__(self, acts: list[Act], between: Requests, notable: Requests, every: Iterable[Request]) -> None:
        self._between, self._notable = lru_cache(maxsize=16)(between), lru_cache(maxsize=16)(notable)
        # A page that everyone loads is near every act, but a web shell is requested at hardly any other time.
        seconds = {act.time // SECOND + step for act in acts for step in (-1, 0, 1)}
        self._near_acts = Counter(
            path_of(request) for second in seconds for request in between(second * SECOND, second * SECOND)
        )
        self._totals = Counter(path for request in every if (path := path_of(request)) in self._near_acts)

    def choose(self, act: Act, clients: set[str], is_free: Callable[[Request], bool]) -> Choice | None:
        """Returns the likeliest request. Unless it holds the command, it came from one of any `clients`."""
        second = act.time // SECOND * SECOND
        if act.direct:
            candidates = self._between(second - _NEAR, second + _NEAR)
            candidates = candidates + self._notable(second - _SLOW_REQUEST, second + _SLOW_REQUEST)
            if act.ended and (ended := act.ended // SECOND * SECOND) > second + _NEAR:
                candidates += self._between(ended, ended + SECOND)
        else:
            candidates = self._notable(second - _SHELL_LIFE, second + _SLOW_REQUEST)
        words = set(_WORD.findall(decode_escaped(act.words))) - _WRAPPING
        eligible = {request.identity: request for request in candidates if is_free(request)}
        weighed = [(*self._weigh(act, words, request), request) for request in eligible.values()]
        weighed = [it for it in weighed if it[0] > 0 and (not clients or it[2].client in clients or _QUOTED in it[1])]
        if not weighed:
            return None
        weight, reasons, request = max(weighed, key=lambda it: (it[0], it[2].time, it[2].client, it[2].target))
        rivals = {other.client for rival, _, other in weighed if rival >= weight / 2} - {request.client}
        if len(rivals) > _MOST_RIVALS and len(reasons) == 1:
            return None
        if rivals:
            reasons.append(f"{len(rivals)} other client{'s' * (len(rivals) > 1)} about as likely")
        return Choice(request, "joined by time: " + ", ".join(reasons), _QUOTED in reasons)

    def _weigh(self, act: Act, words: set[str], request: Request) -> tuple[float, list[str]]:
        timing, when = _timing(act, request)
        evidence = list(_evidence(act, words, request))
        weight, reasons = timing * prod(factor for factor, _ in evidence), [reason for _, reason in evidence]
        quoted = _QUOTED in reasons
        telling = quoted or _PASSED_ON in reasons or looks_hostile(request)
        is_timely = timing > _FAR or (act.direct and request.status in _TIMEOUTS and request.time > act.time)
        if not (telling or (act.serves_web and (evidence or (is_timely and not is_static(request))))):
            return 0, []
        if request.status in _REFUSALS and not quoted and not (is_timely and act.serves_web):
            return 0, []
        if not (act.serves_web or quoted or timing == _SAME_SECOND):
            return 0, []
        path = path_of(request)
        weight *= 1 if telling else (max(self._near_acts[path], 1) / max(self._totals[path], 1)) ** 0.5
        weight *= _HAS_BODY if request.method in ("POST", "PUT") else 1
        weight *= _REFUSED if request.status in _REFUSALS else 1
        weight *= _FROM_LOCAL_PROXY if is_loopback(request.client) and not request.forwarded_for else 1
        return weight, [when, *reasons]


def _timing(act: Act, request: Request) -> tuple[float, str]:
    apart = request.time - act.time // SECOND * SECOND
    if apart == 0:
        return _SAME_SECOND, "logged in the same second"
    when = f"logged {format_duration(abs(apart))} {'later' if apart > 0 else 'earlier'}"
    if act.ended and 0 <= request.time - act.ended // SECOND * SECOND <= SECOND:
        return _NEXT_SECOND, f"{when}, when the program ended"
    if abs(apart) <= _NEAR:
        return _NEXT_SECOND * SECOND / abs(apart), when
    return _FAR / (1 + abs(apart) / _SLOW_REQUEST), when


def _evidence(act: Act, words: set[str], request: Request) -> Iterable[tuple[float, str]]:
    if words and (share := _share_quoted(words, request)) >= 0.5:
        yield _QUOTES_COMMAND * share, _QUOTED
    elif any(len(value) >= _TELLING_LENGTH and value in words for value in _values_of(request)):
        yield _GIVES_ARGUMENT, _PASSED_ON
    if looks_hostile(request):
        yield _HOSTILE, "it looks like an attack"
    folder = posixpath.dirname(path_of(request))
    if act.cwd and len(folder) > 1 and decode_escaped(act.cwd).endswith(folder):
        yield _SCRIPT_IN_CWD, "its script is in the working folder"


def _values_of(request: Request) -> list[str]:
    parameters = request.target.partition("?")[2].split("&")
    return [unquote_plus(parameter.rpartition("=")[2]) for parameter in parameters]


def _share_quoted(words: set[str], request: Request) -> float:
    """Returns the share of the command's words that the request holds as values, and not as names of parameters."""
    held = set(_WORD.findall(re.sub(r"(?<=[?&])[\w\[\]-]+=", " ", content_of(request))))
    held |= {word.rpartition("/")[2] for word in held if "." in word.rpartition("/")[2]}
    return sum(map(len, words & held)) / sum(map(len, words))


@lru_cache(maxsize=4096)
def is_loopback(client: str) -> bool:
    try:
        return ip_address(client).is_loopback
    except ValueError:
        return client == "localhost"
