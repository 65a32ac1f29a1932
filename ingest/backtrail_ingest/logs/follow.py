"""Imports a live log as it grows. Its events are ordered within a window, and its lines are not kept."""

import threading
import time
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from backtrail_graph.errors import BadInputError
from backtrail_graph.store import Store
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import SerialOrder
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.clock import Clock
from backtrail_ingest.logs.file_parser import EventGroup, FileParser
from backtrail_ingest.logs.formats.base import LogFile, Options
from backtrail_ingest.logs.formats.journald import JournaldAudit
from backtrail_ingest.logs.host_names import NO_HOST
from backtrail_ingest.logs.ordering import TimeOrder
from backtrail_ingest.logs.parsed_file import MOST_HOSTS
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.reconstruct.host import HostReconstructor
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.tail import tail
from backtrail_ingest.logs.tally import Tally
from backtrail_ingest.logs.unwrap.layouts import parse_zone
from backtrail_ingest.logs.unwrap.lines import LineSplitter
from backtrail_ingest.logs.unwrap.streams import BLOCK
from backtrail_ingest.stream.events import Batch

_BUSY_SECONDS = 2.0  # the longest that calls are held back while more keep coming
_HELD_EVENTS = 16  # held back even then, since more of their records may follow
_HEARTBEAT_SECONDS = 5.0
_COVERAGE_SECONDS = 600.0  # a kind of call that has not appeared by then is probably not logged


class Follower:
    """Passes batches to `emit`, and calls `flush` whenever the log pauses. `store` has earlier imports."""

    def __init__(
        self, options: Options, emit: Callable[[Batch], None], flush: Callable[[], None], store: Store | None = None
    ) -> None:
        self._tally = Tally(Report(files=1))
        self._options, self._emit, self._flush, self._report = options, emit, flush, self._tally.report
        self._earlier = EarlierImports(store) if store else None
        self._tracks: dict[tuple[str, str], tuple[SerialOrder | TimeOrder, HostReconstructor]] = {}

    def follow(self, path: Path, stop: threading.Event) -> Report:
        """Imports the file from its start, and then what is added to it or to its successors, until `stop` is set."""
        zone = self._options.timezone
        file = LogFile(str(path), path.name, Clock(parse_zone(zone) if zone else None))
        parser, splitter = FileParser(file, self._options, self._report), LineSplitter()
        started = settled = time.monotonic()
        fresh = False
        for data, start, at_end in tail(path, BLOCK, stop):
            groups = []
            if not start.offset:
                if last := splitter.rest():
                    groups += parser.read([last], cut_short=True)
                parser.restart()
                splitter = LineSplitter()
            for group in groups + parser.read(splitter.lines(data)):
                self._take(group)
                fresh = True
            now = time.monotonic()
            if at_end and ((fresh and not data) or now - settled > (_BUSY_SECONDS if fresh else _HEARTBEAT_SECONDS)):
                self._settle(keep=_HELD_EVENTS if data else 0, blind=now - started > _COVERAGE_SECONDS)
                settled, fresh = now, bool(data)
        for order, reconstructor in self._tracks.values():
            order.close()
            reconstructor.close()
            self._report.events += reconstructor.calls
        self._flush()
        return self._report

    def _take(self, group: EventGroup) -> None:
        format, entries = group
        for (host, kind), alike in groupby(entries, attrgetter("host", "__class__")):
            if kind not in (AuditEvent, Call) or format == JournaldAudit.name:
                for entry in alike:
                    self._report.skip(f"{format} records, which only an import without --follow reads", entry.origin)
                continue
            add: Callable[[Any], None] = self._order(host, format, kind is AuditEvent).add
            for entry in alike:
                add(entry)

    def _order(self, named: str | None, format: str, of_audit: bool) -> SerialOrder | TimeOrder:
        host = self._options.host or named or NO_HOST
        key = (host.lower(), "" if of_audit else format)  # all forms of one host's audit log are one log
        if key not in self._tracks:
            if len(self._tracks) >= MOST_HOSTS:
                raise BadInputError(f"the logs name more than {MOST_HOSTS:,} hosts; --host gives them one")
            if not self._options.host and not named:
                self._report.warn(f"the log names no host, so it is called {NO_HOST!r}; --host gives it a name")
            reconstructor = HostReconstructor(host, format, self._add, self._earlier, self._options.addresses)
            order = SerialOrder(reconstructor.take, self._report) if of_audit else TimeOrder(reconstructor.take)
            self._tracks[key] = order, reconstructor
        return self._tracks[key][0]

    def _add(self, batch: Batch) -> None:
        self._tally.add(batch)
        self._emit(batch)

    def _settle(self, *, keep: int, blind: bool) -> None:
        """Emits all but the last `keep` events, and with `blind` also the log's blind spots."""
        for order, reconstructor in self._tracks.values():
            order.drain(keep)
            reconstructor.settle(time.time_ns(), blind=blind)
        self._flush()
