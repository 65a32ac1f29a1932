"""Decides which host each log is from. Logs that name none are joined only on evidence, never by default."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import NamedTuple

from backtrail_graph.model.types import SECOND, TIME_MAX
from backtrail_ingest.logs.clock import DAY
from backtrail_ingest.logs.evidence.catalog import AUDIT, NETWORK, Part, Role, SourceFile
from backtrail_ingest.logs.kinship import Kinship, kinship, sharing_processes
from backtrail_ingest.logs.parsed_file import ParsedPart
from backtrail_ingest.logs.unwrap.envelopes import STREAM_PREFIX
from backtrail_ingest.logs.unwrap.layouts import NO_NAMES, folders_above

NO_HOST = "unknown"

_PLACEHOLDER = re.compile(rf"{NO_HOST}(-\d+)?")
_ROTATION = re.compile(r"([.-]\d+)*(\.(gz|xz|zst|bz2))?\Z")
_INSTALLER = re.compile(r"/(?:installer|anaconda)/")
_SYSTEM_LOG = re.compile(r"(?:(.*?)/)??((audit/audit|auth|kern)\.log|secure|syslog|messages|dmesg|journal/\w+/[^/]+)")
_WITH_PIDS = ("syslog", "journal")
_NEAR = 2 * SECOND
_LONGEST_SILENCE = 7 * DAY


class Log(NamedTuple):
    file: SourceFile
    part: Part


@dataclass(eq=False)
class _Machine:
    """Logs that are taken to be of one host."""

    name: str | None  # None, or a placeholder, until something names it
    logs: list[Log] = field(default_factory=list)

    @property
    def is_named(self) -> bool:
        return bool(self.name) and not is_placeholder(self.name or "")

    @property
    def is_sensed(self) -> bool:
        return any(log.part.role in (Role.SENSOR, Role.RECORDING) for log in self.logs)

    @property
    def has_calls(self) -> bool:
        """Returns whether a sensor shows more than the few audit records, such as AppArmor's, of any system log."""
        sensors = (log.part for log in self.logs if log.part.role in (Role.SENSOR, Role.RECORDING))
        return any(part.has_calls or part.kind != AUDIT for part in sensors)

    @property
    def system_folders(self) -> set[tuple[int, str]]:
        return {(it.file.imported, folder) for it in self.logs if (folder := _system_folder(it.file)) is not None}


def is_placeholder(host: str) -> bool:
    return _PLACEHOLDER.fullmatch(host) is not None


class HostNamer:
    """Sets the host of each part of the new files. An earlier file that had a placeholder may get a name too."""

    def __init__(self, earlier: list[SourceFile], new: list[SourceFile], parsed: Callable[[Log], ParsedPart]) -> None:
        self._parsed = parsed
        self.guessed: list[Log] = []  # sensors' logs that have a neighbour's name
        self._compared: dict[frozenset[Part], Kinship] = {}
        self._machine_of: dict[Part, _Machine] = {}
        self._earlier, self._new = _logs(earlier), _logs(new)
        self._system_folders = set(map(_system_folder, new))
        by_name: dict[str, _Machine] = {}
        for log in self._earlier + self._new:
            name = log.part.host or _stated(log)
            machine = by_name.setdefault(name.lower(), _Machine(name)) if name else _Machine(None)
            machine.logs.append(log)
            self._machine_of[log.part] = machine

    def assign(self, taken: Collection[str]) -> None:
        """`taken` are the names of the store's other hosts, which no placeholder may have."""
        self._join_by_content()
        self._join_by_place()
        self._join_short_names()
        for roles in ((Role.SENSOR,), (Role.SERVICE,)):
            for log in self._new:
                if log.part.role in roles and not self._machine_of[log.part].is_named:
                    self._join_neighbour(log)
        self._join_by_processes()
        self._join_only_host()
        used = {*taken, *(machine.name for machine in self._machines())}
        free = (name for n in count(1) if (name := NO_HOST if n == 1 else f"{NO_HOST}-{n}") not in used)
        for machine in sorted(self._machines(), key=lambda it: min((log.part.first, log.file.path) for log in it.logs)):
            machine.name = machine.name or next(free)
            for log in machine.logs:
                log.part.host = machine.name

    def _machines(self) -> list[_Machine]:
        return list(dict.fromkeys(self._machine_of.values()))

    def _join(self, one: _Machine, other: _Machine) -> None:
        """Merges two machines. A real name outlives a placeholder, and otherwise the first machine's does."""
        if one is not other:
            if not one.name or (other.is_named and not one.is_named):
                one.name = other.name
            one.logs += other.logs
            self._machine_of.update((log.part, one) for log in other.logs)

    def _pairs(self) -> Iterator[tuple[Log, Log]]:
        """Yields each new sensor's log with each other of its kind, while they are apart and one has no name."""
        sensors = [log for log in self._earlier + self._new if log.part.role is Role.SENSOR]
        nameless = [log for log in sensors if not self._machine_of[log.part].is_named]
        for log in (log for log in self._new if log.part.role is Role.SENSOR):
            for other in nameless if self._machine_of[log.part].is_named else sensors:
                own, theirs = self._machine_of[log.part], self._machine_of[other.part]
                if other.part.kind == log.part.kind and own is not theirs and not (own.is_named and theirs.is_named):
                    yield log, other

    def _kinship(self, one: Log, other: Log) -> Kinship:
        before, after = sorted((one.part, other.part), key=lambda part: (part.first, part.last))
        gap = after.first - before.last
        if gap > 0 and before.serials and after.serials:
            if after.serials[0] - before.serials[1] == 1 and gap < _LONGEST_SILENCE:
                return Kinship.SAME
        elif 0 < gap < _NEAR:
            return Kinship.SAME
        if gap >= _NEAR:
            return Kinship.UNKNOWN
        if (pair := frozenset((before, after))) not in self._compared:
            self._compared[pair] = kinship(self._parsed(one), self._parsed(other))
        return self._compared[pair]

    def _join_by_content(self) -> None:
        """Joins logs that share records, or whose serials adjoin."""
        for log, other in self._pairs():
            if self._kinship(log, other) is Kinship.SAME:
                self._join(self._machine_of[other.part], self._machine_of[log.part])

    def _join_by_place(self) -> None:
        """Joins the files of one rotated set, and names logs after their bundle's machine or the user's default."""
        for log, other in self._pairs():
            same_file = log.file is other.file and log.part.kind != AUDIT  # Tracee names no host in a container
            if (same_file and len(log.file.parts) == 2) or (
                _is_rotation(log.file, other.file) and self._kinship(log, other) is not Kinship.DIFFERENT
            ):
                self._join(self._machine_of[other.part], self._machine_of[log.part])
        for log in self._new:
            machine, name = self._machine_of[log.part], log.file.machine_host or log.file.options.default_host
            if name and not machine.is_named:
                namesakes = (it for it in self._machines() if (it.name or "").lower() == name.lower())
                self._join(next(namesakes, _Machine(name)), machine)

    def _join_short_names(self) -> None:
        """Joins the logs of `web1` to those of `web1.example.com`, unless each has a sensor in a place of its own."""
        namesakes = defaultdict(list)
        for machine in self._machines():
            if machine.is_named:
                namesakes[_short(machine)].append(machine)
        for alike in namesakes.values():
            leaders = [it for it in alike if it.has_calls] or [it for it in alike if it.is_sensed] or alike
            leaders = leaders if len(leaders) == 1 else [it for it in leaders if "." in str(it.name)]
            for machine in alike if len(leaders) == 1 else ():
                is_same = not machine.has_calls or machine.system_folders & leaders[0].system_folders
                if is_same and ("." in str(machine.name)) != ("." in str(leaders[0].name)):
                    self._join(leaders[0], machine)

    def _join_neighbour(self, log: Log) -> None:
        """Joins a log to the host of the nearest files of its import, if they are of one host that it can be of."""
        own = self._machine_of[log.part]
        for folder in folders_above(log.file.path):
            below = (it for it in self._new if not folder or it.file.path.startswith(f"{folder}/"))
            near = list(dict.fromkeys(self._machine_of[it.part] for it in below if it.part.role is not Role.NETWORK))
            near = [machine for machine in near if machine is not own]
            certain = _under_one_name([it for it in near if it.is_named or it.is_sensed], log.part)
            if folder in self._system_folders:
                certain = _likeliest(certain, log.part, folder)
            if len(certain) == 1 and not own.is_sensed:
                self._join(certain[0], own)
            elif len(certain) == 1 and _may_share_host(own, certain[0], log, folder):
                self._join(certain[0], own)
                self.guessed.append(log)
            if certain:
                return
        for machine in () if own.is_sensed else near:
            self._join(machine, own)

    def _join_by_processes(self) -> None:
        """Joins a sensor's nameless logs to the host whose services logged the same processes."""
        machines, new = self._machines(), {self._machine_of[log.part] for log in self._new}
        for own in (it for it in machines if it.is_sensed and not it.is_named):
            others = (it for it in machines if it.is_named and {it, own} & new and _overlap(own, it))
            services = {it: self._parts(it, lambda part: part.format in _WITH_PIDS) for it in others}
            if not any(services.values()):
                continue
            if host := sharing_processes(self._parts(own, lambda part: part.role is Role.SENSOR), services):
                self._join(host, own)

    def _parts(self, machine: _Machine, wanted: Callable[[Part], bool]) -> list[ParsedPart]:
        return [self._parsed(log) for log in machine.logs if wanted(log.part)]

    def _join_only_host(self) -> None:
        """Joins the services' logs that are still apart to the one host that has other logs of their time."""
        machines = [machine for machine in self._machines() if machine.name != NETWORK]
        certain = [machine for machine in machines if machine.is_named or machine.is_sensed]
        for machine in (machine for machine in machines if machine not in certain):
            alike = [it for it in certain if _overlap(machine, it)]
            if len(alike) == 1:
                self._join(alike[0], machine)


def _logs(files: list[SourceFile]) -> list[Log]:
    return [Log(file, part) for file in files for part in file.parts]


def _stated(log: Log) -> str | None:
    """Returns the host that a log is said to be of. A stream's name serves only to tell it from others in its file."""
    if log.part.role is Role.NETWORK:
        return NETWORK
    if log.part.named in NO_NAMES and log.file.machine_host:
        return log.file.options.host
    streams = {part.named for part in log.file.parts if (part.named or "").startswith(STREAM_PREFIX)}
    return log.file.options.host or (None if streams == {log.part.named} else log.part.named)


def _short(machine: _Machine) -> str:
    return str(machine.name).lower().partition(".")[0]


def _system_folder(file: SourceFile) -> str | None:
    """Returns the folder that stands for /var/log, if the file has one of the system's own places there."""
    found = _SYSTEM_LOG.fullmatch(_ROTATION.sub("", file.path, count=1))
    return found[1] or "" if found else None


def _likeliest(machines: list[_Machine], part: Part, folder: str) -> list[_Machine]:
    """Narrows the hosts below a /var/log, which also has the names of its installer, its image and its clients."""
    tests: tuple[Callable[[Log], bool], ...] = (
        lambda log: not _INSTALLER.search(log.file.path),
        lambda log: log.part.named not in (None, *NO_NAMES),
        lambda log: _system_folder(log.file) == folder or log.file.path.rpartition("/")[0] == folder,
        lambda log: max(log.part.first - part.last, part.first - log.part.last) <= DAY,
    )
    for test in tests:
        machines = [it for it in machines if any(map(test, it.logs))] or machines
    return machines


def _may_share_host(own: _Machine, other: _Machine, log: Log, folder: str) -> bool:
    """Returns whether a sensor's log may be of its neighbour's host. Two sensors' logs in one folder seldom are."""
    is_rotation = all(_is_rotation(log.file, it.file) for it in other.logs)  # whose records show it to be another's
    if (log.file.imported, folder) in own.system_folders & other.system_folders and not is_rotation:
        return True
    return other.is_named and not other.has_calls and _overlap(own, other)


def _under_one_name(machines: list[_Machine], part: Part) -> list[_Machine]:
    """Returns the name that a renamed machine had for most of a log's time, or else all the machines.

    A cloud image, say, logs its first minutes as `localhost`. Such names follow one another within a file.
    """
    if len(machines) < 2 or any(machine.is_sensed for machine in machines):
        return machines
    spans = {it: (min(log.part.first for log in it.logs), max(log.part.last for log in it.logs)) for it in machines}
    in_order = sorted(machines, key=spans.__getitem__)
    for before, after in pairwise(in_order):
        shared = {log.file for log in before.logs} & {log.file for log in after.logs}
        if not shared or spans[before][1] > spans[after][0]:
            return machines
    starts = [-TIME_MAX, *(spans[machine][0] for machine in in_order[1:]), TIME_MAX]
    held = {
        it: min(part.last, end) - max(part.first, start)
        for it, (start, end) in zip(in_order, pairwise(starts), strict=True)
    }
    return [max(reversed(in_order), key=held.__getitem__) if part.first else in_order[-1]]


def _is_rotation(one: SourceFile, other: SourceFile) -> bool:
    """Returns whether two files of one import are named as logrotate and auditd name the generations of a log."""
    stems = {_ROTATION.sub("", file.path, count=1) for file in (one, other)}
    alike = len(stems) == 1 and stems.pop().endswith((".log", ".json", "/messages", "/syslog"))
    return alike and one.imported == other.imported and one.path != other.path


def _overlap(one: _Machine, other: _Machine) -> bool:
    """Returns whether any two of their logs come within a day. One without times or years may be of any day."""
    pairs = ((a.part, b.part) for a in one.logs for b in other.logs)
    return any(
        not (a.first and b.first) or a.lacks_year or b.lacks_year or max(a.first - b.last, b.first - a.last) <= DAY
        for a, b in pairs
    )
