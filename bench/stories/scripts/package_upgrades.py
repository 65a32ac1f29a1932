"""Ordinary work: an administrator installs a service with apt, and a nightly job upgrades it.

Its install script does what Debian's do: it adds an account, a unit, a job and a key, and runs the new program.
"""

from pathlib import Path

from bench.stories.guest.logins import SHOP_CHORES, Login
from bench.stories.guest.machine import put, wait_until
from bench.stories.guest.registry import Package, open_registry, published
from bench.stories.guest.scenes import start_shop_host
from bench.stories.guest.stage import Stage
from bench.stories.truth import Truth

DUE, DONE = "/var/lib/upgrade-due", "/var/lib/upgrade-done"
NIGHTLY = f"test -e {DUE} && rm {DUE} && apt-get -qq update && apt-get -qq upgrade >>/var/log/upgrades.log"
INSTALL_SCRIPT = """
getent passwd metrics >/dev/null || useradd --system --no-create-home --shell /usr/sbin/nologin metrics
mkdir -p /var/lib/metrics /etc/systemd/system/multi-user.target.wants
chown -R metrics /var/lib/metrics
ln -sf /etc/systemd/system/metrics.service /etc/systemd/system/multi-user.target.wants/
test -e /etc/metrics.key || openssl rand -hex -out /etc/metrics.key 16
chmod 600 /etc/metrics.key
chmod 4755 /usr/local/bin/metrics-probe
/usr/local/bin/metrics-probe --version >/var/lib/metrics/version
"""


def play(stage: Stage) -> Truth:
    put("/etc/cron.d/upgrades", f'MAILTO=""\nPATH=/usr/sbin:/usr/bin\n* * * * * root {NIGHTLY} && touch {DONE}\n')
    site = start_shop_host(stage)
    open_registry(stage, published(_metrics("1.0")))
    upgrade = published(_metrics("1.1"))

    with stage.recording("web1"):
        site.await_visits(30, 60)
        site.calm_down()
        with Login(stage.address(), "deploy@web1") as admin:
            admin.type("sudo apt-get -qq update")
            admin.type("sudo apt-get -qq install metrics")
            admin.type("dpkg -l | tail -n 1; metrics-probe")
            admin.do_chores(stage.random, SHOP_CHORES, 2)
        stage.world.files |= upgrade
        Path(DUE).touch()
        wait_until(Path(DONE).exists, "the upgrade", seconds=120)
    return Truth()


def _metrics(version: str) -> Package:
    files = {
        "usr/local/bin/metrics-probe": Path("/usr/bin/uptime").read_bytes(),
        "etc/systemd/system/metrics.service": b"[Service]\nExecStart=/usr/local/bin/metrics-probe\n",
        "etc/cron.d/metrics": b'MAILTO=""\n*/3 * * * * root /usr/local/bin/metrics-probe >>/var/log/metrics.log\n',
        "etc/profile.d/metrics.sh": b"export METRICS_HOME=/var/lib/metrics\n",
        "etc/sudoers.d/metrics": b"metrics ALL=(root) NOPASSWD: /usr/local/bin/metrics-probe\n",
    }
    files |= {f"opt/packages/metrics/panel{number}.js": version.encode() for number in range(60)}
    return Package("metrics", INSTALL_SCRIPT, files, version)
