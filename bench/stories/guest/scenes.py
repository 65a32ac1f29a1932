"""The host on which most stories play."""

from bench.stories.guest.daemons import start_cron, start_syslog
from bench.stories.guest.logins import SHOP_CHORES, add_colleagues, start_sshd
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import Site


def start_shop_host(stage: Stage, *jobs: str) -> Site:
    """Starts the shop on web1 with its visitors, cron, the system log, and colleagues who log in as deploy."""
    site = Site(stage, "web1")
    start_syslog(stage, "web1")
    start_sshd(stage, "web1")
    start_cron(stage, "web1", *jobs)
    site.start()
    add_colleagues(stage, "deploy@web1", SHOP_CHORES)
    return site
