"""The access logs of nginx, Apache and the servers that copy their common and combined forms.

A parser that is given the server's `LogFormat`, such as `apachelogs`, does not fit: a bundle seldom has the
configuration, and sites add fields on both sides. So this anchors on the time, the request and the status.

A request may also be a JSON document, with the names of nginx's variables or of Elastic's common schema.
"""

import re
from calendar import timegm
from collections.abc import Sequence
from functools import lru_cache, partial

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.artifacts.records import Request
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.syslog import syslog_host
from backtrail_ingest.logs.formats.values import (
    BadLineError,
    Document,
    address,
    checked_time,
    identifier,
    integer,
    iso_time,
)
from backtrail_ingest.logs.unwrap.fields import ORIGINALS, field, text_field
from backtrail_ingest.logs.unwrap.prefixes import ENGLISH_MONTHS, without_colours

_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
_COMMON_TIME = r"\d\d/[A-Z][a-z]{2}/\d{4}[: ]\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d\d:?\d\d)?"
_START = rf"(.{{1,2000}}?) \[({_COMMON_TIME}|\d{{4}}-\d\d-\d\dT[\d:.+Z-]+)\]"
_END = rf"(?:(?: [\d.-]+){{0,3}} {_QUOTED} {_QUOTED}(?!\S))?(.*)"
_LINE = re.compile(rf"{_START}(?: [^\s\"]+){{0,3}} +{_QUOTED} (\d{{3}}|-) (\d+|-){_END}")
# Some servers do not escape the quotes in a request, and some formats quote other fields or have no size.
_LOOSE_LINE = re.compile(rf'{_START} "?([A-Z]+ \S{{1,8192}} HTTP/[\d.]+)"? "?(\d{{3}})"?(?: "?(\d+|-)"?)?{_END}')
_BARE = re.compile(rb"[0-9a-f.:]{3,45} - ")
_TLS_LINE = re.compile(rf"\[({_COMMON_TIME})\] (\S+) \S+ \S+ {_QUOTED} (\d+|-)")  # Apache's ssl_request_log
_SERVER_TAG = re.compile(r"(?:^| )(?:(\S+) )?(?:nginx|httpd|apache2?)[\w.-]*(?:\[\d+\])?: ")
_OTHER_TAG = re.compile(r"(?:<\d+>)?1 (?:\S+ ){5}(?:-|(?:\[[^\]]*\])+) |(?:(?! - ).){15,300}? [^\s:]+: ")
_CONTAINER_PREFIX = re.compile(r"^\d{4}-\d\d-\d\dT\S+ (?:std(?:out|err) F )?(?=\S+ \S+ \S+$)")
_ZONE = re.compile(r"(?:Z|([+-])(\d\d):?(\d\d)?)$")
_SITE = re.compile(r"([^\s:]+):(\d{1,5})")
_WITH_PORT = re.compile(r"^(?:([\d.]+)|\[(.+)\]):\d+$")
_WORD = re.compile(r'[^\s,"]+')
_EXTRA = re.compile(r'(?:(\w+)=)?"([^"]*)"')
_LONGEST_REST = 1000
LONGEST_TEXT = 8192  # both servers refuse a longer request line by default


class AccessLog(Format):
    name = "access-log"
    title = "web access log"

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        text = decode_escaped((without_colours(line) if b'"\x1b[' in line else line).strip())
        found = _LINE.fullmatch(text) or (_LOOSE_LINE.fullmatch(text) if " HTTP/" in text else None)
        if not found:
            return self._read_tls(text, number, host)
        lead, stamp, request_line, status, size, _, agent, rest = found.groups()
        if (sender := syslog_host(line)) and ((tag := _OTHER_TAG.match(lead)) or not address(sender)):
            host, lead = host or sender, lead[tag.end() if tag else 0 :]
        elif tag := _SERVER_TAG.search(lead):
            host, lead = host or tag[1], lead[tag.end() :]
        client, claimed, site, port = _parties(_CONTAINER_PREFIX.sub("", lead))
        request = Request(self._time(stamp), host, f"{self.file}:{number}", client, *method_and_target(request_line), 0)
        request.status, request.size = 0 if status == "-" else int(status), 0 if size in ("-", None) else integer(size)
        request.agent = agent[:LONGEST_TEXT] if agent and agent != "-" else None
        request.forwarded_for = list(claimed or (_forwarded_for(rest) if rest else ()))
        request.site, request.port = site, port
        self.entries.append(request)
        return True

    def read_quickly(self, lines: Sequence[bytes], start: int, first_number: int) -> int:
        """Reads the lines that begin with their client's address, which no envelope or other format does."""
        for index in range(start, len(lines)):
            try:
                if not (_BARE.match(lines[index]) and self.read_line(lines[index], first_number + index, None)):
                    return index
            except (ValueError, OverflowError):
                return index  # to meet the same fault again, and have it reported
        return len(lines)

    def _read_tls(self, text: str, number: int, host: str | None) -> bool:
        if found := _TLS_LINE.fullmatch(text):
            place, size = (self._time(found[1]), host, f"{self.file}:{number}"), identifier(found[4]) or 0
            client = next(iter(_addresses([found[2]])), found[2])
            self.entries.append(Request(*place, client, *method_and_target(found[3]), 0, size, secondary=True))
        return found is not None

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        text = partial(field_text, document)
        if not document.keys() & {"remote_addr", "nginx", "apache"} or field(document, *ORIGINALS):
            return False
        method, target = text("request_method http.request.method"), text("request_uri url.original uri")
        if not (method and target):
            method, target = method_and_target(text("request"))
        hops = addresses_in(field(document, "nginx.access.remote_ip_list"))
        # Elastic takes the first public address of a forwarded-for list as the source, though the client chose it.
        *claimed, client = hops or [text("remote_addr source.address")]
        if not (client and target and (status := text("status http.response.status_code"))):
            return False
        stamp = text("time_iso8601 time_local") or (text("time") if "/" in text("time")[:3] else "")
        time = self._time(stamp) if stamp else self.clock.of_document(document) // SECOND * SECOND
        named = text("host.name host.hostname") or host  # a bare `host` is the site's name
        size = identifier(text("body_bytes_sent bytes_sent http.response.body.bytes")) or 0
        client = next(iter(_addresses([client])), client)
        request = Request(time, named, f"{self.file}:{number}", client, method, target, integer(status), size)
        request.agent = text("http_user_agent user_agent.original") or None
        request.forwarded_for = claimed or addresses_in(text("http_x_forwarded_for x_forwarded_for"))
        self.entries.append(request)
        return True

    def _time(self, stamp: str) -> int:
        time, has_zone = _stamp(stamp)
        return time if has_zone else self.clock.from_wall(time)


def method_and_target(request_line: str) -> tuple[str, str]:
    method, _, target = request_line[:LONGEST_TEXT].partition(" ")
    return method, target.rpartition(" HTTP/")[0] if " HTTP/" in target else target


def field_text(document: Document, paths: str) -> str:
    """Returns the text of the first of these fields that a document has."""
    value = text_field(document, *paths.split()) or ""
    return decode_escaped(value[:LONGEST_TEXT].encode(errors="backslashreplace"))


def addresses_in(value: object) -> list[str]:
    """Returns the addresses in a text, or in a list of them."""
    return _addresses(_WORD.findall(" ".join(map(str, value)) if isinstance(value, list) else str(value or "")))


@lru_cache(maxsize=4096)
def _stamp(stamp: str) -> tuple[int, bool]:
    """Returns the time and whether it has a zone. One that has none is read as if it were UTC."""
    zone = _ZONE.search(stamp, len("2026-01-21T10:34:00"))
    if stamp[2] != "/":
        return iso_time(stamp) // SECOND * SECOND, zone is not None
    day, month, year = int(stamp[:2]), ENGLISH_MONTHS.index(stamp[3:6].encode()) + 1, int(stamp[7:11])
    local = timegm((year, month, day, int(stamp[12:14]), int(stamp[15:17]), int(stamp[18:20])))
    offset = (int(zone[2]) * 60 + int(zone[3] or 0)) * (60 if zone[1] == "+" else -60) if zone and zone[1] else 0
    return checked_time((local - offset) * SECOND), zone is not None


@lru_cache(maxsize=2**14)
def _parties(lead: str) -> tuple[str, tuple[str, ...], str | None, int | None]:
    """Returns the client, the addresses claimed behind it, the site and its port, from the fields before the time."""
    # The client chooses the user name, which may hold spaces and addresses, so nothing after the identity counts.
    words = _WORD.findall(lead.partition(" - ")[0] if " - " in lead else lead.rsplit(" ", 2)[0])
    site = port = None
    if len(words) > 1 and (named := _SITE.fullmatch(words[0])):
        site, port, words = named[1], integer(named[2]) % 2**16, words[1:]
    elif len(words) > 1 and not _addresses(words[:1]) and words[0] not in ("-", "unknown"):
        site, words = words[0], words[1:]
    if not words:
        raise BadLineError("the request names no client")
    *claimed, client = _addresses(words) or words[-1:]
    return client, tuple(claimed), site, port


def _forwarded_for(rest: str) -> list[str]:
    """Returns the first quoted list of addresses after the user agent, where nginx's `main` format has the header."""
    for key, value in _EXTRA.findall(rest[:_LONGEST_REST]):
        if (not key or "for" in key.lower() or key.lower() == "xff") and (claimed := addresses_in(value)):
            return claimed
    return []


def _addresses(words: list[str]) -> list[str]:
    """Returns the addresses among the words, without the ports that some proxies add."""
    bare = (_WITH_PORT.sub(lambda it: it[1] or it[2], word) for word in words)
    return [found.ip for word in bare if (found := address(word))]
