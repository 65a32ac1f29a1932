"""Parses a whole file into the spool, sorted and divided by host and format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import Any, cast

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs.artifacts.formats.journal import Journal
from backtrail_ingest.logs.artifacts.formats.syslog import Dnsmasq
from backtrail_ingest.logs.artifacts.records import Lookup, SensorAlert
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.boots import Stamps
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.evidence.catalog import AUDIT, UNNUMBERED_AUDIT, Part, Role, SourceFile
from backtrail_ingest.logs.file_parser import FORMATS, FileParser
from backtrail_ingest.logs.formats.base import LogEvent, LogFile
from backtrail_ingest.logs.formats.journald import JournaldAudit
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.spool import BY_SERIAL, BY_TIME, Block, Spool
from backtrail_ingest.logs.unwrap.streams import Blocks

MOST_HOSTS = 10_000

_SORTED_TOGETHER = 20_000  # events


@dataclass(eq=False)
class ParsedPart:
    part: Part
    clock: Clock  # says what its times lacked
    blocks: list[Block] = field(default_factory=list)
    stamps: Stamps = field(default_factory=Stamps)  # of an audit log

    def events(self) -> Iterator[Any]:
        """Yields the events in no particular order."""
        return (event for block in self.blocks for event in block.load())


class ParsedFile:
    """The events of a file, which is parsed when they are first needed. `text` gives its content at each call."""

    def __init__(
        self, file: SourceFile, clock: Clock, text: Callable[[], Blocks], spool: Spool, tick: Callable[[int], None]
    ) -> None:
        self.file, self.clock, self._text, self._spool, self._tick = file, clock, text, spool, tick
        self.report = Report()
        self._parsed: dict[Part, ParsedPart] = {}
        self.is_parsed = False
        self.alerts: list[Block] = []

    def parsed(self, part: Part) -> ParsedPart:
        if not self.is_parsed:
            self.parse(self.clock)
        return self._parsed.get(part) or ParsedPart(part, self.clock)

    def parse(self, clock: Clock, *, strict: bool = False) -> None:
        """Reads the file with this clock. Parts that the catalog already lists keep their hosts."""
        file, self.clock, self.report = self.file, clock, Report()
        parser = FileParser(LogFile(file.path, file.label, clock), replace(file.options, strict=strict), self.report)
        parts: dict[tuple[str, type, str | None], ParsedPart] = {}
        waiting: dict[ParsedPart, list[LogEvent]] = {}
        count, self.alerts = 0, []
        for format, entries in parser.read_all(self._ticking(self._text())):
            if count >= _SORTED_TOGETHER:
                self._put(waiting)
                waiting, count = {}, 0
            count += len(entries)
            for (host, kind), alike in groupby(entries, attrgetter("host", "__class__")):
                if file.options.services_only and kind in (AuditEvent, Call):
                    continue
                if kind is SensorAlert:
                    self.alerts += self._spool.put(list(alike), BY_TIME)
                    continue
                is_apart = kind in (AuditEvent, Call) or (kind is Lookup and format == Journal.name)
                key = format, kind if is_apart else object, host
                if key not in parts:
                    parts[key] = ParsedPart(_part(*key), parser.clock_of(format))
                waiting.setdefault(parts[key], []).extend(alike)
            if len(parts) > MOST_HOSTS:
                raise BadInputError(f"{file.path} names more than {MOST_HOSTS:,} hosts; import it in parts")
        self._put(waiting)
        known = {(part.format, part.kind, part.named): part for part in file.parts}
        for parsed in parts.values():
            found = parsed.part
            parsed.part = known.get((found.format, found.kind, found.named), found)
            parsed.part.first, parsed.part.last = found.first, found.last
            if known and not parsed.part.host:  # a later version may find more in a file than the one that kept it
                parsed.part.host = file.options.host or found.named or file.parts[0].host
            _describe(parsed, has_calls=found.has_calls)
        self._parsed, self.is_parsed = {parsed.part: parsed for parsed in parts.values()}, True
        file.parts = list(self._parsed)

    def start(self) -> bytes:
        """Returns the first lines of the text."""
        return next(self._text(), b"")

    def _ticking(self, blocks: Blocks) -> Blocks:
        for block in blocks:
            self._tick(len(block))
            yield block

    def _put(self, waiting: dict[ParsedPart, list[LogEvent]]) -> None:
        for parsed, events in waiting.items():
            part = parsed.part
            if part.kind == AUDIT:
                parsed.stamps.add(audit := cast(list[AuditEvent], events))
                part.has_calls = part.has_calls or any(event.syscall for event in audit)
            elif events[0].time > events[-1].time > 0:
                events = _oldest_first(events)
            parsed.blocks += self._spool.put(events, BY_SERIAL if part.kind == AUDIT else BY_TIME)
            if times := list(filter(None, map(BY_TIME, events))):
                part.first, part.last = min(part.first or times[0], min(times)), max(part.last, max(times))


def _describe(parsed: ParsedPart, *, has_calls: bool) -> None:
    """Notes in the catalog what a later rebuild must know without parsing the file."""
    part = parsed.part
    part.events, part.has_calls = sum(block.count for block in parsed.blocks), has_calls
    part.lacks_year, part.lacks_zone = parsed.clock.lacks_year, parsed.clock.lacks_zone
    if part.kind == AUDIT:
        part.serials, part.first_prompt = parsed.stamps.outer_serials(), parsed.stamps.first_prompt()


def _part(format: str, event: type, host: str | None) -> Part:
    if event is AuditEvent:
        return Part(format, UNNUMBERED_AUDIT if format == JournaldAudit.name else AUDIT, Role.SENSOR, host)
    if event is Lookup:
        return Part(format, Dnsmasq.name, Role.NETWORK, host)
    role = Role.SENSOR if event is Call else Role.NETWORK if FORMATS[format].of_network else Role.SERVICE
    return Part(format, format, role, host)


def _oldest_first(events: Iterable[LogEvent]) -> list[LogEvent]:
    """Reverses a log that runs newest first, so that sorting keeps the true order among events of one time."""
    records = [list(alike) for _, alike in groupby(events, attrgetter("origin"))]
    return [event for record in reversed(records) for event in record]
