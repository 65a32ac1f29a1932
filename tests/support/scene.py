"""Writes what happens on a host, so that a test reads like its scenario.

Each call takes place one millisecond after the one before, unless it says when.
"""

from hashlib import blake2b
from itertools import count

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, Direction, Facts
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.builder import build, node_id
from backtrail_ingest.stream.batching import Batcher
from backtrail_ingest.stream.events import Decision, Envelope, Object, ObjectKind
from backtrail_ingest.stream.frames import encode_frame

EPOCH = 1_768_991_640 * SECOND  # 2026-01-21T10:34:00Z
MS = 1_000_000


def identifier(text):
    return blake2b(text.encode(), digest_size=16).digest()


def envelope(host="web1", *, run="1", boot="1", start=EPOCH, **fields):
    ids = identifier(host), identifier(f"{host} boot {boot}"), identifier(f"{host} run {run}")
    return Envelope(*ids, 0, start, start, host.encode(), **({"delta": 0} | fields))


def raw(text):
    return text.encode() if isinstance(text, str) else text


class Scene:
    def __init__(self, host="web1", **fields):
        self.batches = []
        self.batcher = Batcher(envelope(host, **fields), self.batches.append)
        self.now = self.batcher.envelope.base
        self._keys = count(100)
        self._facts = {}

    def wait(self, seconds):
        self.now += int(seconds * SECOND)

    def _tick(self):
        self.now += MS
        return self.now

    def id(self, named):
        return node_id(self.batcher.envelope.host, self.batcher.envelope.boot, named)

    def _new(self, kind, pid=None, **facts):
        named = Object(kind, b"%d" % next(self._keys), kind == ObjectKind.FILE, pid)
        self._facts[named] = facts
        if facts:
            self.describe(named, **facts)
        return named

    def describe(self, named, **facts):
        self.batcher.describe(named, self.now, Facts(**facts))

    def process(self, exe, *arguments, pid=None, **facts):
        argv = [raw(exe).rpartition(b"/")[2], *map(raw, arguments)]
        return self._new(ObjectKind.PROCESS, pid or next(self._keys), exe=raw(exe), argv=argv, **facts)

    def fork(self, parent, thread=0, **facts):
        child = self._new(ObjectKind.PROCESS, next(self._keys), **(self._facts[parent] | facts))
        self.flow("fork", parent, child, thread=thread)
        return child

    def exec(self, image, exe, *arguments, **facts):
        new = self.process(exe, *arguments, pid=image.pid, **facts)
        self.flow("exec", image, new)
        return new

    def spawn(self, parent, exe, *arguments, thread=0, **facts):
        return self.exec(self.fork(parent, thread), exe, *arguments, **facts)

    def exit(self, process):
        self.describe(process, ended=self._tick(), exit_code=0)

    def file(self, path, **facts):
        named = self._new(ObjectKind.FILE, **facts)
        self.batcher.name(named, self.now, raw(path))
        return named

    def create(self, process, path, **facts):
        named = self.file(path, **facts)
        self.flow("create", process, named)
        self.write(process, named)
        return named

    def rename(self, process, named, old, new):
        self.flow("rename", process, named)
        self.batcher.name(named, self.now, raw(old), gone=True)
        self.batcher.name(named, self.now, raw(new))

    def unlink(self, process, named, path):
        self.flow("unlink", process, named)
        self.batcher.name(named, self.now, raw(path), gone=True)

    def pipe(self):
        return self._new(ObjectKind.PIPE)

    def socket(self, local, remote, protocol="tcp", **facts):
        (local_ip, local_port), (remote_ip, remote_port) = local, remote
        ends = {"local_ip": local_ip, "local_port": local_port, "remote_ip": remote_ip, "remote_port": remote_port}
        return self._new(ObjectKind.SOCKET, protocol=protocol, **ends, **facts)

    def connect(self, process, local, remote, **facts):
        named = self.socket(local, remote, role="client", **facts)
        self.flow("connect", process, named)
        return named

    def accept(self, process, local, remote, thread=0, **facts):
        named = self.socket(local, remote, role="server", **facts)
        self.flow("accept", named, process, thread=thread)
        return named

    def flow(self, op, source, target, *, lasts=False, **fields):
        at = self._tick()
        self.batcher.flow(op, source, target, at, None if lasts else at, **fields)
        return at

    def read(self, process, source, **fields):
        return self.flow("receive" if source.kind == ObjectKind.SOCKET else "read", source, process, **fields)

    def write(self, process, target, **fields):
        return self.flow("send" if target.kind == ObjectKind.SOCKET else "write", process, target, **fields)

    def decide(self, process, target, rule, op, detail="", outcome="denied"):
        at = self.batcher._make_room(self._tick(), 0)
        ends = self.batcher._index(process), self.batcher._index(target)
        self.batcher._events.append(Decision(*ends, at, rule, outcome, op, detail))

    def cut(self, final=False):
        """Ends the open batch, and returns it."""
        self.batcher.flush(final=final)
        return self.batches[-1]

    def into(self, store, dataset="scene"):
        self.cut(final=dataset != LIVE)
        return store.apply([build(batch) for batch in self.batches], dataset)

    def recording(self, path):
        self.cut(final=True)
        path.write_bytes(b"".join(map(encode_frame, self.batches)))
        return path


def ask(store, direction, selector, **question):
    return trace(Reader(store), Question(parse_selector(selector), Direction(direction), **question))


def reached(store, direction, selector, **question):
    """The ids in the exact trace."""
    return {node.id for node in ask(store, direction, selector, exact=True, **question).nodes}
