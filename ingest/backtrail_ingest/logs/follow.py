"""Imports a live log as it grows. Its events are ordered within a window."""

import threading
import time
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from backtrail_graph.errors import BadInputError
from backtrail_graph.store import Store
from backtrail_ingest.logs.artifacts.formats.alerts import NOT_POSTED
from backtrail_ingest.logs.artifacts.records import SensorAlert
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import SerialOrder
from backtrail_ingest.logs.calls import Call
from backtrail_ingest.logs.file_parser import EventGroup
from backtrail_ingest.logs.followed_file import FollowedFile
from backtrail_ingest.logs.followed_services import ServiceImports
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.formats.journald import JournaldAudit
from backtrail_ingest.logs.host_names import NO_HOST
from backtrail_ingest.logs.ordering import TimeOrder
from backtrail_ingest.logs.parsed_file import MOST_HOSTS
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.reconstruct.host import HostReconstructor
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.tail import tail
from backtrail_ingest.logs.tally import Tally
from backtrail_ingest.logs.unwrap.streams import BLOCK
from backtrail_ingest.stream.events import Batch

_BUSY_SECONDS = 2.0  # the longest that calls are held back while more keep coming
_HELD_EVENTS = 16  # held back even then, since more of their records may follow
_HEARTBEAT_SECONDS = 5.0
_COVERAGE_SECONDS = 600.0  # a kind of call that has not appeared by then is probably not logged
_TEXT_SECONDS = 10.0  # lines wait this long for Kafka, where each sending costs the fleet's store a write
_TEXT_LINES = 2_000


class Follower:
    """Passes batches to `emit`, and calls `flush` whenever the log pauses. `store` has earlier imports.

    Without `services`, the records of services travel as lines, for ingest to join.
    """

    def __init__(
        self,
        options: Options,
        emit: Callable[[Batch], None],
        flush: Callable[[], None],
        store: Store | None = None,
        services: ServiceImports | None = None,
    ) -> None:
        self._services = services
        self._tally = Tally(Report(files=1))
        self._options, self._emit, self._flush, self._report = options, emit, flush, self._tally.report
        self._earlier = EarlierImports(store, store.runs()) if store else None
        self._tracks: dict[tuple[str, str], tuple[SerialOrder | TimeOrder, HostReconstructor]] = {}

    def follow(self, path: Path, stop: threading.Event) -> Report:
        """Imports the file from its start, and then what is added to it or to its successors, until `stop` is set."""
        file = self._open(path)
        started = settled = sent = time.monotonic()
        fresh, patience = False, 0.0 if self._earlier else _TEXT_SECONDS
        for data, start, at_end in tail(path, BLOCK, stop):
            if not start.offset and data:
                for group in file.read_rest():
                    self._take(group)
                self._finish(file)
                file = self._open(path)
            for group in file.read(data):
                self._take(group)
                fresh = True
            now = time.monotonic()
            if file.unsent_lines and (file.unsent_lines >= _TEXT_LINES or now - sent > patience):
                self._send_text(file)
                sent = now
            if at_end and ((fresh and not data) or now - settled > (_BUSY_SECONDS if fresh else _HEARTBEAT_SECONDS)):
                self._settle(keep=_HELD_EVENTS if data else 0, blind=now - started > _COVERAGE_SECONDS)
                settled, fresh = now, bool(data)
            if at_end and self._services:
                self._services.when_due(file, self._report)
        for order, reconstructor in self._tracks.values():
            order.close()
            reconstructor.close()
            self._report.events += reconstructor.calls
        self._finish(file)
        return self._report

    def _open(self, path: Path) -> FollowedFile:
        return FollowedFile(path, self._options, self._report, sends_services=not self._services)

    def _finish(self, file: FollowedFile) -> None:
        self._send_text(file)
        self._flush()
        if self._services and file.has_new_records:
            self._services.now(file, self._report)
        file.close()

    def _send_text(self, file: FollowedFile) -> None:
        for batch in file.text():
            self._emit(batch)

    def _take(self, group: EventGroup) -> None:
        format, entries = group
        for (host, kind), alike in groupby(entries, attrgetter("host", "__class__")):
            is_sensors = kind in (AuditEvent, Call)
            if is_sensors and format != JournaldAudit.name:
                add: Callable[[Any], None] = self._order(host, format, kind is AuditEvent).add
                for entry in alike:
                    add(entry)
            elif kind is SensorAlert:
                for entry in alike:
                    self._report.skip(NOT_POSTED, entry.origin)
            elif not is_sensors:
                self._report.events += len(list(alike))
            else:
                for entry in alike:
                    self._report.skip(f"{format} records, which an import without --follow reads", entry.origin)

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
