"""Ordinary work: logrotate renames, compresses, empties and deletes logs, the login records among them."""

from pathlib import Path

from bench.stories.guest.daemons import AUTH_LOG, SYSLOG
from bench.stories.guest.logins import Login
from bench.stories.guest.machine import put, wait_until
from bench.stories.guest.scenes import start_shop_host
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ACCESS_LOG
from bench.stories.truth import Truth

DONE = Path("/var/lib/rotated")
SETTINGS = f"""
rotate 2
missingok
create
{AUTH_LOG} {SYSLOG} {{
  compress
  delaycompress
  sharedscripts
  postrotate
    kill -HUP $(cat /var/lib/rsyslogd.pid)
  endscript
}}
{ACCESS_LOG} {{
  copytruncate
  compress
}}
/var/log/wtmp /var/log/btmp /var/log/jobs/*.log {{
}}
"""
DAILY = f"""#!/bin/sh
/usr/sbin/logrotate -f -s /var/lib/logrotate.status /etc/logrotate.conf
find /var/tmp/sessions -type f -delete
echo >>{DONE}
"""


def play(stage: Stage) -> Truth:
    put("/etc/logrotate.conf", SETTINGS)
    put("/etc/cron.daily/logrotate", DAILY, 0o755)
    put("/etc/cron.d/daily", 'MAILTO=""\n*/4 * * * * root flock -n /var/lib/daily.lock run-parts /etc/cron.daily\n')
    put(DONE, "")
    site = start_shop_host(stage)

    with stage.recording("web1"):
        before = DONE.stat().st_size
        for number in range(30):
            put(f"/var/log/jobs/job{number}.log", "done\n")
            put(f"/var/tmp/sessions/{number}", "")
        site.await_visits(60, 120)
        site.calm_down()
        wait_until(lambda: DONE.stat().st_size >= before + 3, "three rotations", seconds=120)
        with Login(stage.address(), "deploy@web1") as admin:
            admin.type("df /var/log; sudo du -s /var/log/*")
            admin.type(
                "sudo flock /var/lib/daily.lock /usr/sbin/logrotate -f -s /var/lib/logrotate.status /etc/logrotate.conf"
            )
            admin.type("sudo rm /var/log/shop/*.gz")
    return Truth()
