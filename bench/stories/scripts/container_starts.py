"""Ordinary work: a job and a person start containers with entry scripts and volumes, and check their health."""

import json

from bench.stories.guest.containers import ENGINE_SOCKET, start_engine
from bench.stories.guest.daemons import start_cron, start_syslog
from bench.stories.guest.logins import Login, start_sshd
from bench.stories.guest.machine import put
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import Site
from bench.stories.truth import Truth

ENTRY_SCRIPT = """#!/bin/sh
id -u; hostname
sed s/PORT/9000/ /app/settings.in >/tmp/settings
mkdir -p /data/cache && chown -R 33 /data
curl -s -o /data/rates.csv http://rates.example/rates.csv
exec setpriv --reuid 33 "$@"
"""
ORDERS = {
    "worker": {"Cmd": ["/app/entrypoint.sh", "wc", "/data/rates.csv"], "Binds": ["/srv/app:/app", "/srv/data:/data"]},
    "exporter": {"Cmd": ["sh", "-c", "cat /host/log/syslog | wc -l; df"], "Binds": ["/var/log:/host/log"]},
}


def play(stage: Stage) -> Truth:
    site = Site(stage, "web1")
    put("/srv/app/entrypoint.sh", ENTRY_SCRIPT, 0o755)
    put("/srv/app/settings.in", "port PORT\n")
    put("/srv/data/rates.csv", "")
    starts = []
    for name, order in ORDERS.items():
        put(f"/srv/app/{name}.json", json.dumps(order))
        starts.append(f"curl -s --unix-socket {ENGINE_SOCKET} -d @/srv/app/{name}.json http://engine/run")
    start_syslog(stage, "web1")
    start_sshd(stage, "web1")
    start_engine(stage, "web1")
    start_cron(stage, "web1", starts[0])
    site.start_in_container(uid=33, volumes={})

    with stage.recording("web1"), Login(stage.address(), "deploy@web1") as admin:
        site.await_visits(60, 120)
        site.calm_down()
        for command in (
            *starts,
            "sudo crun list",
            "sudo crun exec storefront sh -c 'curl -s http://127.0.0.1:8080/index.page || exit 1'",
            "sudo crun exec storefront sh -c 'id; ls /srv/shop; tail -n 1 /var/log/shop/access.log'",
        ):
            admin.type(command)
    return Truth()
