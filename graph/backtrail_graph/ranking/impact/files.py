"""The impact on files: what the story left, made to persist, damaged, ran, and which secrets it read."""

import posixpath
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from backtrail_graph.linux.places import Role
from backtrail_graph.linux.programs import Program, runs, runs_installed
from backtrail_graph.model.operations import METADATA, OPERATIONS
from backtrail_graph.model.text import decode_escaped, short_name
from backtrail_graph.model.types import TIME_MAX, Direction, Edge, Kind, Node
from backtrail_graph.ranking import roles
from backtrail_graph.ranking.impact.footprint import Category, Deed, Footprint, Impact
from backtrail_graph.store import Window

_MANY = 3  # from this many files treated alike, the files are victims
_MANY_OVERWRITTEN = 10
_TELLING_FIRST = ("create", "write", "map", "copy_up", "truncate", "rename", "link", *sorted(METADATA))
_WRITES = {"write", "map", "truncate"}
_ATTRIBUTES = {"chmod", "chown", "setxattr"}


@dataclass
class _Change:
    """All that the story did to one file."""

    file: Node
    deeds: list[Deed]

    @cached_property
    def ops(self) -> set[str]:
        return {op for deed in self.deeds for op in deed.ops}

    @property
    def path(self) -> bytes:
        return self.file.path or b""

    @property
    def remains(self) -> bool:
        return self.file.name is None or self.file.name.until == TIME_MAX

    @property
    def was_stated(self) -> bool:
        """Returns whether a command line names the file as its target, so that the change was meant."""
        own = (deed for deed in self.deeds if not deed.in_service)
        return any(deed.surest.from_command or roles.is_mentioned_by(deed.actor, self.file) for deed in own)

    @property
    def may_be_new(self) -> bool:
        """Returns whether the story made the file. A command line that writes one cannot tell."""
        first = self.deeds[0].edges[0]
        stated = first.from_command and first.op in _WRITES and self.file.first_seen >= first.first
        return "create" in self.ops or (
            stated and self.ops != {"truncate"} and not roles.place(self.file, Role.USUAL_LOG)
        )

    def item(self, category: Category, ops: tuple[str, ...] = _TELLING_FIRST, note: str = "") -> Impact:
        op = next((op for op in (*ops, *_TELLING_FIRST) if op in self.ops), min(self.ops))
        deed = next(deed for deed in self.deeds if op in deed.ops)
        verb = OPERATIONS["write" if op == "map" or op not in OPERATIONS else op].active
        place = roles.place(self.file, Role.PERSISTENCE if category is Category.PERSISTENCE else Role.LOG)
        telling = place if category in (Category.PERSISTENCE, Category.DAMAGED) else None
        notes = "".join(f", and {it}" for it in (note, telling and telling.meaning) if it)
        reason = f"{short_name(deed.actor)} {verb} it{notes}"
        return Impact(self.file, category, reason, deed.actor.id, deed.surest, telling and telling.technique)


class FileImpact:
    def __init__(self, footprint: Footprint) -> None:
        self._footprint = footprint
        deeds: defaultdict[str, list[Deed]] = defaultdict(list)
        for deed in footprint.deeds(Kind.FILE):
            if _is_stored(deed.target):
                deeds[deed.target.id].append(deed)
        self._changes = {file: _Change(own[0].target, own) for file, own in deeds.items()}

    def items(self) -> Iterator[Impact]:
        yield from self._secrets()
        for change in self._changes.values():
            if item := self._judge(change):
                yield item
        damaging = {deed.actor.id for file in self._victims for deed in self._changes[file].deeds}
        for file, (process, edge) in self.run.items():
            code, reason = self._footprint.reader.node(file), f"{short_name(process)} ran it"
            yield Impact(code, Category.CODE_RUN, reason, process.id, edge)
            planted = process.id in damaging or roles.place(code, Role.SCRATCH)
            if file not in self._changes and planted and code.name and code.name.until == TIME_MAX:
                yield Impact(code, Category.FILE_LEFT, reason, process.id, edge)

    @cached_property
    def run(self) -> dict[str, tuple[Node, Edge]]:
        """Returns the code that the story ran and that the system did not come with, each with its first run."""
        found = self._footprint.found
        ran: dict[str, tuple[Node, Edge]] = {}
        for process in self._footprint.own:
            for edge, file in self._footprint.inputs_of(process):
                if file.kind in (Kind.FILE, Kind.MEMORY) and (edge.op == "load" or roles.is_run_by(process, file)):
                    written = file.id in self._changes and self._changes[file.id].ops - METADATA
                    ordinary = _is_ordinary(file, process, edge)
                    if written or (not ordinary and (file.kind is Kind.FILE or roles.is_run_by(process, file))):
                        ran.setdefault(file.id, (process, edge))
        for visit in self._footprint.services.values():
            if visit.edge and visit.edge.source in self._changes and visit.op == "load":
                ran.setdefault(visit.edge.source, (found.node(visit.node), visit.edge))
        return ran

    def _judge(self, change: _Change) -> Impact | None:
        file = change.file
        if file.id not in self.run and self._is_shared(change):
            return change.item(Category.SHARED_STATE) if change.remains else None
        if note := self._victims.get(file.id):
            return change.item(Category.DAMAGED, ("unlink", "rename", "truncate"), note)
        if not change.remains:
            replaced = (file.host, change.path) in self._paths_left
            own = change.may_be_new or file.id in self.run or replaced
            return None if own or change.ops <= _ATTRIBUTES else change.item(Category.DAMAGED, ("unlink",))
        if roles.is_persistence(file):
            return change.item(Category.PERSISTENCE)
        if file.id not in self.run and self._was_wiped(change):
            return change.item(Category.DAMAGED, ("truncate", "rename"))
        return change.item(Category.FILE_LEFT)

    def _is_shared(self, change: _Change) -> bool:
        """Returns whether the file is a log or state that the story's programs or a service keep as they run."""
        file = change.file
        if all(roles.is_kept_by(deed.actor, file) and not deed.surest.from_command for deed in change.deeds):
            return True
        if all(runs_installed(deed.actor.facts, Program.CONTAINER_RUNTIME) for deed in change.deeds):
            return True
        if roles.is_persistence(file) or change.was_stated:
            return False
        if all(deed.in_service for deed in change.deeds):
            return file.id in self._kept_by_others or (roles.looks_shared(file) and "create" not in change.ops)
        return roles.looks_shared(file) and change.ops <= {"write", "map"}

    def _was_wiped(self, change: _Change) -> bool:
        """Returns whether a file that was there has been emptied, or a log that was there rewritten."""
        if roles.place(change.file, Role.LOG) and (change.file.host, change.path) in self._paths_removed:
            return True
        if change.may_be_new or stat.S_ISDIR(change.file.facts.mode or 0):
            return False
        is_log = roles.place(change.file, Role.LOG) is not None and bool(change.ops & {*_WRITES, "rename"})
        return is_log or change.ops - {"chmod", "chown"} == {"truncate"} or stat.S_ISBLK(change.file.facts.mode or 0)

    @cached_property
    def _paths_left(self) -> set[tuple[str, bytes]]:
        return {(change.file.host, change.path) for change in self._changes.values() if change.remains}

    @cached_property
    def _paths_removed(self) -> set[tuple[str, bytes]]:
        return {(it.file.host, it.path) for it in self._changes.values() if not (it.remains or it.may_be_new)}

    @cached_property
    def _kept_by_others(self) -> set[str]:
        """Returns the files that a service changed for the story, and changed before or afterwards too."""
        changes = [it for it in self._changes.values() if all(deed.in_service for deed in it.deeds)]
        windows, store = [Window(change.file.id) for change in changes], self._footprint.reader.store
        kept = set()
        for farthest in (True, False) if changes else ():
            for change, page in zip(
                changes, store.edges(Direction.BACKWARD, windows, 1, farthest=farthest), strict=True
            ):
                first = min(edge.first for deed in change.deeds for edge in deed.edges)
                actors = {deed.actor.id for deed in change.deeds}
                other = any(edge.first < first or edge.source not in actors for edge in page)
                if other and "create" not in change.ops:
                    kept.add(change.file.id)
        return kept

    @cached_property
    def _victims(self) -> dict[str, str]:
        """Returns the files that were there and were renamed, overwritten or replaced in bulk, each with a note."""
        older = [
            change
            for change in self._changes.values()
            if not (change.may_be_new or change.file.id in self.run or roles.is_persistence(change.file))
            and not any(deed.in_service for deed in change.deeds)
        ]
        alike: Counter[tuple[bytes | None, str]] = Counter()
        treatments = {}
        for change in older:
            treatment = "rename" if "rename" in change.ops else "write" if change.ops & _WRITES else ""
            alike[key := (change.deeds[0].actor.facts.exe, treatment)] += 1
            treatments[change.file.id] = key
        least = {"rename": _MANY, "write": _MANY_OVERWRITTEN}
        victims = {
            file: f"{alike[key] - 1:,} others like it"
            for file, key in treatments.items()
            if key[1] and alike[key] >= least[key[1]] and self._changes[file].remains
        }
        stems = {form: it.path for it in older if not it.remains for form in (it.path, posixpath.splitext(it.path)[0])}
        copies = {
            change.file.id: f"it took the place of {decode_escaped(original)}"
            for change in self._changes.values()
            if change.may_be_new and (original := stems.get(posixpath.splitext(change.path)[0]))
        }
        return victims | (copies if len(copies) >= _MANY else {})

    def _secrets(self) -> Iterator[Impact]:
        footprint = self._footprint
        for process in footprint.reader.load(footprint.inputs):
            inputs = [(edge, file) for edge, file in footprint.inputs_of(process) if edge.op in ("read", "map")]
            uses_pam = (
                any(b"/etc/pam.d/" in (file.path or b"") for _, file in inputs) and process.id in footprint.services
            )
            for edge, file in inputs:
                own = file.id in self._changes and "create" in self._changes[file.id].ops
                if own or not roles.is_secret(file) or roles.is_account_check(process, file, edge) or uses_pam:
                    continue
                place = roles.place(file, Role.SECRET)
                reason = f"{short_name(process)} read it"
                yield Impact(file, Category.SECRET_READ, reason, process.id, edge, place and place.technique)


def _is_ordinary(file: Node, process: Node, edge: Edge) -> bool:
    """Returns whether the code is taken to be the system's own.

    A script that is known only from a shell's command line is not, since such a log need not show who wrote it.
    """
    is_stated_script = edge.from_command and runs(process.facts, Program.SHELL) and roles.is_run_by(process, file)
    return roles.is_persistence(file) or bool(roles.system_role(file) and not is_stated_script)


def _is_stored(file: Node) -> bool:
    """Returns whether a change to the file lasts, as it does on a disk or to one of the kernel's settings."""
    return not roles.is_device(file) or roles.is_persistence(file) or (file.path or b"").startswith(b"/proc/sys/")
