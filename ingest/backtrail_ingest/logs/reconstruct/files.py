"""Gives each file one node for as long as it lives, whatever its names, and a new one when its inode is reused."""

import posixpath
import re
import stat
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.logs.calls import AT_FDCWD, O_CREAT, O_EXCL, O_TRUNC, Action, Call, FileRef
from backtrail_ingest.logs.reconstruct.existing_nodes import ExistingNodes
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.state import File, Process
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import KnownObject, Object, ObjectKind

_CONTENTLESS = frozenset({b"/dev/null", b"/dev/zero", b"/dev/full", b"/dev/random", b"/dev/urandom"})
_TERMINAL = re.compile(rb"/dev/(?:tty\w*|ptmx|console|pts/\w+)")
_OWN_PROC = re.compile(rb"^/proc/(?:self|thread-self)(?=/)")
_UNUSUAL = re.compile(rb"/(?:[./]|\Z|proc/)")
_VOLATILE = (b"/proc/", b"/sys/", b"/dev/", b"/run/", b"/var/run/")
_MERGED = (b"/bin/", b"/sbin/", b"/lib", b"/usr/bin/", b"/usr/sbin/", b"/usr/lib")
_MAX_FILES = 80_000
_SAME_COMMAND = 10 * SECOND

Name = TypeVar("Name")
ScopedPath = tuple[object, bytes]  # a path, with the container or, if it is relative, the process in which it holds


class Files:
    def __init__(
        self, reducer: Reducer, coverage: LogCoverage, existing: ExistingNodes | None, named: dict[ScopedPath, File]
    ) -> None:
        self._flow, self._batcher, self._coverage, self._existing = reducer.flow, reducer.batcher, coverage, existing
        self._by_inode: dict[tuple[str, int], File] = {}
        self._by_path = named
        self._said_removed: dict[ScopedPath, File] = {}
        self._folders: dict[bytes, set[bytes]] = {}  # the paths that each has been seen to hold
        for _, path in named:
            self._list_in_folders(path)

    def path_of(self, process: Process, ref: FileRef) -> bytes | None:
        """Returns the absolute path, or a relative one if the log does not show the folder that it starts from."""
        path = ref.path
        if not path:
            return None
        if path[0] != 0x2F:
            folder = process.cwd
            if ref.directory != AT_FDCWD:
                opened = process.fds.get(ref.directory)
                folder = opened.target.path if opened and isinstance(opened.target, File) else None
            path = folder + b"/" + path if folder else path
        if path[0] != 0x2E and not _UNUSUAL.search(path):
            return path
        path = posixpath.normpath(path).replace(b"//", b"/")
        return _OWN_PROC.sub(b"/proc/%d" % process.pid, path) if path.startswith(b"/proc/") else path

    def find(self, process: Process, ref: FileRef, call: Call) -> File | None:
        """Returns the file that a call names, and reports its creation if the call created it."""
        # Most calls name a known file by the inode and the whole path that it already has.
        if ref.inode and ref.mode and ref.path and not (ref.created or ref.sha256):
            same = self._by_path.get((process.container, ref.path))
            if same and same.mode == ref.mode and not same.stated and self._by_inode.get(ref.inode) is same:
                return same
        return self._find_or_add(process, ref, call)

    def _find_or_add(self, process: Process, ref: FileRef, call: Call) -> File | None:
        path = self.path_of(process, ref)
        scoped = _scoped(process, path) if path else None
        named = (self._by_path.get(scoped) or self._stated_twin(scoped)) if scoped else None
        file = self._by_inode.get(ref.inode) if ref.inode else named
        if not file and not named and scoped and scoped in self._said_removed:
            file = self._survivor(scoped, ref)
        if named and named.stated and (ref.inode or ref.created) and self._adopt(process, named, ref, call):
            if scoped and named.path != path:
                self.name(named, scoped, call.time)
            return named
        if file is None and named and ref.inode and named.inode in (None, ref.inode):
            file, named.inode = named, ref.inode
            self._by_inode[ref.inode] = named
        guessed = not ref.created and ref.mode is None and _probably_creates(call, file, named)
        ref.created |= guessed
        if file is not None and (self._is_recreated(file, named, call) if ref.created else _changed_type(file, ref)):
            file = None
        if file is None and (path or ref.inode):
            file = self._new(process, ref, path, call, guessed)
        if file is not None and scoped and file is not named:
            self.name(file, scoped, call.time)
        if file is not None and file.sink and ref.sha256:
            self._batcher.describe(file.sink, call.time, Facts(sha256=ref.sha256))
        return file

    def _survivor(self, scoped: ScopedPath, ref: FileRef) -> File | None:
        """Returns the file that a command line said was removed, if a record shows it still in its place."""
        file = self._said_removed.pop(scoped)
        if ref.created or not ref.inode or ref.inode != file.inode:
            return None
        file.links, self._by_inode[ref.inode] = 1, file
        return file

    def _stated_twin(self, scoped: ScopedPath) -> File | None:
        """Returns the file that a command line wrote under a path's other spelling, as /bin is for /usr/bin."""
        scope, path = scoped
        if not path.startswith(_MERGED):
            return None
        twin = self._by_path.get((scope, path.removeprefix(b"/usr") if path.startswith(b"/usr") else b"/usr" + path))
        return twin if twin and twin.stated else None

    def _adopt(self, process: Process, file: File, ref: FileRef, call: Call) -> bool:
        """Takes a record to be of the file that a command line wrote at its path, whichever inode that has now."""
        stated, file.stated = file.stated, 0
        if not file.sink or (ref.created and call.time - stated > _SAME_COMMAND):
            return False
        if ref.inode:
            file.inode, file.mode, self._by_inode[ref.inode] = ref.inode, ref.mode, file
        started = call.time if ref.created else None
        facts = Facts(mode=ref.mode, inode=ref.inode and ref.inode[1], started=started, sha256=ref.sha256)
        self._batcher.describe(file.sink, call.time, facts)
        if ref.created:
            self._flow("create", process.node, file.sink, call.time, call.time, thread=call.thread, origin=call.origin)
        return True

    def temporary(self, process: Process, ref: FileRef, call: Call) -> File:
        """Returns a new file that is deleted from the start. It is called `FOLDER/#INODE`, as the kernel calls it."""
        is_own_inode = stat.S_ISREG(ref.mode or 0)
        unnamed = FileRef(None, ref.inode, ref.mode, True) if is_own_inode else FileRef(None, created=True)
        file = self._new(process, unnamed, None, call, guessed=False)
        if file.sink:
            name = b"%b/#%d" % (self.path_of(process, ref) or b"", file.inode[1] if file.inode else 0)
            self._batcher.name(file.sink, call.time, name, gone=True)
        return file

    def known(self, process: Process, path: bytes) -> File | None:
        return self._by_path.get(_scoped(process, path))

    def is_folder(self, process: Process, path: bytes) -> bool:
        file = self.known(process, path)
        return path in self._folders or path == process.cwd or bool(file and stat.S_ISDIR(file.mode or 0))

    def below(self, process: Process, folder: bytes) -> Iterator[bytes]:
        """Yields the paths of the known files in a folder and its subfolders."""
        folders = [folder]
        while folders:
            for path in sorted(self._folders.get(folders.pop(), ())):
                folders.append(path)
                if _scoped(process, path) in self._by_path:
                    yield path

    def _is_recreated(self, file: File, named: File | None, call: Call) -> bool:
        """Returns whether a known file was created anew.

        Some kernels say CREATE for any open with O_CREAT, so a file whose deletion would have been logged stays.
        """
        reopened = call.action is Action.OPEN and file is named and not call.flags & O_EXCL
        return not (reopened and self._coverage.logs(Action.UNLINK, call.actor))

    def _new(self, process: Process, ref: FileRef, path: bytes | None, call: Call, guessed: bool) -> File:
        if path in _CONTENTLESS:
            return File(None, None, path, ref.inode, stat.S_IFCHR)
        inode = ref.inode[1] if ref.inode else None
        key = b"%d %r" % (call.time, ref.inode or _scoped(process, path or b""))
        terminal = path is not None and path.startswith(b"/dev/") and _TERMINAL.fullmatch(path)
        known = (
            self._existing and path and not terminal and self._existing.file(path, inode, call.time, born=ref.created)
        )
        node = KnownObject(ObjectKind.FILE, key, True, id=known.id) if known else Object(ObjectKind.FILE, key, True)
        file = File(node, node, None, ref.inode, ref.mode, since=call.time, has_origin=ref.created)
        if terminal:  # what is written to it is not what is read from it
            file.source, file.mode = Object(ObjectKind.FILE, key + b" input", True), stat.S_IFCHR
        if ref.inode or ref.created:
            started = call.time if ref.created else None
            self._batcher.describe(node, call.time, Facts(mode=ref.mode, inode=inode, started=started))
        if ref.inode:
            self._by_inode[ref.inode] = file
        if ref.created:
            self._flow(
                "create",
                process.node,
                node,
                call.time,
                call.time,
                thread=call.thread,
                inferred=guessed,
                origin=call.origin,
            )
        return file

    def name(self, file: File, scoped: ScopedPath, at: int) -> None:
        self._by_path[scoped] = file
        file.path = path = scoped[1]
        for node in {file.sink, file.source}:
            if node:
                self._batcher.name(node, at, path)
        self._list_in_folders(path)
        if len(self._by_path) > _MAX_FILES or len(self._by_inode) > _MAX_FILES:
            self._forget_oldest()

    def _list_in_folders(self, path: bytes) -> None:
        while (folder := path.rpartition(b"/")[0]) and path not in (held := self._folders.setdefault(folder, set())):
            held.add(path)
            path = folder

    def alias(self, process: Process, file: File, path: bytes, at: int) -> None:
        """Gives the file the name that a symbolic link led to."""
        if self._by_path.get(scoped := _scoped(process, path)) is not file:
            self.name(file, scoped, at)

    def on_disk(self) -> dict[ScopedPath, File]:
        """Returns the files that outlive a reboot. Afterwards a file is the same only if path and inode both match."""
        return {scoped: file for scoped, file in self._by_path.items() if not scoped[1].startswith(_VOLATILE)}

    def create(self, process: Process, call: Call) -> None:
        if call.file:
            call.file.created = True
            self.find(process, call.file, call)

    def unlink(self, process: Process, call: Call) -> None:
        if call.file and (file := self._report_change("unlink", process, call.file, call)):
            self.remove(process, file, self.path_of(process, call.file), call.time)

    def link(self, process: Process, call: Call) -> None:
        path = call.other_file and self.path_of(process, call.other_file)
        if call.file and (file := self._report_change("link", process, call.file, call)):
            file.links += 1
            if path:
                self.name(file, _scoped(process, path), call.time)

    def rename(self, process: Process, call: Call) -> None:
        if not (call.file and call.other_file):
            return
        old, new = self.path_of(process, call.file), self.path_of(process, call.other_file)
        file = self._report_change("rename", process, call.file, call)
        if file and new:
            self.move(process, file, old, new, call.time)

    def move(self, process: Process, file: File, old: bytes | None, new: bytes, at: int) -> None:
        """Gives a file a new name in place of an old one."""
        if new == old:
            return
        file.changed = at
        if (replaced := self._by_path.get(_scoped(process, new))) and replaced is not file:
            self.remove(process, replaced, new, at)
        if old:
            self._unname(file, _scoped(process, old), at)
        self.name(file, _scoped(process, new), at)
        if old and (old in self._folders or stat.S_ISDIR(file.mode or 0)):
            self._move_folder(process, old, new, at)

    def _report_change(self, op: str, process: Process, ref: FileRef, call: Call) -> File | None:
        ref.created = False
        file = self.find(process, ref, call)
        if file and file.sink:
            self._flow(op, process.node, file.sink, call.time, call.time, thread=call.thread, origin=call.origin)
        return file

    def remove(self, process: Process, file: File, path: bytes | None, at: int) -> None:
        if path:
            self._unname(file, _scoped(process, path), at)
        file.links -= 1
        if file.links <= 0 and file.inode and self._by_inode.get(file.inode) is file:
            del self._by_inode[file.inode]

    def remove_as_stated(self, process: Process, file: File, path: bytes, at: int) -> None:
        self.remove(process, file, path, at)
        if len(self._said_removed) > _MAX_FILES // 8:
            self._said_removed.clear()
        if file.inode:
            self._said_removed[_scoped(process, path)] = file

    def _unname(self, file: File, scoped: ScopedPath, at: int) -> None:
        self._by_path.pop(scoped, None)
        if scoped[1] not in self._folders and (held := self._folders.get(scoped[1].rpartition(b"/")[0])):
            held.discard(scoped[1])
        if file.sink:
            self._batcher.name(file.sink, at, scoped[1], gone=True)

    def _move_folder(self, process: Process, old: bytes, new: bytes, at: int) -> None:
        self._batcher.move(at, old, new)
        for path in list(self.below(process, old)):
            moved = new + path[len(old) :]
            file = self._by_path[_scoped(process, moved)] = self._by_path.pop(_scoped(process, path))
            file.path = moved
            self._list_in_folders(moved)

    def _forget_oldest(self) -> None:
        self._by_path, self._by_inode = _thinned(self._by_path), _thinned(self._by_inode)
        self._coverage.evicted = True
        self._folders = {}
        for _, path in self._by_path:
            self._list_in_folders(path)


def _thinned(files: dict[Name, File]) -> dict[Name, File]:
    """Drops an old quarter of a full table. Files that the log never changed go first, since no path is lost there."""
    if len(files) < _MAX_FILES * 3 // 4:
        return files
    older = sorted(islice(files, len(files) * 3 // 4), key=lambda it: bool(files[it].changed or files[it].has_origin))
    dropped = set(older[: len(files) // 4])
    return {name: file for name, file in files.items() if name not in dropped}


def _scoped(process: Process, path: bytes) -> ScopedPath:
    return process.container if path[:1] == b"/" else process.folder_scope or process.pid, path


def _probably_creates(call: Call, file: File | None, named: File | None) -> bool:
    """Guesses whether O_CREAT made a file, for sensors that do not say: it is unknown, or known by another name."""
    if call.action is not Action.OPEN or not call.flags & O_CREAT:
        return False
    return bool(call.flags & (O_EXCL | O_TRUNC)) if file is None else file is not named


def _changed_type(file: File, ref: FileRef) -> bool:
    """Returns whether the type of an inode has changed, which means that the inode was reused."""
    return bool(ref.inode and file.mode and ref.mode and (file.mode ^ ref.mode) >> 12)
