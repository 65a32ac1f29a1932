"""An intruder changes a job's settings in vim, which saves by rename. The job then sends its report to them.

The administrator has edited the same file from the same account before, and goes on to edit others.
"""

from bench.stories.guest.daemons import CRON, start_cron, start_syslog
from bench.stories.guest.logins import CHORE_FILES, SHOP_CHORES, SSHD, Login, add_colleagues, start_sshd
from bench.stories.guest.machine import put, sh
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ORDERS, Site
from bench.stories.truth import Step, Trace, Truth, chain, connection, file, process

SETTINGS, OTHER_SETTINGS = "/etc/shop/report.conf", "/etc/shop/prices.conf"


def play(stage: Stage) -> Truth:
    site = Site(stage, "web1")
    accountant, drop = stage.world.name("books", stage.address()), stage.world.name("ledger", stage.address())
    put(SETTINGS, f"silent\nmax-time 30\ndata-binary @{ORDERS}\nurl http://books.example/\n", owner="deploy")
    put(OTHER_SETTINGS, "teapot 30\n", owner="deploy")
    put("/home/deploy/.vimrc", "set nocompatible noloadplugins backupcopy=no shortmess+=at\n", owner="deploy")
    sh("chown deploy /etc/shop")
    start_syslog(stage, "web1")
    start_sshd(stage, "web1")
    start_cron(stage, "web1", f"curl -K {SETTINGS}")
    site.start()
    add_colleagues(stage, "deploy@web1", SHOP_CHORES)

    with stage.recording("web1"), Login(stage.address(), "deploy@web1") as admin:
        site.await_visits(150, 250)
        site.calm_down()
        for seconds in range(stage.random.randint(1, 2)):
            admin.do_chores(stage.random, SHOP_CHORES, 2)
            admin.type(_edit(SETTINGS, "max-time .*", f"max-time {40 + seconds}"))
        stage.world.await_requests(accountant)
        with Login(stage.address(), "deploy@web1") as intruder:
            intruder.do_chores(stage.random, SHOP_CHORES, 3)
            intruder.type(_edit(SETTINGS, "books", "ledger"))
            intruder.do_chores(stage.random, SHOP_CHORES, 1)
        admin.type(_edit(OTHER_SETTINGS, "30", "35"))
        stage.world.await_requests(drop, 2)

    roles = {
        "login": intruder.shell.connection,
        "shell": intruder.shell.process,
        "vim": process("vim*", "*ledger*"),
        "old settings": file(f"{SETTINGS}~"),
        "new settings": file(SETTINGS),
        "cron": CRON,
        "orders": file(ORDERS),
        "curl": process("curl"),
        "drop": connection(drop),
    }
    edit = [Step("login", "shell", SSHD), *chain("shell", "vim", "new settings")]
    before, report = Step("old settings", "vim"), chain("new settings", "curl", "drop")
    job = [Step("cron", "curl", ("dash",)), Step("orders", "curl")]
    return Truth(
        roles,
        [
            Trace("backward", f"ip:{drop}", [*edit, before, *report, *job], entry=("login",), fallback="curl"),
            Trace("backward", f"file:{SETTINGS}", [*edit, before], entry=("login",), fallback="vim"),
            Trace("forward", f"ip:{intruder.shell.client_ip}", [*edit, *report], cleans_up=True),
        ],
        leftovers=("new settings",),
        by_products=(*CHORE_FILES, "/home/deploy/.viminf*", "/etc/shop/.report.conf.sw?"),
    )


def _edit(path: str, old: str, new: str) -> str:
    return f"vim -c '%s/{old}/{new}/' -c wq {path}"
