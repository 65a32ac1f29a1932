"""Replaces the graph of the hosts whose evidence has changed with a replay of their files, or of the later ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from hashlib import blake2b
from typing import IO

from backtrail_graph.model.runs import BUILD_PREFIX, Run, undivided
from backtrail_graph.model.types import NO_BATCH, TIME_MAX, Gap, Update, Writer
from backtrail_graph.store import Store
from backtrail_ingest.logs.artifacts.formats.access_log import AccessLog
from backtrail_ingest.logs.artifacts.formats.caddy import Caddy
from backtrail_ingest.logs.evidence.catalog import NETWORK, UNNUMBERED_AUDIT, Role, SourceFile, save_files, stored_text
from backtrail_ingest.logs.evidence.successors import Predecessors
from backtrail_ingest.logs.host_names import Log
from backtrail_ingest.logs.incremental.layers import Layers, new_name
from backtrail_ingest.logs.incremental.resume import ResumedLog
from backtrail_ingest.logs.missing_logs import missing_logs
from backtrail_ingest.logs.parsed_file import ParsedFile, ParsedPart
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.reconstruct.existing_nodes import EarlierImports
from backtrail_ingest.logs.replay import LogReplay, SensorLog, sensor_logs, service_records
from backtrail_ingest.logs.report import Report
from backtrail_ingest.logs.second_sensor import SecondSensor
from backtrail_ingest.logs.sinks import Sink
from backtrail_ingest.logs.spool import EVENTS_IN_MEMORY, Spool
from backtrail_ingest.logs.tally import Tally
from backtrail_ingest.logs.unwrap.streams import Blocks
from backtrail_ingest.logs.zones import TimeSettler, first_clock
from backtrail_ingest.stream.events import Batch

_Caveat = tuple[str, str, int, int, str]  # the reason, the host's name, the span and a sentence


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
    """Parses files at most once each, and replays them into a store or, without one, into a stream."""

    def __init__(self, store: Store | None, sink: Sink, tally: Tally, progress: Progress, scratch: IO[bytes]) -> None:
        self._store, self._sink, self._tally, self._progress, self._scratch = store, sink, tally, progress, scratch
        self.spool = Spool(scratch)
        self._files: dict[SourceFile, ParsedFile] = {}
        self._replayed: set[str] = set()  # the hosts of which a sensor has been replayed
        self._resumed: dict[SensorLog, ResumedLog] = {}

    @cached_property
    def _others(self) -> list[Run]:
        """Returns the runs that no rebuild replaces: those of collectors, and of logs that were followed or sent."""
        return [run for run in self._store.runs() if not run.dataset.startswith(BUILD_PREFIX)] if self._store else []

    def parse(self, file: SourceFile, text: Callable[[], Blocks] | None = None, *, strict: bool = False) -> ParsedFile:
        """Returns a file's events. Its text is read from the store unless it is given."""
        parsed = self._open(file, text)
        if not parsed.is_parsed:
            parsed.parse(parsed.clock, strict=strict)
        return parsed

    def _open(self, file: SourceFile, text: Callable[[], Blocks] | None = None) -> ParsedFile:
        if file not in self._files:
            text = text or partial(self._text_of, file)
            self._files[file] = ParsedFile(file, first_clock(file), text, self.spool, self._progress.advance)
        return self._files[file]

    def parsed_part(self, log: Log) -> ParsedPart:
        return self._open(log.file).parsed(log.part)

    def _text_of(self, file: SourceFile) -> Blocks:
        return (text for _, text in stored_text(self._store.metadata, file.text)) if self._store else iter(())

    def rebuild(self, files: list[SourceFile], changed: set[str], renamed: dict[str, str]) -> list[SourceFile]:
        """Brings the groups that have a changed host or were left unbuilt up to date. Returns the files replayed.

        `files` are all that the store is to hold. `renamed` maps the old names of hosts to their new ones.
        """
        hosts = changed | {NETWORK}  # its logs are joined to every host's connections
        groups = [it for it in groups_of(files) if any(not file.built or file.hosts & hosts for file in it)]
        builds = {new_name(): [self._open(file) for file in group] for group in groups}
        for file in (file for group in groups for file in group if _is_always_parsed(file)):
            self.parse(file)
        caveats = {name: list(_caveats(parsed, files)) for name, parsed in builds.items()}
        logs = {name: sensor_logs(_distinct(group)) for name, group in builds.items()}
        self._mark(builds, built=False)
        if not (store := self._store):
            self._replay(builds, logs, None)
        else:
            layers = Layers(store)
            self._find_checkpoints(store, layers, [log for own in logs.values() for log in own])
            untouched = [file for file in files if file.text and file.build not in builds]
            old_ids, predecessors = self._remove_old(store, layers, untouched)
            layers.add(builds)
            self._replay(builds, logs, EarlierImports(store, self._others))
            new_ids = self._tally.host_ids
            moved = {old_ids[old]: new_ids[new] for old, new in renamed.items() if old in old_ids and new in new_ids}
            predecessors.note_successors(moved)
        for name, found in caveats.items():
            self._record(name, found)
        self._mark(builds, built=True)
        self._rejoin_requests(files, builds)
        return [parsed.file for group in builds.values() for parsed in group if parsed.is_parsed]

    def _rejoin_requests(self, files: list[SourceFile], builds: Collection[str]) -> None:
        """Rebuilds the other hosts whose access logs were joined while other addresses were monitored."""
        logs = [file for file in files if any(part.format in (AccessLog.name, Caddy.name) for part in file.parts)]
        if not (logs and self._store):
            return
        addresses = sorted({address for run in self._store.runs() for address in run.writer.addresses})
        digest = blake2b(" ".join(addresses).encode(), digest_size=8).hexdigest()
        stale = [file for file in logs if file.monitored != digest and file.build not in builds]
        for file in logs:
            file.monitored, file.built = digest, file not in stale
        save_files(self._store.metadata, logs)
        if stale:
            tally = Tally(Report())
            Builder(self._store, self._sink, tally, self._progress, self._scratch).rebuild(files, set(), {})
            for host, span in tally.spans.items():
                self._tally.widen(host, *span)

    def _mark(self, builds: dict[str, list[ParsedFile]], *, built: bool) -> None:
        for name, group in builds.items():
            for file in (parsed.file for parsed in group):
                file.build, file.built, file.flows = name, built, self._tally.flows_by_label[file.label]
        if self._store:
            save_files(self._store.metadata, (parsed.file for group in builds.values() for parsed in group))

    def _find_checkpoints(self, store: Store, layers: Layers, logs: list[SensorLog]) -> None:
        """Only a log that shares no nodes with an earlier sensor has a replay that follows from its own files."""
        taken = {_name_of(run) for run in self._others}
        for log in logs:
            if log.host not in taken and log.kind != UNNUMBERED_AUDIT:
                self._resumed[log] = ResumedLog(log, store, layers)
            taken.add(log.host)

    def _remove_old(
        self, store: Store, layers: Layers, untouched: list[SourceFile]
    ) -> tuple[dict[str, str], Predecessors]:
        """Deletes the builds and segments that no longer hold. Returns their hosts' ids by name, and their nodes."""
        hosts = {host for file in untouched for host in file.hosts}
        kept = {file.build for file in untouched} | {layer.name for layer in layers if layer.host in hosts}
        kept |= {segment.name for log in self._resumed.values() for segment in log.kept}
        old = [run for run in store.runs() if run.dataset.startswith(BUILD_PREFIX) and run.dataset not in kept]
        ids = {_name_of(run): run.writer.host for run in old}
        since = min((run.first for run in old), default=0)
        predecessors = Predecessors(store, set(ids.values()), since, self._scratch)
        for run in old:
            self._tally.widen(run.writer.host, run.first, run.last)
        layers.remove({*(run.dataset for run in old), *(layer.name for layer in layers)} - kept)
        return ids, predecessors

    def _replay(
        self, builds: dict[str, list[ParsedFile]], logs: dict[str, list[SensorLog]], earlier: EarlierImports | None
    ) -> None:
        """Stores all hosts' processes first, since the other logs are joined to what the store holds."""
        parts = {part for group in builds.values() for parsed in _distinct(group) for part in parsed.file.parts}
        done = sum(log.kept[-1].events for log in self._resumed.values() if log.kept)
        self._progress.begin("building", events := sum(part.events for part in parts) - done)
        if events > EVENTS_IN_MEMORY:
            self.spool.hold_nothing()
        for name, own in logs.items():
            self._begin(name, own)
            for log in own:
                self._replay_sensor(log, name, own, earlier)
        for name, group in builds.items():
            self._join_services(name, _distinct(group), logs[name])
        self._sink.begin(BUILD_PREFIX)

    def _join_services(self, build: str, files: list[ParsedFile], logs: list[SensorLog]) -> None:
        """Lines that anyone may have sent add nothing to a collector's nodes, which its seals vouch for."""
        sealed = {NETWORK, *(_name_of(run) for run in self._others if run.writer.source == "collector")}
        parts = {part: it.file for it in files for part in it.file.parts if part.role is not Role.SENSOR}
        apart = {part for part, file in parts.items() if file.options.unsealed and part.host.lower() in sealed}
        for wanted, store in ((parts.keys() - apart, self._store), (apart, None)):
            if wanted:
                self._begin(build, logs, of_network=any(part.role is Role.NETWORK for part in parts))
                service_records(files, wanted, self._progress.advance).join(store, self._emit, self._tally.report)

    def _begin(self, build: str, logs: list[SensorLog], *, of_network: bool = False) -> None:
        on_segments = any(self._resumed[log].kept for log in logs if log in self._resumed)
        self._sink.begin(build, undoable=on_segments or of_network or bool(self._others))

    def _replay_sensor(
        self, log: SensorLog, build: str, group: list[SensorLog], earlier: EarlierImports | None
    ) -> None:
        tick = self._progress.advance
        if log in self._resumed:
            self._resumed[log].replay(build, self._sink, self._tally, self._emit, tick)
        else:
            replay = LogReplay(log, earlier)
            replay.emit = self._outlet(log.host, build, group)
            for stretch in log.stretches:
                replay.feed(log.events(stretch), tick)
            replay.close(self._tally.report)
        self._replayed.add(log.host)

    def _outlet(self, host: str, build: str, group: list[SensorLog]) -> Callable[[Batch], None]:
        """Returns what takes the batches of a host's next sensor, which may have seen the same as an earlier one."""
        if not self._store:
            return self._emit
        others = [run for run in self._others if run.writer.source == "collector" and _name_of(run) == host]
        if others or host in self._replayed:
            self._begin(build, group)
        if host in self._replayed:
            own = self._store.runs([self._tally.host_ids.get(host, "")])
            others += undivided(run for run in own if run.dataset.startswith(BUILD_PREFIX))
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


def _name_of(run: Run) -> str:
    return run.writer.name.decode(errors="replace").lower()


def _is_always_parsed(file: SourceFile) -> bool:
    """Returns whether each rebuild needs the file's events: to join them, or to settle their times."""
    return any(part.role is not Role.SENSOR or part.lacks_zone or not part.events for part in file.parts)


def _caveats(files: list[ParsedFile], catalog: list[SourceFile]) -> Iterable[_Caveat]:
    for part, message in TimeSettler(files, catalog).settle():
        yield "assumed_time", part.host, -TIME_MAX, TIME_MAX, message
    for hole in missing_logs(part for file in files for part in file.file.parts):
        yield "missing_logs", *hole


def _distinct(files: list[ParsedFile]) -> list[ParsedFile]:
    """Drops the second copy of a file, which two datasets may both hold. The later import's options count."""
    name = {(it.file.text, it.file.label, tuple(part.host for part in it.file.parts)): it for it in files}
    return list(name.values())
