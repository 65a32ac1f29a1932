"""Caddy's access log, as JSON or in its console form."""

import re

import msgspec

from backtrail_graph.model.types import SECOND
from backtrail_ingest.logs.artifacts.formats.access_log import addresses_in, field_text
from backtrail_ingest.logs.artifacts.records import Request
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import BadLineError, Document, decimal_time, identifier, integer, iso_time
from backtrail_ingest.logs.unwrap.fields import text_field

_LOGGER = "http.log.access"
_CONSOLE = re.compile(rb"([^\t]{10,40})\t\S+\t(http\.log\.access\S*)\t[^\t]*\t(\{.*\})\s*")
_COMMON_TIME = re.compile(r"\d\d/[A-Z][a-z]{2}/")


class Caddy(Format):
    name = "caddy"
    title = "Caddy's access log"

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        found = _CONSOLE.fullmatch(line)
        if not found:
            return False
        entry = msgspec.json.decode(found[3].decode(errors="replace"), type=Document)
        return self.read_document(entry | {"ts": found[1].decode(), "logger": found[2].decode()}, number, host)

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        if not str(document.get("logger")).startswith(_LOGGER) or not isinstance(document.get("request"), dict):
            return False
        asked = document["request"]
        clients = addresses_in(field_text(asked, "remote_ip remote_addr"))
        if not clients:
            raise BadLineError("the request names no client")
        place = _time(text_field(document, "ts") or "") // SECOND * SECOND, host, f"{self.file}:{number}"
        method, target = field_text(asked, "method"), field_text(asked, "uri")
        request = Request(*place, clients[0], method, target, integer(document["status"]))
        request.size, request.site = identifier(document.get("size")) or 0, field_text(asked, "host") or None
        request.agent = field_text(asked, "headers.User-Agent") or None
        request.forwarded_for = addresses_in((asked.get("headers") or {}).get("X-Forwarded-For"))
        self.entries.append(request)
        return True


def _time(stamp: str) -> int:
    """Reads seconds, milliseconds or nanoseconds since the epoch, or a date. Caddy's dates are in UTC by default."""
    if epoch := re.fullmatch(r"(\d{10})(?:\d{3}|\d{9})?(?:\.\d+)?", stamp):
        return decimal_time(epoch[1])
    if _COMMON_TIME.match(stamp):
        raise BadLineError("Caddy's time has the form `common_log`; use another `time_format`")
    return iso_time(stamp.replace("/", "-"))
