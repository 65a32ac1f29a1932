"""Writes a made-up server's /var/log without an audit log: sign-ins, guessed passwords, jobs, requests and lookups."""

import random
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

_START = 1_768_991_640
_AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
_NAMES = ("auth.log", "syslog", "access.log")


def write_services(folder: Path, megabytes: float) -> None:
    """Writes a second at a time. Each has four requests, three system messages and a guessed password."""
    rng, pids = random.Random(1), (2000 + number % 4_000_000 for number in count())
    with ExitStack() as stack:
        auth, syslog, access = files = [stack.enter_context((folder / name).open("w")) for name in _NAMES]
        for second in count():
            if second % 100 == 0 and sum(file.tell() for file in files) > megabytes * 1e6:
                return
            now = datetime.fromtimestamp(_START + second, UTC)
            head, stamp = f"{now:%b %e %H:%M:%S} web1", f"{now:%d/%b/%Y:%H:%M:%S +0000}"
            for _ in range(4):
                client, page = f"10.1.{rng.randrange(200)}.{rng.randrange(250)}", rng.randrange(9000)
                access.write(f'{client} - - [{stamp}] "GET /shop/{page}.php HTTP/1.1" 200 5120 "-" "{_AGENT}"\n')
            syslog.write(f"{head} systemd[1]: Finished a-timer.service - Run a task that is due again.\n" * 3)
            guesser = f"198.51.{second // 600 % 250}.{rng.randrange(4)} port {rng.randrange(32768, 61000)}"
            auth.write(f"{head} sshd[{next(pids)}]: Failed password for root from {guesser} ssh2\n")
            if second % 10 == 0:
                name = f"host{rng.randrange(2000)}.example"
                syslog.write(f"{head} dnsmasq[700]: query[A] {name} from 127.0.0.1\n")
                syslog.write(f"{head} dnsmasq[700]: reply {name} is 192.0.2.{rng.randrange(250)}\n")
            if second % 60 == 0:
                sshd = f"{head} sshd[{next(pids)}]:"
                syslog.write(f"{head} CRON[{next(pids)}]: (root) CMD (/opt/sync.sh >/var/log/sync.log)\n")
                auth.write(f"{sshd} Accepted publickey for ann from 10.0.0.9 port {second % 60000} ssh2\n")
                auth.write(f"{head} sudo: ann : PWD=/ ; USER=root ; COMMAND=/usr/bin/cat /srv/{second}\n")
                auth.write(f"{sshd} pam_unix(sshd:session): session closed for user ann\n")
