"""Replaces the graph of the hosts whose evidence has changed with a replay of all their files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import IO, Protocol

from backtrail_graph.model.runs import Run
from backtrail_graph.model.types import NO_BATCH, TIME_MAX, Gap, Update, Writer
from backtrail_graph.store import Store
from backtrail_ingest.logs.evidence.catalog import BUILD_PREFIX, NETWORK, Role, SourceFile, save_files, stored_text
from backtrail_ingest.logs.evidence.successors import Predecessors
from backtrail_ingest.logs.host_names import Log
from backtrail_ingest.logs.missing_logs import missing_logs
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.replay import replay_sensors, service_records
from backtrail_ingest.logs.second_sensor import SecondSensor
from backtrail_ingest.logs.spool import Spool
from backtrail_ingest.logs.tally import Tally
from backtrail_ingest.logs.unwrap.streams import Blocks
from backtrail_ingest.logs.zones import TimeSettler, first_clock
from backtrail_ingest.stream.events import Batch

_Caveat = tuple[str, str, int, int, str]  # the reason, the host's name, the span and a sentence


class Sink(Protocol):
    """Takes the batches of one build after another."""

    def begin(self, build: str) -> None:
        """Waits until all batches so far are stored, and files the next under this name."""

    def add(self, batch: Batch) -> None: ...


def groups_of(files: Iterable[SourceFile]) -> list[list[SourceFile]]:
    """Divides the logs so that no two groups share a host. The group with the network's logs comes last."""
    leader: dict[str, str] = {}

    def lead(host: str) -> str:
        while leader.setdefault(host, host) != host:
            host = leader[host]
        return host

    logs = [file for file in files if file.text and file.parts]
    for file in logs:
        first, *others = map(lead, sorted(file.hosts))
        leader.update(dict.fromkeys(others, first))
    groups = defaultdict(list)
    for file in logs:
        groups[lead(min(file.hosts))].append(file)
    return [group for host, group in sorted(groups.items(), key=lambda item: item[0] == lead(NETWORK))]


class Builder:
    """Parses files once each, and replays them into a store or, without one, into a stream."""

    def __init__(self, store: Store | None, sink: Sink, tally: Tally, progress: Progress, scratch: IO[bytes]) -> None:
        self._store, self._sink, self._tally, self._progress, self._scratch = store, sink, tally, progress, scratch
        self._spool = Spool(scratch)
        self._parsed: dict[SourceFile, ParsedFile] = {}
        self._replayed: set[str] = set()  # the hosts of which a sensor has been replayed

    @cached_property
    def _collected(self) -> list[Run]:
        return [run for run in self._store.runs() if run.writer.source == "collector"] if self._store else []

    def parse(self, file: SourceFile, text: Callable[[], Blocks] | None = None, *, strict: bool = False) -> ParsedFile:
        """Returns a file's events. Its text is read from the store unless it is given."""
        if file not in self._parsed:
            parsed = ParsedFile(file, text or (lambda: self._text_of(file)), self._spool, self._progress.advance)
            parsed.parse(first_clock(file), strict=strict)
            self._parsed[file] = parsed
        return self._parsed[file]

    def parsed_part(self, log: Log) -> ParsedPart:
        return next(parsed for parsed in self.parse(log.file).parts if parsed.part is log.part)

    def _text_of(self, file: SourceFile) -> Blocks:
        return (text for _, text in stored_text(self._store.metadata, file.text)) if self._store else iter(())

    def rebuild(self, files: list[SourceFile], changed: set[str], renamed: dict[str, str]) -> list[SourceFile]:
        """Replays the groups that have a changed host or were left unbuilt, and returns their files.

        `files` are all that the store is to hold. `renamed` maps the old names of hosts to their new ones.
        """
        hosts = changed | {NETWORK}  # its logs are joined to every host's connections
        groups = [it for it in groups_of(files) if any(not file.built or file.hosts & hosts for file in it)]
        builds = {f"{BUILD_PREFIX}{os.urandom(8).hex()}": [self.parse(file) for file in group] for group in groups}
        caveats = {name: list(_caveats(parsed, files)) for name, parsed in builds.items()}
        affected = [file for group in groups for file in group]
        self._mark(builds, built=False)
        if not self._store:
            self._replay(builds, None)
        else:
            old_ids, predecessors = self._remove_old(self._store, {file.build for file in files})
            self._replay(builds, EarlierImports(self._store))
            new_ids = self._tally.host_ids
            moved = {old_ids[old]: new_ids[new] for old, new in renamed.items() if old in old_ids and new in new_ids}
            predecessors.note_successors(moved)
        for name, found in caveats.items():
            self._record(name, found)
        self._mark(builds, built=True)
        return affected

    def _mark(self, builds: dict[str, list[ParsedFile]], *, built: bool) -> None:
        for name, group in builds.items():
            for file in (parsed.file for parsed in group):
                file.build, file.built, file.flows = name, built, self._tally.flows_by_label[file.label]
        if self._store:
            save_files(self._store.metadata, (parsed.file for group in builds.values() for parsed in group))

    def _remove_old(self, store: Store, current: set[str]) -> tuple[dict[str, str], Predecessors]:
        """Deletes the builds that no file is part of any more. Returns their hosts' ids by name, and their nodes."""
        old = [run for run in store.runs() if run.dataset.startswith(BUILD_PREFIX) and run.dataset not in current]
        ids = {run.writer.name.decode(errors="replace").lower(): run.writer.host for run in old}
        predecessors = Predecessors(store, {run.writer.host for run in old}, self._scratch)
        for run in old:
            self._tally.widen(run.writer.host, run.first, run.last)
        for build in {run.dataset for run in old}:
            store.delete_dataset(build)
        return ids, predecessors

    def _replay(self, builds: dict[str, list[ParsedFile]], earlier: EarlierImports | None) -> None:
        """Stores all hosts' processes first, since the other logs are joined to what the store holds."""
        parts = [parsed for group in builds.values() for file in group for parsed in file.parts]
        self._progress.begin("building", sum(block.count for parsed in parts for block in parsed.blocks))
        report, tick = self._tally.report, self._progress.advance
        for name, group in builds.items():
            self._sink.begin(name)
            replay_sensors(_distinct(group), partial(self._outlet, name), earlier, report, tick)
        for name, group in builds.items():
            if any(parsed.part.role is not Role.SENSOR for file in group for parsed in file.parts):
                self._sink.begin(name)
                service_records(_distinct(group), tick).join(self._store, self._emit, report)
        self._sink.begin(BUILD_PREFIX)

    def _outlet(self, build: str, host: str) -> Callable[[Batch], None]:
        """Returns what takes the batches of a host's next sensor, which may have seen the same as an earlier one."""
        if not self._store:
            return self._emit
        others = [run for run in self._collected if run.writer.name.decode(errors="replace").lower() == host]
        if host in self._replayed:
            self._sink.begin(build)
            others += [run for run in self._store.runs([self._tally.host_ids.get(host, "")]) if run.dataset == build]
        self._replayed.add(host)
        return SecondSensor(self._store, others, self._emit).add if others else self._emit

    def _emit(self, batch: Batch) -> None:
        self._tally.add(batch)
        self._sink.add(batch)
        self._progress.advance()

    def _record(self, build: str, caveats: list[_Caveat]) -> None:
        """Adds the caveats to the report, and stores them as gaps for the traces."""
        gaps = []
        for reason, name, first, last, message in caveats:
            self._tally.report.warn(message if reason == "assumed_time" else f"{name}: {message}")
            if host := self._tally.host_ids.get(name.lower()):
                gaps.append(Gap(host, reason, 1, first, last, message))
        if gaps and self._store:
            self._store.apply([Update(Writer(gaps[0].host, "", "", b""), NO_BATCH, 0, 0, gaps=gaps)], build)


def _caveats(files: list[ParsedFile], catalog: list[SourceFile]) -> Iterable[_Caveat]:
    for parsed, message in TimeSettler(files, catalog).settle():
        yield "assumed_time", parsed.part.host, -TIME_MAX, TIME_MAX, message
    for hole in missing_logs(part for file in files for part in file.file.parts):
        yield "missing_logs", *hole


def _distinct(files: list[ParsedFile]) -> list[ParsedFile]:
    """Drops the second copy of a file, which two datasets may both hold. The later import's options count."""
    name = {(it.file.text, it.file.label, tuple(part.host for part in it.file.parts)): it for it in files}
    return list(name.values())
