"""An intruder logs in, takes their lines out of the system log, empties the web log and shreds the shell's history."""

from datetime import UTC, datetime

from bench.stories.guest.daemons import AUTH_LOG, start_cron, start_syslog
from bench.stories.guest.logins import CHORE_FILES, SHOP_CHORES, SSHD, SUDO, Login, add_colleagues, start_sshd
from bench.stories.guest.machine import put
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ACCESS_LOG, Site
from bench.stories.truth import Step, Trace, Truth, file, process

HISTORY = "/home/deploy/.bash_history"


def play(stage: Stage) -> Truth:
    site = Site(stage, "web1")
    put(HISTORY, "uptime\n", owner="deploy")
    start_syslog(stage, "web1")
    start_sshd(stage, "web1")
    start_cron(stage, "web1")
    site.start()
    add_colleagues(stage, "deploy@web1", (*SHOP_CHORES, f"sudo tail -n 2 {AUTH_LOG}", "sudo ls /var/spool/cron"))

    with stage.recording("web1"):
        site.await_visits(150, 250)
        site.calm_down()
        with Login(address := stage.address(), "deploy@web1") as intruder:
            intruder.do_chores(stage.random, SHOP_CHORES, 4)
            intruder.type(f"sudo sed -i /{address}/d {AUTH_LOG}")
            intruder.type(f"sudo truncate -s 0 {ACCESS_LOG}")
            # The server writes on, so an alert on the shrunken log names a time.
            alerted = datetime.now(UTC).isoformat()
            intruder.type(f"shred -u -n 1 {HISTORY}; unset HISTFILE")
        site.await_visits(30, 60)

    roles = {
        "login": intruder.shell.connection,
        "shell": intruder.shell.process,
        "sed": process("sed"),
        "old system log": file(AUTH_LOG),
        "new system log": file("/var/log/sed*"),
        "truncate": process("truncate"),
        "web log": file(ACCESS_LOG),
        "shred": process("shred"),
        "history": file(HISTORY),
    }
    login = Step("login", "shell", SSHD)
    rewrite = [Step("shell", "sed", SUDO), Step("sed", "new system log")]
    empty = [Step("shell", "truncate", SUDO), Step("truncate", "web log")]
    shred = [Step("shell", "shred"), Step("shred", "history")]
    return Truth(
        roles,
        [
            Trace(
                "backward",
                f"file:{AUTH_LOG}",
                [login, *rewrite, Step("old system log", "sed")],
                entry=("login",),
                fallback="sed",
            ),
            Trace("backward", f"file:{ACCESS_LOG}", [login, *empty], entry=("login",), at=alerted, fallback="truncate"),
            Trace("forward", f"ip:{address}", [login, *rewrite, *empty, *shred], cleans_up=True),
        ],
        leftovers=("new system log", "web log"),
        by_products=CHORE_FILES,
    )
