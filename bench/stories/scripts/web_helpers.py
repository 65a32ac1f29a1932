"""Ordinary work: pages behind nginx start shells that pack uploads, ask a payment service, and report the version."""

import time
from random import Random

from bench.stories.guest.daemons import start_cron, start_syslog
from bench.stories.guest.machine import put
from bench.stories.guest.stage import Stage
from bench.stories.guest.web import ORDERS, Site
from bench.stories.truth import Truth

PAGES = {
    "thumbnail": "gzip -c /srv/shop/products/1.html >/srv/shop/uploads/thumb-{query}.gz",
    "export": f"sort {ORDERS} >/tmp/e{{query}}; tar -cf - /tmp/e{{query}} | base64; rm /tmp/e{{query}}",
    "pay": "curl -s -H @/etc/shop/payments.key -d order={query} http://payments.example/charge",
    "about": "uname -r; hostname; df /srv; git --version",
    "receipt": "/srv/shop/bin/receipt {query}",
}


def play(stage: Stage) -> Truth:
    site = Site(stage, "web1")
    for name, command in PAGES.items():
        put(f"/srv/shop/{name}.page", f"shell(f{command!r})")
    put("/srv/shop/bin/receipt", '#!/bin/sh\ndate | sed "s/^/$1 /" | openssl dgst -sha256\n', 0o755)
    put("/etc/shop/payments.key", "Authorization: not-a-real-key\n", 0o600, "www-data")
    stage.world.name("payments", stage.address())
    start_syslog(stage, "web1")
    start_cron(stage, "web1")
    site.start_behind_nginx()
    customers = [stage.address() for _ in range(20)]

    def use_page(random: Random) -> None:
        site.request(random.choice(customers), "GET", f"/{random.choice([*PAGES])}.page", str(random.randrange(9999)))
        time.sleep(random.uniform(0, 0.1))

    stage.routine(use_page)
    with stage.recording("web1"):
        site.await_visits(200, 300)
        site.calm_down()
        for _ in range(20):
            use_page(stage.random)
    return Truth()
