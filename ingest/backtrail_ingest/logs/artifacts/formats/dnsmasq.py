"""The messages that dnsmasq and Pi-hole write with `log-queries`."""

import re

from backtrail_graph.model.text import decode_escaped
from backtrail_ingest.logs.artifacts.formats.message import Message
from backtrail_ingest.logs.artifacts.records import Lookup, Record
from backtrail_ingest.logs.formats.values import address

# `log-queries=extra` puts a serial number and the client before each line.
_LINE = re.compile(
    rb"(?:(?:UDP |TCP )?(?P<serial>\d+) \S+/\d+ )?"
    rb"(?:query\[\w+\] (?P<asked>\S+) from (?P<client>\S+)|\S+ (?P<name>\S+) is (?P<answer>\S+).*)"
)
_MOST_PENDING = 10_000


class Queries:
    """Pairs each answer with the query before it."""

    def __init__(self) -> None:
        self._pending: dict[bytes, tuple[str, str]] = {}  # the client and the name, by serial number or name
        self._aliased: tuple[str, str] | None = None  # the query whose chain of CNAME records is being printed
        self._alias_target: bytes | None = None

    def read(self, message: Message) -> Record | None:
        found = _LINE.fullmatch(message.text)
        if not found:
            return None
        if found["asked"]:
            return self._ask(message, found)
        query = self._query_of(found)
        answer = address(decode_escaped(found["answer"]))
        return Lookup(*message.place, *query, [answer.ip]) if query and answer else None

    def _ask(self, message: Message, found: re.Match[bytes]) -> Lookup | None:
        self._aliased = None
        client = address(decode_escaped(found["client"]))
        if not client:
            return None
        if len(self._pending) >= _MOST_PENDING:
            del self._pending[next(iter(self._pending))]
        query = self._pending[found["serial"] or found["asked"].lower()] = client.ip, decode_escaped(found["asked"])
        return Lookup(*message.place, *query, [])

    def _query_of(self, found: re.Match[bytes]) -> tuple[str, str] | None:
        """Returns the query that a line answers. The lines after a CNAME have the alias's name, which nobody asked."""
        name = found["name"].lower()
        if found["serial"]:
            return self._pending.get(found["serial"])
        if self._aliased and self._alias_target in (None, name):
            query: tuple[str, str] | None = self._aliased
        else:
            query, self._aliased = self._pending.get(name), None
        if found["answer"] == b"<CNAME>":
            self._aliased, self._alias_target = query, None
        else:
            self._alias_target = name
        return query
