"""One run of one story: fresh folders, its services, the collector and auditd, and the ordinary work around it."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from threading import Event
from typing import Self

from bench.stories.guest.auditing import audited
from bench.stories.guest.machine import CGROUPS, KEY, USERS, put, sh, wait_until
from bench.stories.guest.world import World

RECORDING = Path("/run/recording.btr")

_SCRATCH = (
    *("/srv", "/home", "/tmp", "/var/tmp", "/var/log", "/var/lib", "/var/cache", "/var/spool", "/run/crun"),
    *("/opt/packages", "/root", "/usr/local/bin", "/usr/local/lib", "/run/docker", "/etc"),
)
_NO_LOGIN = 2**32 - 1


class Stage:
    def __init__(self, world: World, run: str) -> None:
        self.world = world
        self.random = Random(run)
        self._addresses = [f"{net}.{number}" for net in ("198.51.100", "203.0.113") for number in range(1, 255)]
        self.random.shuffle(self._addresses)
        self._cgroups: set[str] = set()
        self._routines: list[tuple[Callable[[Random], None], Random]] = []

    def __enter__(self) -> Self:
        self.world.forget()
        for folder in _SCRATCH:
            Path(folder).mkdir(parents=True, exist_ok=True)
        sh(f"for folder in {' '.join(_SCRATCH)}; do busybox mount -t tmpfs -o mode=755 tmpfs $folder; done")
        sh("busybox cp -a /run/etc/. /etc; mkdir -m 700 /root/.ssh; touch /var/log/wtmp /var/log/btmp")
        for folder in "/tmp", "/var/tmp":
            Path(folder).chmod(0o1777)
        for user, uid in USERS.items():
            put(f"/home/{user}/.ssh/id_ed25519", KEY.read_text(), 0o600, user)
            put(f"/home/{user}/.ssh/authorized_keys", KEY.with_suffix(".pub").read_text(), 0o600, user)
            for folder in f"/home/{user}", f"/home/{user}/.ssh":
                os.chown(folder, uid, uid)
        return self

    def __exit__(self, *_: object) -> None:
        groups = [CGROUPS / name for name in self._cgroups]
        for group in groups:
            (group / "cgroup.kill").write_text("1")
        wait_until(lambda: all("populated 0" in (g / "cgroup.events").read_text() for g in groups), "services to end")
        self._freeze(False)
        sh(f"busybox umount -l {' '.join(_SCRATCH)}")

    def address(self) -> str:
        """Returns an unused outside address. Intruders draw theirs from the same pool as everyone else."""
        return self._addresses.pop()

    def start(self, host: str, command: str, cgroup: str | None = None) -> None:
        """Starts a daemon as a child of process 1. `cgroup` is where it moves to, if it does."""
        self._cgroups |= {host, cgroup or host}
        sh(f"""
            echo 0 >{CGROUPS}/{host}/cgroup.procs
            printf {_NO_LOGIN} >/proc/self/loginuid
            exec nsenter --net=/run/netns/{host} setsid -f sh -c {shlex.quote(f"exec {command}")} </dev/null >/dev/null
        """)

    def routine(self, work: Callable[[Random], None]) -> None:
        """Adds ordinary work, which is repeated while the story plays."""
        self._routines.append((work, Random(self.random.random())))

    @contextmanager
    def recording(self, host: str) -> Iterator[None]:
        settings = {"HOST_NAME": host, "MUTE_CGROUP": "/outside", "STATE_DIR": "/var/lib/collector"}
        settings["MEASURE_ENABLED"] = "false"  # hashing every program is slow under emulation
        environment = os.environ | {f"BACKTRAIL_COLLECTOR_{key}": value for key, value in settings.items()}
        # The collector starts cat once every hook is attached, and stops when cat's input is closed.
        command = ["/opt/backtrail-collector", "--output", str(RECORDING), "--", "cat"]
        self._freeze(True)
        cat = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert cat.stdin
        assert cat.stdout
        cat.stdin.write(b"\n")
        if not cat.stdout.readline():
            raise RuntimeError("the collector did not start")
        with cat.stdin, audited():
            self._freeze(False)
            with self._ordinary_work():
                yield
            self._freeze(True)
        # It writes its last frame at once, but takes many seconds more to detach, which the next run can use.
        time.sleep(1)

    def _freeze(self, frozen: bool) -> None:
        """Freezes or thaws the hosts, since jobs that run before the collector is ready only slow it down."""
        for name in self._cgroups:
            (CGROUPS / name / "cgroup.freeze").write_text(str(int(frozen)))

    @contextmanager
    def _ordinary_work(self) -> Iterator[None]:
        over = Event()

        def repeat(work: Callable[[Random], None], random: Random) -> None:
            while not over.is_set():
                work(random)

        with ThreadPoolExecutor(len(self._routines) or 1) as pool, ExitStack() as ending:
            for routine in self._routines:
                ending.callback(pool.submit(repeat, *routine).result)
            ending.callback(over.set)
            yield
