"""sshd, and people who log in through it and type at a real terminal."""

import os
import re
import select
import subprocess
import time
from random import Random
from typing import NamedTuple, Self

from bench.stories.guest.machine import KEY, put
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ACCESS_LOG, ORDERS
from bench.stories.truth import Role, connection, process

SSHD = ("sshd",)
SUDO = ("sudo",)

ANY_HOST_CHORES = ("ls -l /tmp", "uname -a", "id", "date >>notes.txt", "cat notes.txt", "here=$(ls /home)", "df /tmp")
SHOP_CHORES = (
    *ANY_HOST_CHORES,
    f"tail -n 3 {ACCESS_LOG}",
    f"hits=$(grep -c PUT {ACCESS_LOG})",
    f"sort {ORDERS} | tail -n 2 >>notes.txt",
    f"cp {ORDERS} /tmp/orders.$$",
    f"read -r first <{ORDERS}",
)
CHORE_FILES = ("/home/*/notes.txt", "/home/*/.bash_history", "/tmp/orders.*")

_ASKPASS = "/run/keys/askpass"
_PROMPT = re.compile(rb"<(\d+) ([\d.]+) (\d+)> $")


class Shell(NamedTuple):
    """A login shell and its connection, as its prompt states them."""

    pid: int
    client_ip: str
    client_port: int

    @property
    def process(self) -> Role:
        return process("bash", pid=self.pid)

    @property
    def connection(self) -> Role:
        return connection(self.client_ip, self.client_port)


class Login:
    def __init__(self, address: str, destination: str, password: str | None = None) -> None:
        self._client = _connect(address, destination, password)
        self.shell = self._await_prompt()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self._client.kill()
        self._client.communicate(b"exit\n", timeout=60)

    def type(self, command: str) -> Shell:
        """Types a command, and returns the shell that prompts next, which differs after `ssh` or `exit`."""
        assert self._client.stdin
        self._client.stdin.write(f"{command}\n".encode())
        return self._await_prompt()

    def do_chores(self, random: Random, chores: tuple[str, ...], count: int) -> None:
        for chore in random.choices(chores, k=count):
            self.type(chore)
            time.sleep(random.uniform(0, 0.3))

    def _await_prompt(self) -> Shell:
        screen, output = b"", self._client.stdout
        assert output
        while not (prompt := _PROMPT.search(screen)):
            if not select.select([output], [], [], 30)[0] or not (more := output.read(65536)):
                raise RuntimeError(f"no prompt followed {screen!r}")
            screen += more
        return Shell(int(prompt[1]), prompt[2].decode(), int(prompt[3]))


def try_password(address: str, destination: str, password: str) -> None:
    """Tries a password that the host will refuse."""
    _connect(address, destination, password).communicate(timeout=60)


def _connect(address: str, destination: str, password: str | None) -> subprocess.Popen[bytes]:
    options, environment = ["UserKnownHostsFile=/dev/null"], os.environ | {"TERM": "vt100"}
    if password:
        put(_ASKPASS, "#!/bin/sh\necho $PASSWORD\n", 0o755)
        options += ["PreferredAuthentications=password", "NumberOfPasswordPrompts=1", "LogLevel=QUIET"]
        environment |= {"SSH_ASKPASS": _ASKPASS, "SSH_ASKPASS_REQUIRE": "force", "PASSWORD": password}
    command = ["ssh", "-tt", "-b", address, "-i", str(KEY), *(f"-o{option}" for option in options), destination]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=environment)


def start_sshd(stage: Stage, host: str) -> None:
    stage.start(host, "/usr/sbin/sshd -D")


def add_colleagues(stage: Stage, destination: str, chores: tuple[str, ...]) -> None:
    """Adds people who keep logging in to one account, each for a few commands."""
    addresses = [stage.address() for _ in range(4)]

    def drop_in(random: Random) -> None:
        with Login(random.choice(addresses), destination) as login:
            login.do_chores(random, chores, random.randint(2, 5))
        time.sleep(random.uniform(0, 1))

    stage.routine(drop_in)
