"""cron with its ordinary jobs, and the system log."""

import shutil
from pathlib import Path

from bench.stories.guest.machine import put, wait_until
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ACCESS_LOG, ORDERS
from bench.stories.truth import process

CRON = process("cron")
AUTH_LOG, SYSLOG = "/var/log/auth.log", "/var/log/syslog"

# cron alone runs on a fast clock, so that its minute takes a second.
_FAST_CLOCK = "LD_PRELOAD='/usr/$LIB/faketime/libfaketime.so.1' FAKETIME='+0 x60' NO_FAKE_STAT=1"
_JOBS = (
    f"wc -l {ACCESS_LOG} >>/var/tmp/hits",
    f"gzip -c {ORDERS} >/var/tmp/orders.gz",
    "busybox wget -qO /var/tmp/rates.csv http://rates.example/rates.csv",
    "find /srv/shop/uploads -mtime +30 >/var/tmp/stale",
)


def start_cron(stage: Stage, host: str, *jobs: str) -> None:
    """Starts cron. `jobs` run every minute, and the ordinary ones every two to four."""
    stage.world.name("rates", stage.address())
    stage.world.files["rates.csv"] = b"EUR,1.09\n"
    spool = Path("/var/spool/cron/crontabs")
    spool.mkdir(parents=True)
    shutil.chown(spool, group="crontab")
    spool.chmod(0o1730)
    schedule = {job: stage.random.randint(2, 4) for job in _JOBS} | dict.fromkeys(jobs, 1)
    for number, (job, minutes) in enumerate(schedule.items()):
        put(f"/etc/cron.d/job{number}", f'MAILTO=""\n*/{minutes} * * * * backup {job}\n')
    stage.start(host, f"env {_FAST_CLOCK} /usr/sbin/cron -f")


def start_syslog(stage: Stage, host: str) -> None:
    put("/etc/rsyslog.conf", f'module(load="imuxsock")\nauth,authpriv.* {AUTH_LOG}\n*.*;auth,authpriv.none {SYSLOG}\n')
    Path("/dev/log").unlink(missing_ok=True)
    stage.start(host, "/usr/sbin/rsyslogd -n -i /var/lib/rsyslogd.pid")
    wait_until(Path("/dev/log").exists, "rsyslogd", seconds=600)
