"""Runs one import from start to finish. The CLI and the API both call it, so that they report the same."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import count, islice
from tempfile import TemporaryFile
from typing import IO

from backtrail_graph.errors import BacktrailError, BadInputError
from backtrail_graph.model.imports import UNFINISHED
from backtrail_graph.model.runs import BUILD_PREFIX
from backtrail_graph.store import Store
from backtrail_ingest.loading import Loader
from backtrail_ingest.logs.artifacts.formats.alerts import NOT_POSTED
from backtrail_ingest.logs.artifacts.records import SensorAlert
from backtrail_ingest.logs.builds import Builder
from backtrail_ingest.logs.evidence.catalog import (
    Part,
    Role,
    SourceFile,
    imported_files,
    remove_files,
    save_files,
)
from backtrail_ingest.logs.evidence.lock import import_lock
from backtrail_ingest.logs.evidence.sent_text import sent_id, sent_label, text_batches
from backtrail_ingest.logs.evidence.staging import UNKNOWN_FILES, StagedFile, Staging
from backtrail_ingest.logs.file_parser import FORMATS, EmptyFileError, UnknownFormatError
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.host_names import HostNamer, is_placeholder
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.report import Report, add_once, save_report
from backtrail_ingest.logs.sinks import Sink, StoreSink, StreamSink
from backtrail_ingest.logs.sources import Source, batches_of
from backtrail_ingest.logs.spool import MUCH_TEXT
from backtrail_ingest.logs.tally import Spans, Tally
from backtrail_ingest.logs.unwrap.layouts import parse_zone
from backtrail_ingest.logs.unwrap.streams import Blocks
from backtrail_ingest.stream.events import Batch, SourceText

Detector = Callable[[Store, Spans], None]

AlertTaker = Callable[[Iterator[SensorAlert], tzinfo | None, Report], None]
"""Stores a file's alerts, and counts them in the report. It is given the zone of the times that have none."""

_CHUNKS_PER_WRITE = 256


def check_options(options: Options) -> None:
    if options.format and options.format not in FORMATS:
        raise BadInputError(f"{options.format!r} is not a format; known are {', '.join(FORMATS)}")
    if options.timezone:
        parse_zone(options.timezone)


@dataclass
class ImportJob:
    """What to import, and how. `detect` is called with what has changed, once the store holds it."""

    sources: list[Source]
    options: Options
    progress: Progress = field(default_factory=Progress)
    detect: Detector | None = None
    take_alerts: AlertTaker | None = None
    supersedes: str | None = None  # the SHA-256 that a file of this dataset had before it grew
    replaces: bool = False  # all that the dataset held

    def into_store(self, store: Store, dataset: str, sink: Sink | None = None) -> Report:
        """Imports into a dataset. `sink`, if given, stores the batches that are made from logs."""
        check_options(self.options)
        if not dataset or dataset.startswith(BUILD_PREFIX):
            raise BadInputError(f"a dataset cannot be called {dataset!r}")
        loader, metadata = Loader(store, dataset), store.metadata
        was_unfinished = metadata.get(UNFINISHED, dataset) is not None
        metadata.put(UNFINISHED, {dataset: str(time.time_ns())})
        with TemporaryFile() as scratch:
            work = _Import(self, dataset, store, loader.add, sink or StoreSink(store), scratch)
            try:
                work.stage()
                with import_lock(metadata, lambda: self.progress.begin("waiting")):
                    work.build(loader.flush)
                    if self.detect:
                        self.progress.begin("detecting")
                        self.detect(store, work.tally.spans)
            except BacktrailError:
                if not work.has_written and not was_unfinished:
                    metadata.remove(UNFINISHED, dataset)
                raise
        report = work.tally.report
        report.batches, report.new_batches = loader.batches, loader.new_batches
        report.rejected = loader.rejected.total()
        report.warnings += [f"{cause} [{count:,}]" for cause, count in loader.rejected.items()]
        if report.batches or not report.rejected:
            save_report(metadata, dataset, report)
        metadata.remove(UNFINISHED, dataset)
        return report

    def into_stream(self, send: Callable[[Batch], None]) -> Report:
        """Passes the batches to `send`, and uses no store."""
        check_options(self.options)
        with TemporaryFile() as scratch:
            work = _Import(self, "", None, send, StreamSink(send), scratch)
            work.stage()
            work.build(lambda: None)
        return work.tally.report


class _Import:
    """The steps of an import. Every file is recognised first, so a refusal leaves the graph as it was."""

    def __init__(
        self,
        job: ImportJob,
        dataset: str,
        store: Store | None,
        recorded: Callable[[Batch], None],
        sink: Sink,
        scratch: IO[bytes],
    ) -> None:
        self.tally = Tally(Report())
        self.has_written = False
        self._job, self._dataset, self._store, self._recorded = job, dataset, store, recorded
        self._report, self._progress = self.tally.report, job.progress
        self._staging = Staging(dataset, job.options, self._report, scratch, self._progress.advance)
        self._builder = Builder(store, sink, self.tally, job.progress, scratch)

    def stage(self) -> None:
        self._progress.begin("unpacking", sum(source.size for source in self._job.sources))
        self._staging.read(self._job.sources, self._read_recording)

    def build(self, flush: Callable[[], None]) -> None:
        known = imported_files(self._store.metadata) if self._store else []
        texts = self._recognise(known)
        for staged in self._staging.recordings:
            if staged.pieces:
                self._read_recording(staged.file, staged.blocks())
        flush()
        new = [staged.file for staged in (*texts, *self._staging.recordings) if staged.file.parts]
        # Importing a file again replaces it, so that its host, zone and format can be put right.
        again = {(file.dataset, file.path, file.sha256) for file in new}
        replaced = [
            file for file in known if (file.dataset, file.path, file.sha256) in again or self._is_superseded(file)
        ]
        earlier = [file for file in known if file not in replaced]
        renamed = self._name_hosts(earlier, new, replaced)
        self.has_written = True
        self._keep(texts, new, replaced, earlier)
        changed = {host for file in (*new, *replaced) for host in file.hosts} | set(renamed.values())
        replayed = self._builder.rebuild(earlier + new, changed, renamed)
        self._report.earlier_files = len(set(replayed) - set(new))
        for staged in texts:
            parsed = self._builder.parse(staged.file)
            if staged.file.path.endswith(".tailed"):
                self._report.warn(f"sos kept only the end of {staged.file.label}; `sos report --all-logs` keeps all")
            self._report.absorb(parsed.report)
            if parsed.alerts:
                self._pass_on((alert for block in parsed.alerts for alert in block.load()), parsed.clock.zone)

    def _pass_on(self, alerts: Iterator[SensorAlert], zone: tzinfo | None) -> None:
        if self._job.take_alerts:
            self._job.take_alerts(alerts, zone, self._report)
        for alert in alerts:
            self._report.skip(NOT_POSTED, alert.origin)

    def _is_superseded(self, file: SourceFile) -> bool:
        return file.dataset == self._dataset and (self._job.replaces or file.sha256 == self._job.supersedes)

    def _recognise(self, known: list[SourceFile]) -> list[StagedFile]:
        """Parses the staged text, and returns the files that are logs."""
        staging, logs = self._staging, []
        labels = {file.label: file.text for file in known if not self._is_superseded(file)}
        self._progress.begin("parsing", staging.text_size)
        if staging.text_size > MUCH_TEXT:
            self._builder.spool.hold_nothing()
        for staged in staging.texts:
            file = staged.file
            names = _labels(file.path) if self._store else iter([sent_label(file.path, sent_id(file.text))])
            file.label = next(it for it in names if labels.get(it, file.text) == file.text)
            try:
                self._builder.parse(file, staged.blocks, strict=self._job.options.strict)
            except UnknownFormatError as error:
                # A rotated set may have an empty member, and a folder anything.
                if staged.chosen and not isinstance(error, EmptyFileError):
                    raise
                staging.refusal = staging.refusal or error
                self._report.skip(
                    f"files that were not read: {error.cause}" if error.cause else UNKNOWN_FILES, file.path
                )
            else:
                labels[file.label] = file.text
                logs.append(staged)
        if not logs and not staging.recordings:
            raise staging.refusal or BadInputError(f"{self._job.sources[0].name} holds no log of a known format")
        return logs

    def _read_recording(self, file: SourceFile, blocks: Blocks) -> None:
        add_once(self._report.formats, "Backtrail recording")
        self._report.files += 1
        parts: dict[bytes, Part] = {}
        for batch in batches_of(file.path, blocks, self._damaged):
            envelope = batch.envelope
            if name := self._job.options.host:
                envelope.name = name.encode()
                if batch.sealed and not self._store:
                    self._report.warn("sealed frames are sent as they are, so --host does not rename their host")
            if envelope.name not in parts:
                host = envelope.name.decode(errors="replace")
                parts[envelope.name] = Part(envelope.source, envelope.source, Role.RECORDING, host, envelope.base)
            parts[envelope.name].last = max(parts[envelope.name].last, envelope.until)
            self._report.events += len(batch.events)
            self.has_written = True
            self.tally.add(batch)
            self._recorded(batch)
            self._progress.advance()
        file.parts, file.built = list(parts.values()), True

    def _damaged(self, message: str) -> None:
        if self._job.options.strict:
            raise BadInputError(message)
        self._report.warn(message)

    def _name_hosts(
        self, earlier: list[SourceFile], new: list[SourceFile], replaced: list[SourceFile]
    ) -> dict[str, str]:
        """Puts the new logs on hosts. Returns the new name of each earlier host that has got another."""
        before = {part: part.host.lower() for file in earlier for part in file.parts}
        runs = self._store.runs() if self._store else []
        others = (run for run in runs if run.dataset != self._dataset and not run.dataset.startswith(BUILD_PREFIX))
        namer = HostNamer(earlier, new, self._builder.parsed_part)
        namer.assign({run.writer.name.decode(errors="replace") for run in others})
        for file, part in namer.guessed:
            self._report.warn(f"{file.path} names no host, and was put on {part.host}, whose logs came with it")
        for host in sorted({part.host for file in new for part in file.parts if is_placeholder(part.host)}):
            paths = [file.path for file in new if any(part.host == host != part.named for part in file.parts)]
            if paths:
                which = paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
                self._report.warn(f"the log names no host, so it is called {host!r}; --host gives it a name ({which})")
        renamed = {old: part.host.lower() for part, old in before.items() if part.host.lower() != old}
        now = {file.path: file.hosts for file in new}
        singles = ((file.hosts, now.get(file.path, set())) for file in replaced)
        return renamed | {
            min(old): min(hosts) for old, hosts in singles if len(old) == len(hosts) == 1 and old != hosts
        }

    def _keep(
        self,
        texts: list[StagedFile],
        new: list[SourceFile],
        replaced: list[SourceFile],
        earlier: list[SourceFile],
    ) -> None:
        """Stores the new files and their lines."""
        if not self._store:
            for staged in (staged for staged in texts if staged.file.parts):
                self._send_lines(staged)
            return
        metadata = self._store.metadata
        for staged in (staged for staged in texts if staged.file.parts):
            chunks = staged.chunks()
            while some := list(islice(chunks, _CHUNKS_PER_WRITE)):
                metadata.put_chunks(staged.file.text, some)
        keys = {file.key for file in new}
        remove_files(metadata, [file for file in replaced if file.key not in keys], earlier + new)
        save_files(metadata, new)

    def _send_lines(self, staged: StagedFile) -> None:
        file, part = staged.file, staged.file.parts[0]
        for (line, _, _), block in zip(staged.pieces, staged.blocks(), strict=True):
            text = SourceText(sent_id(file.text), file.path, file.sha256, file.size, line, b"")
            lines = block.removesuffix(b"\n").split(b"\n")
            for batch in text_batches(text, part.host, part.format, part.first, lines):
                self._recorded(batch)


def _labels(path: str) -> Iterator[str]:
    """Yields ever longer names for a file in origins."""
    folder, _, name = path.rpartition("/")
    yield name
    if parent := folder.rpartition("/")[2].strip("."):
        yield f"{parent}/{name}"
    yield from (f"{name} ({number})" for number in count(2))
