"""The error logs of nginx and Apache. They name a request's client, and an intruder seldom thinks to clean them."""

import re

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.access_log import LONGEST_TEXT, method_and_target
from backtrail_ingest.logs.artifacts.records import Request
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import BadLineError, address
from backtrail_ingest.logs.unwrap.prefixes import ENGLISH_MONTHS

_NGINX = re.compile(rb"(\d{4})/(\d\d)/(\d\d) (\d\d):(\d\d):(\d\d) \[[a-z]+\] \d+#\d+: (?:\*\d+ )?(.*)")
_NGINX_CLIENT = re.compile(r', client: (\S+), server: (\S*?)(?:, request: "(.*?)"(?=, [a-z]+: "|$)|,|$)')
_APACHE = re.compile(
    rb"\[[A-Z][a-z]{2} (?P<month>[A-Z][a-z]{2}) +(?P<day>\d\d?) (?P<time>\d\d:\d\d:\d\d)(?:\.\d+)? (?P<year>\d{4})\]"
    rb" \[[\w:.-]+\](?P<pid> \[pid [^\]]+\])? (?:(?P<cause>[^\[]{0,300})\[client (?P<client>[^\s\]]+)\] )?(?P<text>.*)"
)
_APACHE_REQUEST = re.compile(r'Invalid (?:URI|method) in request (.*)|invalid URI path \((.*)\)|\[uri "(.*?)"\]')

# The status that a server answers with after each of these errors.
_STATUSES = [
    (re.compile(pattern), status)
    for pattern, status in (
        (r'(?:open\(\) )?".*" (?:failed|is not found) \(2: |FastCGI sent in stderr: "Primary script unknown', 404),
        (r"File does not exist|script .*not found or unable to stat|Got error 'Primary script unknown", 404),
        (r'access forbidden by rule|directory index of ".*" is forbidden', 403),
        (r"client denied by server configuration|Cannot serve directory|Directory index forbidden", 403),
        (r"client sent invalid|[Ii]nvalid (?:URI|method)", 400),
        (r"upstream timed out", 504),
    )
]
_CODE = re.compile(r"AH\d{5}: ")
_LONGEST_ERROR = 500


class ErrorLog(Format):
    name = "error-log"
    title = "web error log"

    _previous: tuple[int, str, str] | None = None

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        line, origin = line.strip(), f"{self.file}:{number}"
        if found := _NGINX.fullmatch(line):
            request = self._of_nginx(found, host, origin)
        elif found := _APACHE.fullmatch(line):
            request = self._of_apache(found, host, origin)
        else:
            return False
        if not request:
            self.report.skip("a web server's messages that name no client", origin)
        elif (key := (request.time, request.client, request.target)) != self._previous:  # one may give many errors
            error = _CODE.sub("", request.error or "", count=1)[:_LONGEST_ERROR]
            request.status = next((status for pattern, status in _STATUSES if pattern.match(error)), 0)
            request.error, request.secondary, self._previous = error, True, key
            self.entries.append(request)
        return True

    def _of_nginx(self, found: re.Match[bytes], host: str | None, origin: str) -> Request | None:
        text = decode_escaped(found[7][: 4 * LONGEST_TEXT])
        # The client chooses the path in the message and the headers after it, and may imitate these fields there.
        if text.count(", client: ") > 1:
            raise BadLineError("an error names several clients, so its request may have forged one")
        if not (context := _NGINX_CLIENT.search(text)) or not (client := address(context[1])):
            return None
        time = self.clock.local(*map(int, found.groups()[:6]))
        request = Request(time, host, origin, client.ip, *method_and_target(context[3] or ""), 0)
        request.site, request.error = context[2].strip("_") or None, text[: context.start()]
        return request

    def _of_apache(self, found: re.Match[bytes], host: str | None, origin: str) -> Request | None:
        named = (found["client"] or b"").decode(errors="replace")
        with_port = address(named.rpartition(":")[0]) if found["pid"] else None  # as since version 2.4
        if not (client := with_port or address(named)):
            return None
        date = int(found["year"]), ENGLISH_MONTHS.index(found["month"]) + 1, int(found["day"])
        time = self.clock.local(*date, *map(int, found["time"].split(b":")))
        error = decode_escaped(found["text"][:LONGEST_TEXT]).partition(", referer: ")[0]
        asked = _APACHE_REQUEST.search(error)
        method, target = method_and_target(asked[1] or f" {asked[2] or asked[3] or ''}") if asked else ("", "")
        return Request(time, host, origin, client.ip, method, target, 0, error=error)
