"""A made-up but busy server, as a stream of batches of any length.

One web worker takes every request, so it and its log become hubs, as does libc. Jobs read and write a shared pool of
files, so that an exact trace from almost anything reaches much of the graph. Now and then the worker starts a shell.
"""

import random
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.builder import node_id
from backtrail_ingest.stream.batching import Batcher
from backtrail_ingest.stream.events import Batch, Envelope, Flow, Object, ObjectKind

_START = 1_767_225_600 * SECOND
_FLOWS_PER_BATCH = 2_000


class BusyHost:
    def __init__(self, name: str) -> None:
        identity = blake2b(name.encode(), digest_size=16).digest()
        self.flows = 0
        self.dropped: list[str] = []  # the ids of the files that the shells downloaded
        self.outputs: list[str] = []  # the ids of some files that jobs wrote
        self._random = random.Random(name)
        self._ready: list[Batch] = []
        self._out = Batcher(
            Envelope(identity, identity, identity, 0, _START, _START, name.encode()), self._ready.append
        )
        self._now = _START
        self._numbers = count(1000)
        self._files: dict[str, Object] = {}
        self._worker, self._cron = self._image("/usr/sbin/httpd"), self._image("/usr/sbin/cron")

    def batches(self, flows: int) -> Iterator[Batch]:
        """Yields batches until this host has made that many flows in all."""
        while self.flows < flows:
            cut_at = self.flows + _FLOWS_PER_BATCH
            while self.flows < cut_at:
                self._random.choices([self._request, self._job, self._shell], [850, 149, 1])[0]()
            self._out.flush()
            yield from self._ready
            self._ready.clear()

    def id(self, named: Object) -> str:
        return node_id(self._out.envelope.host, self._out.envelope.boot, named)

    def hubs(self) -> list[str]:
        return [
            self.id(named) for named in (self._worker, self._file("/var/log/access.log"), self._file("/lib/libc.so"))
        ]

    def _request(self) -> None:
        client = self._socket(
            "server", f"198.51.100.{self._random.randrange(1, 255)}", self._random.randrange(1024, 65536)
        )
        self._flow("accept", client, self._worker)
        self._flow("receive", client, self._worker)
        self._flow("read", self._pooled("/srv/www", 500), self._worker)
        self._flow("send", self._worker, client)
        self._flow("write", self._worker, self._file("/var/log/access.log"))

    def _job(self) -> None:
        shell = self._spawn(self._cron, "/bin/sh", "-c", "job")
        tool = self._spawn(shell, f"/usr/bin/tool{self._random.randrange(40)}", str(self._random.randrange(1000)))
        for _ in range(6):
            self._flow("read", self._pooled("/srv/data", 20_000), tool)
        self._flow("write", tool, self._pooled("/srv/data", 20_000))
        output = self._file(f"/srv/out/{next(self._numbers)}")
        self._flow("create", tool, output)
        self._flow("write", tool, output)
        if self._random.random() < 0.01:
            self.outputs.append(self.id(output))

    def _shell(self) -> None:
        self._request()
        shell = self._spawn(self._worker, "/bin/sh", "-c", f"fetch {next(self._numbers)}")
        curl = self._spawn(shell, "/usr/bin/curl", "-O", str(next(self._numbers)))
        server = self._socket("client", "203.0.113.9", 443)
        dropped = self._file(f"/tmp/{next(self._numbers)}.sh")
        for op, source, target in [("connect", curl, server), ("receive", server, curl), ("write", curl, dropped)]:
            self._flow(op, source, target)
        script = self._spawn(shell, "/bin/sh", "script")
        self._flow("read", dropped, script)
        self._flow("write", script, self._pooled("/srv/data", 20_000))
        self.dropped.append(self.id(dropped))

    def _spawn(self, parent: Object, exe: str, *arguments: str) -> Object:
        pid = next(self._numbers)
        copy, image = self._image("/bin/sh", pid=pid), self._image(exe, *arguments, pid=pid)
        self._flow("fork", parent, copy)
        self._flow("exec", copy, image)
        for path in (exe, "/lib/ld.so", "/lib/libc.so"):
            self._flow("load", self._file(path), image)
        return image

    def _image(self, exe: str, *arguments: str, pid: int = 1) -> Object:
        image = Object(ObjectKind.PROCESS, b"%d" % next(self._numbers), pid=pid)
        argv = [word.encode() for word in (exe, *arguments)]
        self._out.describe(image, self._now, Facts(exe=argv[0], argv=argv, cwd=b"/", uid=33, started=self._now))
        return image

    def _socket(self, role: str, ip: str, port: int) -> Object:
        number = next(self._numbers)
        socket = Object(ObjectKind.SOCKET, b"%d" % number)
        own = 80 if role == "server" else 1024 + number % 60_000
        facts = Facts(protocol="tcp", role=role, local_ip="192.0.2.1", local_port=own, remote_ip=ip, remote_port=port)
        self._out.describe(socket, self._now, facts)
        return socket

    def _pooled(self, folder: str, size: int) -> Object:
        number = self._random.randrange(size)
        return self._file(f"{folder}/{number // 100}/{number}")

    def _file(self, path: str) -> Object:
        if path not in self._files:
            self._files[path] = Object(ObjectKind.FILE, path.encode(), True)
            self._out.name(self._files[path], self._now, path.encode())
        return self._files[path]

    def _flow(self, op: str, source: Object, target: Object) -> Flow:
        self._now += self._random.randrange(1, 40_000_000)
        self.flows += 1
        return self._out.flow(op, source, target, self._now, self._now)
