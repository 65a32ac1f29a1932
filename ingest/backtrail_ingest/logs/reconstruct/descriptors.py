"""Keeps each process's table of descriptors, and reports the data that moves through them."""

import re
import stat
from collections import deque

from backtrail_graph.model.types import Facts
from backtrail_ingest.logs import calls
from backtrail_ingest.logs.calls import MILLISECOND, O_CLOEXEC, Action, Call, Ends, FileRef
from backtrail_ingest.logs.reconstruct.files import Files
from backtrail_ingest.logs.reconstruct.inferred_flows import InferredFlows
from backtrail_ingest.logs.reconstruct.log_coverage import LogCoverage
from backtrail_ingest.logs.reconstruct.sockets import Sockets
from backtrail_ingest.logs.reconstruct.state import Descriptor, File, Pipe, Process, Socket
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Object, ObjectKind

_OWN_DESCRIPTOR = re.compile(
    rb"/(?:dev|proc/self|proc/(?P<pid>\d{1,9}))/fd/(?P<fd>\d{1,9})|/dev/std(?P<name>in|out|err)"
)
_STREAMS = {b"in": 0, b"out": 1, b"err": 2}
_MAX_PIPES = 50_000
_RECENT_READS = 64
_TICK = 10 * MILLISECOND  # the coarsest clock that stamps audit records

Target = File | Socket | Pipe


def named_descriptor(process: Process, ref: FileRef) -> Descriptor | None:
    """Returns the descriptor that a path such as /dev/fd/63 stands for."""
    found = ref.path and ref.path[:5] in (b"/dev/", b"/proc") and _OWN_DESCRIPTOR.fullmatch(ref.path)
    if not found or (found["pid"] and int(found["pid"]) not in (process.pid, process.ppid)):
        return None
    return process.fds.get(int(found["fd"]) if found["fd"] else _STREAMS[found["name"]])


class Descriptors:
    def __init__(
        self, reducer: Reducer, coverage: LogCoverage, files: Files, sockets: Sockets, inferred: InferredFlows
    ) -> None:
        self._flow, self._batcher, self._coverage = reducer.flow, reducer.batcher, coverage
        self._files, self._inferred, self._sockets = files, inferred, sockets
        self._named_pipes: dict[bytes, Pipe] = {}
        self._reads: deque[tuple[int, Object, Process]] = deque(maxlen=_RECENT_READS)

    def _install(self, process: Process, fd: int | None, held: Descriptor | None, call: Call) -> None:
        """Puts a descriptor in the table. A number that is handed out again was closed, even if that is not logged."""
        if fd is None:
            return
        if fd in process.holds:
            self._inferred.end(process, fd, process.last)
        process.pairs.pop(fd, None)
        if held:
            process.fds[fd] = held
        else:
            process.fds.pop(fd, None)

    def _acquire(self, process: Process, target: Target, call: Call, reads: bool = True, writes: bool = True) -> None:
        """Installs a descriptor that the process opened itself, and starts the flows that it implies."""
        held = Descriptor(target, reads, writes, bool(call.flags & O_CLOEXEC), opened=True)
        self._install(process, call.fd, held, call)
        self._inferred.begin(process, call.fd, held, call)

    def open(self, process: Process, call: Call) -> None:
        ref, flags = call.file, call.flags
        target: Target | None = None
        if ref and flags & calls.O_TMPFILE:  # the path is only that of its folder
            target, ref.created = self._files.temporary(process, ref, call), True
        elif ref and stat.S_ISDIR(ref.mode or 0):  # only its path matters, so it gets no node
            target = File(None, None, self._files.path_of(process, ref), mode=ref.mode)
        elif ref and (same := named_descriptor(process, ref)):
            target = same.target
        elif ref:
            target = self._files.find(process, ref, call)
        if target is None:
            self._install(process, call.fd, None, call)
            return
        access, usable = flags & calls.O_ACCMODE, not flags & calls.O_PATH
        # A file that was just created or emptied has nothing to read.
        fresh = flags & calls.O_TRUNC or (ref and ref.created)
        reads, writes = usable and access != calls.O_WRONLY and not fresh, usable and access != calls.O_RDONLY
        regular = isinstance(target, File) and stat.S_ISREG(target.mode or stat.S_IFREG)
        if flags & calls.O_TRUNC and regular and ref and not ref.created and target.sink:
            self._report("truncate", process.node, target.sink, call)
        if writes and isinstance(target, File):
            target.changed = call.time
        self._acquire(process, target, call, reads, writes)

    def close(self, process: Process, call: Call) -> None:
        low, high = call.fd, call.other_fd
        if low is None or high is None:
            return
        for fd in (low,) if low == high else [fd for fd in process.fds if low <= fd <= high]:
            if call.flags & O_CLOEXEC and fd in process.fds:
                process.fds[fd] = process.fds[fd]._replace(close_on_exec=True)
            elif held := process.fds.pop(fd, None):
                if isinstance(held.target, Socket) and held.target.owner == process.pid:
                    held.target.closed = True
                if fd in process.holds or fd in process.pairs:
                    self._inferred.close(process, fd, call)

    def duplicate(self, process: Process, call: Call) -> None:
        old, new = call.fd, call.other_fd
        if old is None or new is None:
            return
        held = process.fds.get(old)
        held = held and held._replace(close_on_exec=bool(call.flags & O_CLOEXEC))
        if old != new:
            self._inferred.end(process, new, call.time)
            self._install(process, new, held, call)
            if held:
                self._inferred.duplicate(process, old, new, call)
        elif held:
            process.fds[old] = held

    def pipe(self, process: Process, call: Call) -> None:
        pipe, close_on_exec = (
            self._new_pipe(process, call, call.file.path if call.file else None),
            bool(call.flags & O_CLOEXEC),
        )
        self._install(process, call.fd, Descriptor(pipe, True, False, close_on_exec), call)
        self._install(process, call.other_fd, Descriptor(pipe, False, True, close_on_exec), call)
        self._inferred.pair(process, call.fd, call.other_fd)

    def _new_pipe(self, process: Process, call: Call, label: bytes | None) -> Pipe:
        node = Object(ObjectKind.PIPE, b"%d %d" % (process.pid, call.time), True)
        pipe = Pipe(node, node)
        if label:
            if len(self._named_pipes) > _MAX_PIPES:
                self._named_pipes.clear()
            self._named_pipes[label] = pipe
        return pipe

    def memfd(self, process: Process, call: Call) -> None:
        node = Object(ObjectKind.MEMORY, b"%d %d" % (process.pid, call.time), True)
        self._batcher.describe(node, call.time, Facts(label=b"memfd"))
        self._report("create", process.node, node, call)
        self._acquire(process, File(node, node), call, reads=False)

    def socket(self, process: Process, call: Call) -> None:
        socket = Socket(protocol=call.ends.protocol if call.ends else None)
        self._install(process, call.fd, Descriptor(socket, True, True, bool(call.flags & O_CLOEXEC)), call)

    def socketpair(self, process: Process, call: Call) -> None:
        for fd, socket in zip((call.fd, call.other_fd), self._sockets.pair(process, call), strict=True):
            self._install(process, fd, Descriptor(socket, True, True, bool(call.flags & O_CLOEXEC)), call)
        self._inferred.pair(process, call.fd, call.other_fd)

    def bind(self, process: Process, call: Call) -> None:
        socket = _socket_at(process, call.fd)
        if socket is None or socket.node:
            self._install(process, call.fd, Descriptor(socket := Socket(), True, True, False), call)
        if call.ends:
            socket.local, socket.path = call.ends.remote, call.ends.path
            socket.protocol = socket.protocol or call.ends.protocol

    def connect(self, process: Process, call: Call) -> None:
        before = _socket_at(process, call.fd)
        if _is_route_probe(call, before):
            return
        socket = self._sockets.connect(process, before, call, call.ends or Ends())
        if socket is before and call.fd is not None:
            if call.fd not in process.holds:
                self._inferred.begin(process, call.fd, process.fds[call.fd], call)
        else:
            self._acquire(process, socket, call)

    def accept(self, process: Process, call: Call) -> None:
        self._acquire(process, self._sockets.accept(process, _socket_at(process, call.other_fd), call), call)
        process.accepted = call.fd

    def peer(self, process: Process, call: Call) -> None:
        held = _socket_at(process, call.fd)
        if call.ends and call.ends.remote and not (held and held.node):
            socket = self._sockets.used_by(process, None, call, call.ends, sends=False)
            if socket.since == call.time:
                self._acquire(process, socket, call)

    def _target(self, process: Process, call: Call, *, sends: bool, other: bool = False) -> Target | None:
        """Returns the object behind a descriptor. A record that names the object overrules the table."""
        fd, ref = (call.other_fd, call.other_file) if other else (call.fd, call.file)
        held = process.fds.get(fd) if fd is not None else None
        known = target = held.target if held else None
        if ref and ref.path and ref.path.startswith(b"pipe:"):
            target = self._named_pipes.get(ref.path) or self._new_pipe(process, call, ref.path)
        elif ref:
            if not (isinstance(known, File) and ref.path in (None, known.path) and ref.inode in (None, known.inode)):
                target = self._files.find(process, ref, call)
        elif call.ends and (other or call.action is not Action.COPY):
            socket = known if isinstance(known, Socket) else None
            target = self._sockets.used_by(process, socket, call, call.ends, sends=sends)
            if socket and socket.datagram_peers:
                return target
        elif held and not _allows(held, call.action, sends=sends):
            self._install(process, fd, None, call)  # the number was closed and handed out again, with no record
            target = None
        if target is None:
            self._coverage.unknown_descriptors |= call.action is not Action.CHANGE
        elif target is not known:
            self._install(process, fd, Descriptor(target, not sends, sends, False), call)
        return target

    def read(self, process: Process, call: Call) -> None:
        target = self._target(process, call, sends=False)
        if target and (source := target.source):
            if isinstance(target, Socket):
                self._inferred.confirm(process, source, call, sends=False)
            self._report("receive" if isinstance(target, Socket) else "read", source, process.node, call)
            if call.coarse:
                self._reads.append((call.time, source, process))

    def write(self, process: Process, call: Call, *, other: bool = False) -> None:
        target = self._target(process, call, sends=True, other=other)
        if not target or not (sink := target.sink):
            return
        if isinstance(target, Socket):
            self._inferred.confirm(process, sink, call, sends=True)
        op = "send" if isinstance(target, Socket) else "write"
        first = min(max(self._write_began(process, target, call), process.born), call.time)
        self._flow(op, process.node, sink, first, call.time, thread=call.thread, origin=call.origin)

    def _write_began(self, process: Process, target: Target, call: Call) -> int:
        """Returns the time at which a write began. It counts from then, since its reader can return first."""
        if not call.coarse:
            return call.entered or call.time
        # The stamp gives only the tick, of which only the part after the process's last call can hold the entry.
        stamp, is_file = call.entered, isinstance(target, File) and not stat.S_ISFIFO(target.mode or 0)
        earliest = process.last if process.last < stamp + MILLISECOND else stamp
        began = call.time if is_file and call.time - stamp < MILLISECOND else max(earliest, stamp)
        # A record does not say when its call returned. So a read that was logged since may have waited for this write,
        # unless its process made another call before the write's tick.
        far_end = target.peer if isinstance(target, Socket) else target.source
        for time, source, reader in reversed(self._reads):
            if time < earliest or (is_file and time < stamp - _TICK):
                break
            if source is far_end and reader is not process:
                before = reader.last if reader.last < stamp else reader.previous_tick
                began = min(began, time) if time >= before or before >= stamp else began
        return began

    def copy(self, process: Process, call: Call) -> None:
        self.read(process, call)
        self.write(process, call, other=True)

    def load(self, process: Process, call: Call) -> None:
        target = self._target(process, call, sends=False)
        if target and target.source:
            self._report("load", target.source, process.node, call)

    def share(self, process: Process, call: Call) -> None:
        target = self._target(process, call, sends=False)
        if isinstance(target, File):
            self._inferred.share(process, target.source, target.sink, call)

    def change(self, process: Process, call: Call) -> None:
        target = self._target(process, call, sends=True)
        if isinstance(target, File) and target.sink:
            self._report(call.op, process.node, target.sink, call, call.detail)

    def chdir(self, process: Process, call: Call) -> None:
        held = process.fds.get(call.fd) if call.fd is not None else None
        if call.file and call.file.path:
            # Audit logs the folder that was left, but sysdig the one that was entered.
            path = self._files.path_of(process, call.file) if call.file.inode or not call.cwd else call.cwd
        else:
            path = held.target.path if held and isinstance(held.target, File) else None
        process.folder_scope = 0
        process.cwd = path if path and path.startswith(b"/") else None

    def _report(self, op: str, source: Object, target: Object, call: Call, detail: str | None = None) -> None:
        self._flow(op, source, target, call.time, call.time, thread=call.thread, detail=detail, origin=call.origin)


def _is_route_probe(call: Call, socket: Socket | None) -> bool:
    """Returns whether a connect only asks the kernel for a route, as getaddrinfo does to sort addresses."""
    remote = call.ends.remote if call.ends else None
    is_tcp = "tcp" in (socket and socket.protocol, call.ends and call.ends.protocol)
    return remote is not None and not is_tcp and (remote.port == 0 or remote.ip in ("0.0.0.0", "::"))


def _allows(held: Descriptor, action: Action, *, sends: bool) -> bool:
    """Returns whether a call that succeeded can have been made on this descriptor."""
    if action in (Action.SEND, Action.RECEIVE):
        return isinstance(held.target, Socket)
    return held.writable or not sends or action is Action.CHANGE or not held.opened


def _socket_at(process: Process, fd: int | None) -> Socket | None:
    held = process.fds.get(fd) if fd is not None else None
    return held.target if held and isinstance(held.target, Socket) else None
