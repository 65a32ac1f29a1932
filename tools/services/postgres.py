"""One PostgreSQL server, on loopback and without passwords."""

import csv
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psycopg

from tools.services.server import Server

_NOBODY = 65534


def _program(name: str) -> str:
    """Returns the path of one of the server's programs, which Debian keeps off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(installed[-1]) if installed else name


class Postgres(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"postgresql://backtrail@127.0.0.1:{self.port}/postgres"
        # It refuses to run as root, and no other user can be relied on to reach a folder of root's.
        self._as_root = os.geteuid() == 0
        self._as_user: list[str] = []
        self.data = folder / "data"
        if self._as_root:
            self._as_user = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
            self.data = Path(tempfile.mkdtemp(prefix="backtrail-postgres-", dir="/tmp"))
            os.chown(self.data, _NOBODY, _NOBODY)
        options = ["--username=backtrail", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        initdb = [*self._as_user, _program("initdb"), *options, str(self.data)]
        subprocess.run(initdb, check=True, cwd="/", stdout=subprocess.DEVNULL)

    def command(self) -> Sequence[str]:
        return [*self._as_user, _program("postgres"), "-D", str(self.data), "-h127.0.0.1", f"-p{self.port}", "-k", ""]

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self) -> str:
        """Creates an empty database and returns its URL."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        super().stop(how)
        while self._has_orphans():
            time.sleep(0.05)

    def _has_orphans(self) -> bool:
        """Says whether backends of a killed server still hold its shared memory, which prevents a restart."""
        lock = self.data / "postmaster.pid"
        lines = lock.read_text().splitlines() if lock.exists() else []
        own = [word for line in lines[6:7] for word in line.split()[1:]]  # line 7 has the segment's key and id
        with Path("/proc/sysvipc/shm").open() as table:
            segments = csv.DictReader(table, delimiter=" ", skipinitialspace=True)
            return any(segment["shmid"] in own and segment["nattch"] != "0" for segment in segments)

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        if self._as_root:
            shutil.rmtree(self.data)
