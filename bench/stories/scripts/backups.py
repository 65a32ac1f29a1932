"""Ordinary work: a job archives /etc and the homes, encrypts and uploads that, and copies files to another host."""

from pathlib import Path

from bench.stories.guest.daemons import start_cron
from bench.stories.guest.logins import ANY_HOST_CHORES, add_colleagues, start_sshd
from bench.stories.guest.machine import KEY, put, wait_until
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ORDERS, Site
from bench.stories.truth import Truth

DONE = Path("/var/lib/backups/done")
SCRIPT = f"""#!/bin/sh -e
cd /var/lib/backups
stamp=$(date +%s)
sqlite3 shop.db '.import --csv {ORDERS} orders' .dump | gzip >shop-$stamp.sql.gz
tar -czf system-$stamp.tgz /etc /home /root 2>/dev/null
openssl enc -aes-128-ctr -kfile /root/backup.key -pbkdf2 -iter 9 -in system-$stamp.tgz -out system-$stamp.enc
curl -s -T system-$stamp.enc http://vault.example/
rsync -a --delete /srv/shop/products /srv/shop/uploads shop-$stamp.sql.gz dba@db1:backups/
ssh dba@db1 'df backups; find backups -mtime +30 -delete' >/dev/null
rm system-$stamp.tgz
find . -name 'old-*' -delete
echo >>{DONE}
"""


def play(stage: Stage) -> Truth:
    site = Site(stage, "web1")
    put("/usr/local/bin/nightly-backup", SCRIPT, 0o755)
    put("/root/backup.key", "not-a-real-key\n", 0o600)
    put("/root/.ssh/id_ed25519", KEY.read_text(), 0o600)
    put(
        "/etc/cron.d/backup",
        'MAILTO=""\n*/2 * * * * root flock -n /var/lib/backups/lock /usr/local/bin/nightly-backup\n',
    )
    for name in DONE.name, *(f"old-{number}.enc" for number in range(40)):
        put(DONE.with_name(name), "")
    stage.world.name("vault", stage.address())
    start_sshd(stage, "db1")
    start_cron(stage, "web1")
    site.start()
    add_colleagues(stage, "dba@db1", ANY_HOST_CHORES)

    with stage.recording("site"):
        before = DONE.stat().st_size
        site.await_visits(60, 120)
        site.calm_down()
        wait_until(lambda: DONE.stat().st_size >= before + 2, "two backups", seconds=120)
    return Truth(clock_errors={"web1": 0.4, "db1": -0.3})
