"""Creates and describes the node of each program image."""

import posixpath
from functools import lru_cache

from backtrail_graph.model.text import decode_escaped
from backtrail_graph.model.types import Facts
from backtrail_ingest.logs.calls import Action, Actor, Call, FileRef
from backtrail_ingest.logs.reconstruct.descriptors import named_descriptor
from backtrail_ingest.logs.reconstruct.existing_nodes import ExistingNodes
from backtrail_ingest.logs.reconstruct.files import Files
from backtrail_ingest.logs.reconstruct.state import Process
from backtrail_ingest.logs.reconstruct.stated_files import StatedFiles
from backtrail_ingest.logs.reconstruct.users import Users
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import KnownObject, Object, ObjectKind

_LOADERS = (b"ld-", b"ld.so", b"ld64.so")
_MAX_KEYS = 32


def _facts_of(actor: Actor, users: Users) -> Facts:
    return Facts(
        exe=actor.exe,
        comm=actor.comm,
        ppid=actor.ppid,
        ns_pid=actor.ns_pid,
        uid=actor.uid,
        euid=actor.euid,
        gid=actor.gid,
        egid=actor.egid,
        user=users.name(actor),
        login_uid=actor.login_uid,
        session=actor.session,
        container=actor.container,
        image=actor.image,
        pod=actor.pod,
        pod_namespace=actor.pod_namespace,
    )


def whole_path(path: bytes | None, cwd: bytes | None) -> bytes | None:
    return posixpath.normpath(cwd + b"/" + path).replace(b"//", b"/") if path and cwd and path[0] != 0x2F else path


class Images:
    def __init__(
        self,
        reducer: Reducer,
        files: Files,
        stated: StatedFiles,
        users: Users,
        existing: ExistingNodes | None,
        start: int,
    ) -> None:
        self._flow, self._describe = reducer.flow, reducer.batcher.describe
        self._files, self._existing, self._start = files, existing, start
        self._stated, self._users = stated, users

    def forked(self, pid: int, exe: bytes | None, ppid: int | None, at: int) -> Object:
        known = self._existing and exe and self._existing.process(pid, exe, ppid, at, born=True)
        return _node(pid, b"fork %d %d" % (pid, at), known.id if known else None)

    def executed(self, pid: int, exe: bytes | None, ppid: int | None, at: int) -> Object:
        known = self._existing and self._existing.process(pid, exe, ppid, at, born=True)
        return _node(pid, b"exec %d %d %b" % (pid, at, exe or b""), known.id if known else None)

    def preexisting(self, actor: Actor, at: int) -> Process:
        """Returns a process whose beginning the log does not show."""
        known = self._existing and self._existing.process(actor.pid, actor.exe, actor.ppid, at, born=False)
        node = _node(actor.pid, b"met %d %d" % (actor.pid, at), known.id if known else None)
        process = Process(actor.pid, node, at, at, Actor(actor.pid), preexisting=True)
        if known and known.first_seen < self._start:  # the earlier log knows more of it
            facts = known.facts
            process.exe, process.argv, process.cwd, process.session = facts.exe, facts.argv, facts.cwd, facts.session
            process.linked, process.has_record = facts.parent is not None, facts.exe is not None
        return process

    def describe_new(self, process: Process, call: Call) -> None:
        """Describes the image that an exec has just started."""
        facts = _facts_of(call.actor, self._users)
        facts.exe, facts.argv, facts.cwd, facts.ppid = process.exe, process.argv, process.cwd, process.ppid
        facts.started, facts.truncated = call.time, call.truncated or None
        process.keys = ()
        self._users.note_folder(call.actor, process.cwd)
        facts.audit_keys = _add_keys(process, call.actor) if call.actor.key else None
        # The extra nanosecond sorts this image after the one that it replaced.
        self._describe(process.node, call.time + 1, facts)

    def describe_copy(self, child: Process) -> None:
        """Describes a forked child, which starts as a copy of its parent."""
        facts = _facts_of(child.actor, self._users)
        facts.exe, facts.argv, facts.cwd, facts.ppid = child.exe, child.argv, child.cwd, child.ppid
        facts.started, facts.ns_pid = child.born, None
        self._describe(child.node, child.born, facts)

    def complete(self, process: Process, call: Call, at: int) -> None:
        """Adds what is new in a record. An image keeps the credentials with which it was first seen."""
        actor, old = call.actor, process.actor
        facts = Facts()
        process.container = process.container or actor.container
        if not process.has_record or (old.uid is None and actor.uid is not None):
            facts = _facts_of(actor, self._users)
            facts.exe, facts.ppid = None, actor.ppid if process.ppid is None else None
        if actor.session is not None and actor.session != process.session:
            facts.session, facts.login_uid = actor.session, actor.login_uid
            process.session = actor.session
        if actor.exe and not process.exe:
            facts.exe = process.exe = whole_path(actor.exe, call.cwd)
            self._load_unlogged(process, at, call.origin)
        if call.argv and not process.argv:
            facts.argv = process.argv = call.argv
        if call.cwd and not process.cwd:
            facts.cwd = process.cwd = call.cwd
        facts.audit_keys = _add_keys(process, actor)
        if facts != Facts() or not process.has_record:
            self._describe(process.node, at, facts)

    def load(self, process: Process, call: Call) -> None:
        """Reports the script, program and loader that an exec read."""
        refs = call.loaded or [FileRef(process.exe)]
        program = None
        for ref in refs:
            if not _is_loader(ref.path):
                program = ref
        if program and program.inode and _is_script(program, process):  # the interpreter's record is missing
            refs = [*refs, program := FileRef(process.exe)]
        for ref in refs:
            if process.fds and (held := named_descriptor(process, ref)):
                source = held.target.source
            else:
                file = self._files.find(process, self._as_stated(process, ref) if ref is program else ref, call)
                source = file.source if file else None
                if file and ref is program and ref.inode and process.exe:
                    self._files.alias(process, file, process.exe, call.time)
                if file:
                    self._stated.note_run(process, file, call.time)
            if source:
                self._flow("load", source, process.node, call.time, call.time, origin=call.origin)

    def _as_stated(self, process: Process, ref: FileRef) -> FileRef:
        """Returns a program under its real path if a command line wrote it there, though it was run by a link."""
        written = self._files.known(process, process.exe) if process.exe and ref.path != process.exe else None
        return FileRef(process.exe, ref.inode, ref.mode, sha256=ref.sha256) if written and written.stated else ref

    def _load_unlogged(self, process: Process, at: int, origin: str) -> None:
        """Reports the program of a process whose start the log does not show."""
        file = self._files.find(process, FileRef(process.exe), Call(Action.SEEN, at, process.actor, origin))
        if file and file.source:
            detail = "its start was not logged"
            self._flow("load", file.source, process.node, at, at, inferred=True, detail=detail, origin=origin)
            self._stated.note_run(process, file, at)


def _add_keys(process: Process, actor: Actor) -> list[str] | None:
    """Adds a record's audit keys to its process's, and returns them all if any is new."""
    new = [key for key in actor.key.split(b"\x01") if key not in process.keys] if actor.key else None
    if not new or len(process.keys) >= _MAX_KEYS:
        return None
    process.keys += tuple(new)
    return [decode_escaped(key) for key in process.keys]


def _is_script(ref: FileRef, process: Process) -> bool:
    """Returns whether the file that an exec named is a script, which the kernel passes on as an argument."""
    if ref.path == process.exe:
        return False
    if not ref.path or not process.exe or ref.path.rpartition(b"/")[2] == process.exe.rpartition(b"/")[2]:
        return False
    return not process.argv or ref.path in process.argv[1:3]


def _node(pid: int, key: bytes, known: str | None) -> Object:
    return (
        KnownObject(ObjectKind.PROCESS, key, True, pid, known) if known else Object(ObjectKind.PROCESS, key, True, pid)
    )


@lru_cache(maxsize=1024)
def _is_loader(path: bytes | None) -> bool:
    return (path or b"").rpartition(b"/")[2].startswith(_LOADERS)
