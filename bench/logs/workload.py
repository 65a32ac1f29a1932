"""Simulates a server's day under three sets of audit rules: jobs and pipelines, downloads and a web server."""

import random
from itertools import count
from pathlib import Path

from bench.logs.writer import UNSET, AuditWriter, Task

_OPENS = {"execve", "clone", "exit_group", "openat", "close", "dup2", "pipe2", "socket", "connect", "accept"}
_OPENS |= {"unlinkat", "rename"}

RULES: dict[str, set[str] | None] = {"all calls": None, "no reads or writes": _OPENS, "exec only": {"execve"}}

_TOOLS = [f"/usr/bin/{name}" for name in ("cat", "grep", "sed", "awk", "sort", "tar", "gzip", "ls", "find", "id")]
_LIBRARIES = [f"/usr/lib/x86_64-linux-gnu/lib{name}.so" for name in ("c", "m", "z", "ssl", "pcre", "selinux", "acl")]
_READ_ONLY, _CREATE = 0x80000, 0x241


class Workload:
    def __init__(self, log: AuditWriter) -> None:
        self._log, self._random = log, random.Random(1)
        self._pids = (2000 + number % 4_000_000 for number in count())
        self._names = count()
        self._shells = [Task(1000 + number, 900, session=number + 1) for number in range(8)]
        self._server = Task(800, exe="/usr/sbin/nginx", argv=("nginx",), cwd="/", uid=33, session=UNSET)

    def step(self) -> None:
        self._log.time += self._random.randrange(50)
        self._random.choices([self._job, self._pipeline, self._download, self._request], [4, 2, 1, 8])[0]()

    def _input(self) -> str:
        return f"/srv/data/{self._random.randrange(5000)}.txt"

    def _run(self, task: Task, exe: str, *arguments: str) -> Task:
        self._log.execute(task, exe, *arguments)
        for library in ["/etc/ld.so.cache", *self._random.sample(_LIBRARIES, 3)]:
            self._use(task, library, 3, 1)
        return task

    def _use(self, task: Task, path: str, fd: int, reads: int) -> None:
        self._log.open(task, path, fd, _READ_ONLY)
        for _ in range(reads):
            self._log.read(task, fd)
        self._log.close(task, fd)

    def _job(self) -> None:
        log, path = self._log, self._input()
        task = log.fork(self._random.choice(self._shells), next(self._pids))
        log.open(task, output := f"/tmp/out.{next(self._names)}", 3, _CREATE)
        log.dup(task, 3, 1)
        log.close(task, 3)
        self._use(self._run(task, self._random.choice(_TOOLS), "-v", path), path, 3, 4)
        for _ in range(3):
            log.write(task, 1)
        if self._random.random() < 0.7:
            log.unlink(task, output)
        log.exit(task)

    def _pipeline(self) -> None:
        log, shell, path = self._log, self._random.choice(self._shells), self._input()
        log.pipe(shell, 3, 4)
        writer, reader = log.fork(shell, next(self._pids)), log.fork(shell, next(self._pids))
        log.dup(writer, 4, 1)
        log.dup(reader, 3, 0)
        for task in (shell, writer, reader):
            log.close(task, 3, 4)
        self._run(reader, "/usr/bin/grep", "-c", "an error")
        self._use(self._run(writer, "/usr/bin/cat", path), path, 3, 2)
        for _ in range(3):
            log.write(writer, 1)
            log.read(reader, 0)
        log.exit(writer)
        log.exit(reader)

    def _download(self) -> None:
        log, name = self._log, f"/var/cache/get.{next(self._names)}"
        task = self._run(log.fork(self._random.choice(self._shells), next(self._pids)), "/usr/bin/curl", "-o", name)
        log.connect(task, 4, f"192.0.2.{self._random.randrange(1, 255)}", 443, -115)
        log.open(task, f"{name}.part", 5, _CREATE)
        for _ in range(6):
            log.read(task, 4)
            log.write(task, 5)
        log.close(task, 4, 5)
        log.rename(task, f"{name}.part", name)
        log.exit(task)

    def _request(self) -> None:
        log, server = self._log, self._server
        log.accept(server, 7, f"198.51.100.{self._random.randrange(1, 255)}", self._random.randrange(32768, 61000))
        log.read(server, 7)
        self._use(server, f"/var/www/{self._random.randrange(300)}.html", 8, 1)
        log.write(server, 7)
        log.close(server, 7)


def write_log(path: Path, rules: set[str] | None, megabytes: float) -> None:
    with path.open("w") as file:
        workload = Workload(AuditWriter(file.write, rules))
        while file.tell() < megabytes * 1e6:
            for _ in range(20):
                workload.step()
