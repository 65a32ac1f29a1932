"""Writes a raw x86-64 audit log from a scenario, record for record as the kernel would."""

import socket
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import system_calls

AT_FDCWD = 0xFFFFFF9C
UNSET = 2**32 - 1
LOADER = "/lib64/ld-linux-x86-64.so.2"

_NUMBERS = system_calls.syscalls().load_arch_table("x86_64")


@dataclass
class Task:
    pid: int
    ppid: int = 1
    exe: str = "/usr/bin/bash"
    argv: tuple[str, ...] = ("bash",)
    cwd: str = "/home/user"
    uid: int = 1000
    session: int = 1
    login_uid: int = 1000


def encoded(text: str) -> str:
    plain = all(0x20 < ord(character) < 0x7F and character != '"' for character in text)
    return f'"{text}"' if plain else text.encode(errors="surrogateescape").hex().upper()


def sockaddr(ip: str, port: int) -> str:
    return f"0200{port:04X}{socket.inet_aton(ip).hex().upper()}{'0' * 16}"


class AuditWriter:
    """Writes the records of system calls. `rules` names the calls that are logged, or is None for all."""

    def __init__(self, write: Callable[[str], object], rules: Collection[str] | None = None) -> None:
        self.time = 1_768_991_640_000  # in milliseconds
        self.serial = 1000
        self.step = 1
        self.inodes: dict[str, int] = {}
        self.rules = rules
        self._write = write
        self._free: list[int] = []
        self._next_inode = 5000

    def records(self, *records: tuple[str, str], began: int = 0) -> None:
        self.time += self.step
        self.serial += 1
        seconds, milliseconds = divmod(began or self.time, 1000)
        stamp = f"msg=audit({seconds}.{milliseconds:03}:{self.serial}):"
        self._write("".join(f"type={kind} {stamp} {body}\n" for kind, body in records))

    def call(
        self, task: Task, name: str, result: int, args: tuple[int, ...], *more: tuple[str, str], began: int = 0
    ) -> None:
        if self.rules is not None and name not in self.rules:
            return
        a0, a1, a2, a3 = (*args, 0x7FFD2B5B55C0, 0x5556ECA10AA0, 0, 0)[:4]
        ids = " ".join(f"{key}={task.uid}" for key in ["uid", "gid", "euid", "suid", "fsuid", "egid", "sgid", "fsgid"])
        outcome = "" if name == "exit_group" else f"success={'no' if result < 0 else 'yes'} exit={result} "
        syscall = (
            f"arch=c000003e syscall={_NUMBERS[name]} {outcome}a0={a0:x} a1={a1:x} a2={a2:x} a3={a3:x} "
            f"items={sum(kind == 'PATH' for kind, _ in more)} ppid={task.ppid} pid={task.pid} "
            f"auid={UNSET if task.session == UNSET else task.login_uid} {ids} tty=pts0 ses={task.session} "
            f"comm={encoded(task.exe.rpartition('/')[2][:15])} exe={encoded(task.exe)} subj=unconfined key=(null)"
        )
        title = ("PROCTITLE", f"proctitle={encoded(chr(0).join(task.argv)[:128])}")
        self.records(("SYSCALL", syscall), *more, title, began=began)

    def _inode(self, path: str) -> int:
        """Returns the file's inode number. As on ext4, a freed inode is the next to be used."""
        if path not in self.inodes:
            self._next_inode += 1
            self.inodes[path] = self._next_inode
        return self.inodes[path]

    def _paths(self, task: Task, *items: tuple[str, int, int, str]) -> list[tuple[str, str]]:
        return [("CWD", f"cwd={encoded(task.cwd)}")] + [
            (
                "PATH",
                f"item={index} name={encoded(name)} inode={inode} dev=08:01 mode=0{mode:o} ouid=0 ogid=0 rdev=00:00 "
                f"nametype={role} cap_fp=0 cap_fi=0 cap_fe=0 cap_fver=0 cap_frootid=0",
            )
            for index, (name, inode, mode, role) in enumerate(items)
        ]

    def _item(self, task: Task, name: str, role: str, folder: str | None = None) -> tuple[str, int, int, str]:
        path = name if name.startswith("/") else f"{folder or task.cwd}/{name}"
        if role == "CREATE" and path not in self.inodes and self._free:
            self.inodes[path] = self._free.pop()
        kind = stat.S_IFDIR if name.endswith("/") else stat.S_IFCHR if name.startswith("/dev/") else stat.S_IFREG
        return name, self._inode(path), kind | 0o755, role

    def _parent(self, task: Task) -> tuple[str, int, int, str]:
        return task.cwd, self._inode(task.cwd + "/"), stat.S_IFDIR | 0o755, "PARENT"

    def fork(self, parent: Task, pid: int) -> Task:
        self.call(parent, "clone", pid, (0x1200011, 0))
        return replace(parent, pid=pid, ppid=parent.pid)

    def execute(self, task: Task, exe: str, *arguments: str, name: str = "") -> Task:
        task.exe, task.argv = exe, (name or exe.rpartition("/")[2], *arguments)
        argv = " ".join(f"a{index}={encoded(argument)}" for index, argument in enumerate(task.argv))
        paths = self._paths(task, self._item(task, exe, "NORMAL"), self._item(task, LOADER, "NORMAL"))
        self.call(task, "execve", 0, (), ("EXECVE", f"argc={len(task.argv)} {argv}"), *paths)
        return task

    def spawn(self, parent: Task, pid: int, exe: str, *arguments: str) -> Task:
        return self.execute(self.fork(parent, pid), exe, *arguments)

    def exit(self, task: Task, code: int = 0) -> None:
        self.call(task, "exit_group", 0, (code,))

    def open(self, task: Task, name: str, fd: int, flags: int = 0, at: tuple[int, str] | None = None) -> None:
        """Opens a file, relative to `at` if that gives a folder's descriptor and path."""
        directory, folder = at or (AT_FDCWD, task.cwd)
        is_new = flags & 0x40 and (name if name.startswith("/") else f"{folder}/{name}") not in self.inodes
        items = [self._parent(task)] if is_new else []
        items.append(self._item(task, name, "CREATE" if is_new else "NORMAL", folder))
        self.call(task, "openat", fd, (directory, 0x5556ECA10AA0, flags, 0o666), *self._paths(task, *items))

    def unlink(self, task: Task, path: str) -> None:
        item = self._item(task, path, "DELETE")
        self.call(task, "unlinkat", 0, (AT_FDCWD,), *self._paths(task, self._parent(task), item))
        self._free.append(self.inodes.pop(path))

    def rename(self, task: Task, old: str, new: str) -> None:
        gone = self._item(task, old, "DELETE")
        self.inodes[new] = self.inodes.pop(old)
        parent = self._parent(task)
        self.call(task, "rename", 0, (), *self._paths(task, parent, parent, gone, self._item(task, new, "CREATE")))

    def read(self, task: Task, fd: int, began: int = 0) -> None:
        self.call(task, "read", 512, (fd,), began=began)

    def write(self, task: Task, fd: int) -> None:
        self.call(task, "write", 512, (fd,))

    def close(self, task: Task, *fds: int) -> None:
        for fd in fds:
            self.call(task, "close", 0, (fd,))

    def dup(self, task: Task, old: int, new: int) -> None:
        self.call(task, "dup2", new, (old, new))

    def pipe(self, task: Task, reading: int, writing: int, flags: int = 0) -> None:
        self.call(task, "pipe2", 0, (0x7FFD2B5B55C0, flags), ("FD_PAIR", f"fd0={reading} fd1={writing}"))

    def connect(self, task: Task, fd: int, ip: str, port: int, result: int = 0) -> None:
        self.call(task, "socket", fd, (2, 1, 0))
        self.call(task, "connect", result, (fd,), ("SOCKADDR", f"saddr={sockaddr(ip, port)}"))

    def accept(self, task: Task, fd: int, ip: str, port: int, began: int = 0) -> None:
        self.call(task, "accept", fd, (3,), ("SOCKADDR", f"saddr={sockaddr(ip, port)}"), began=began)
