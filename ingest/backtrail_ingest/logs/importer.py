"""Runs an import: parses its files, and turns each host's calls into batches."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from backtrail_graph.errors import BadInputError
from backtrail_graph.store import Store
from backtrail_ingest.logs.audit.event import AuditEvent
from backtrail_ingest.logs.audit.ordering import SerialOrder
from backtrail_ingest.logs.file_parser import FORMATS, EmptyFileError, UnknownFormatError
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.lines import DamagedError
from backtrail_ingest.logs.ordering import TimeOrder
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.reconstruct.host import HostReconstructor
from backtrail_ingest.logs.report import Report, add_once
from backtrail_ingest.logs.sources import EventGroup, Source, batches_of, is_recording, merged, stretches
from backtrail_ingest.stream.events import Batch, Flow

NO_HOST = "unknown"

_MOST_HOSTS = 10_000


class Importer:
    """Passes batches to `emit`, or those made from logs to `emit_rebuilt` if given. `store` has earlier imports."""

    def __init__(
        self,
        options: Options,
        emit: Callable[[Batch], None],
        store: Store | None = None,
        emit_rebuilt: Callable[[Batch], None] | None = None,
    ) -> None:
        if options.format and options.format not in FORMATS:
            raise BadInputError(f"{options.format!r} is not a format; known are {', '.join(FORMATS)}")
        self.report = Report()
        self.options, self._emit, self._emit_rebuilt = options, emit, emit_rebuilt or emit
        self._earlier = EarlierImports(store) if store else None
        self._tracks: dict[tuple[str, str], tuple[SerialOrder | TimeOrder, HostReconstructor]] = {}

    def read(self, sources: list[Source], progress: Callable[[], None] = lambda: None) -> None:
        """Imports the files. All are recognised first, so a refusal leaves the graph as it was."""
        logs: list[tuple[int, Callable[[], Iterator[EventGroup]]]] = []
        recordings: list[tuple[str, Callable[[], Iterator[bytes]]]] = []
        refusal = None
        for source in sources:
            try:
                self._recognise(source, logs, recordings)
                self.report.files += 1
            except UnknownFormatError as error:
                # A rotated set may have an empty member, and a folder anything.
                if len(sources) == 1 or (source.chosen and not isinstance(error, EmptyFileError)):
                    raise
                refusal = refusal or error
                self.report.skip("files that are empty or in no known format", source.name)
        if refusal and not self.report.files:
            raise refusal
        for name, blocks in recordings:
            self._read_recording(name, blocks(), progress)
        for stretch in merged(logs):
            self.take(stretch)
            progress()

    def _recognise(
        self,
        source: Source,
        logs: list[tuple[int, Callable[[], Iterator[EventGroup]]]],
        recordings: list[tuple[str, Callable[[], Iterator[bytes]]]],
    ) -> None:
        """Adds the source to `logs` or `recordings`. A file is reopened later; what was read of a pipe is kept."""
        rest = source.blocks()
        try:
            head = next(rest, b"")
        except DamagedError as error:
            raise UnknownFormatError(f"cannot read {source.name}: {error}") from error
        blocks = chain([head], rest)
        if is_recording(head):
            recordings.append((source.name, source.blocks if source.rereadable else lambda: blocks))
            return
        trial = stretches(source.name, blocks, self.options, Report() if source.rereadable else self.report)
        first = next(trial, None)
        start = first[1][0].time if first else 0
        if source.rereadable:
            logs.append((start, lambda: stretches(source.name, source.blocks(), self.options, self.report)))
            source.position = 0
        elif first:
            logs.append((start, lambda: chain([first], trial)))

    def _read_recording(self, name: str, blocks: Iterator[bytes], progress: Callable[[], None]) -> None:
        add_once(self.report.formats, "Backtrail recording")
        for batch in batches_of(name, blocks, self._damaged):
            if self.options.host:
                batch.envelope.name = self.options.host.encode()
            self.report.events += len(batch.events)
            self._count(batch)
            self._emit(batch)
            progress()

    def _damaged(self, message: str) -> None:
        if self.options.strict:
            raise BadInputError(message)
        self.report.warn(message)

    def take(self, stretch: EventGroup) -> None:
        format, entries = stretch
        for (host, kind), alike in groupby(entries, attrgetter("host", "__class__")):
            add: Callable[[Any], None] = self._order(host, format, kind is AuditEvent).add
            for entry in alike:
                add(entry)

    def _order(self, named: str | None, format: str, of_audit: bool) -> SerialOrder | TimeOrder:
        host = self.options.host or named or NO_HOST
        key = (host.lower(), "" if of_audit else format)  # all forms of one host's audit log are one log
        if key not in self._tracks:
            if len(self._tracks) >= _MOST_HOSTS:
                raise BadInputError(f"the logs name more than {_MOST_HOSTS:,} hosts; --host gives them one")
            if not self.options.host and not named:
                self.report.warn(f"the log names no host, so it is called {NO_HOST!r}; --host gives it a name")
            reconstructor = HostReconstructor(host, format, self._rebuilt, self._earlier, self.options.addresses)
            self._tracks[key] = (
                SerialOrder(reconstructor.take, self.report) if of_audit else TimeOrder(reconstructor.take),
                reconstructor,
            )
        return self._tracks[key][0]

    def _rebuilt(self, batch: Batch) -> None:
        self._count(batch)
        self._emit_rebuilt(batch)

    def _count(self, batch: Batch) -> None:
        report, envelope = self.report, batch.envelope
        report.flows += sum(type(event) is Flow for event in batch.events)
        report.first = min(report.first, envelope.base + envelope.utc_offset)
        report.last = max(report.last, envelope.until + envelope.utc_offset)
        add_once(report.hosts, envelope.name.decode(errors="replace"))
        for note in envelope.blind:
            add_once(report.blind, note)
        for loss in envelope.lost:
            report.lost += loss.count

    def settle(self, now: int, *, keep: int, blind: bool) -> None:
        """Emits all but the last `keep` events of a followed log, and with `blind` also its blind spots."""
        for order, reconstructor in self._tracks.values():
            order.drain(keep)
            reconstructor.settle(now, blind=blind)

    def close(self) -> Report:
        for order, reconstructor in self._tracks.values():
            order.close()
            reconstructor.close()
            self.report.events += reconstructor.calls
        return self.report
