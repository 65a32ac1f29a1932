"""Starts Debian's own servers. All run on web1, and a second nginx on jump1 stands in front of them."""

import shlex
import socket
from pathlib import Path

from bench.stories.guest.machine import CGROUPS, HOSTS, put, sh, wait_until, wire_network

APPS = Path(__file__).with_name("apps")
OUT = Path("/srv/out")
WEB, FRONT = HOSTS["web1"], HOSTS["jump1"]
STATIC_PORT = 80
PROXIED = {"gunicorn": (8001, 8000), "node": (8002, 3000), "java": (8003, 8090)}
"""Each application's port on nginx, and its own."""

POSTGRES_PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"))

_PROXY = """
upstream {name} {{ server {address}:{own}; keepalive 16; }}
server {{
    listen {public};
    location / {{ proxy_pass http://{name}; proxy_http_version 1.1; proxy_set_header Connection ""; }}
}}
"""


def set_up() -> None:
    for group in "outside", *HOSTS:
        (CGROUPS / group).mkdir()
    (CGROUPS / "outside/cgroup.procs").write_text("0")
    wire_network()
    sh(f"mkdir -m 777 {OUT}; mkdir -p /var/lib/nginx /var/log/nginx")


def start(command: str, host: str = "web1") -> None:
    sh(f"""
        echo 0 >{CGROUPS}/{host}/cgroup.procs
        exec nsenter --net=/run/netns/{host} setsid -f sh -c {shlex.quote(command)} </dev/null >/dev/null
    """)


def await_port(address: str, port: int) -> None:
    def answers() -> bool:
        with socket.socket() as client:
            return not client.connect_ex((address, port))

    wait_until(answers, f"port {port}", 300)


def nginx() -> None:
    put("/srv/www/index.html", "x" * 612)
    for host, backend in ("web1", "127.0.0.1"), ("jump1", WEB):
        proxies = (_PROXY.format(name=it, address=backend, public=a, own=b) for it, (a, b) in PROXIED.items())
        put(
            f"/srv/{host}.conf",
            f"""user www-data; worker_processes 2; pid /run/{host}.pid; events {{}}
            http {{
                sendfile on; tcp_nopush on; access_log /var/log/nginx/{host}.log;
                server {{ listen {STATIC_PORT}; root /srv/www; }} {"".join(proxies)}
            }}""",
        )
        start(f"exec nginx -c /srv/{host}.conf -e stderr", host)
        await_port(HOSTS[host], STATIC_PORT)


def gunicorn() -> None:
    options = "--bind 0.0.0.0:8000 --workers 2 --threads 4 --log-level warning"
    start(f"exec gunicorn --chdir {APPS} {options} shop:application")
    await_port(WEB, PROXIED["gunicorn"][1])


def node() -> None:
    start(f"exec node {APPS}/shop.js")
    await_port(WEB, PROXIED["node"][1])


def java() -> None:
    # Compiling to machine code would take most of the emulator's time.
    start(f"exec java -Xint -Xshare:auto -XX:+UseSerialGC -Dsun.net.httpserver.nodelay=true -cp {APPS} Shop")
    await_port(WEB, PROXIED["java"][1])


def redis() -> None:
    sh("install -d -o redis /var/lib/redis")
    options = "--dir /var/lib/redis --protected-mode no --enable-protected-configs yes"
    start(f"exec setpriv --reuid redis --regid redis --clear-groups redis-server {options}")
    await_port(WEB, 6379)
    start(f"exec python3 {APPS}/shop.py")


def postgres() -> None:
    folder = f"/var/lib/postgresql/{POSTGRES_PROGRAMS.parent.name}/main"
    as_postgres = f"setpriv --reuid postgres --regid postgres --clear-groups {POSTGRES_PROGRAMS}"
    sh(f"""
        install -d -o postgres -m 700 {folder} /run/postgresql
        cd /
        {as_postgres}/initdb --no-sync --no-locale --auth trust {folder} >/dev/null
        echo 'host all all all trust' >>{folder}/pg_hba.conf
    """)
    start(f"cd /; exec {as_postgres}/postgres -D {folder} -h '*' 2>/var/log/postgresql.log")
    await_port(WEB, 5432)
    sh(f"until {POSTGRES_PROGRAMS}/pg_isready -qh {WEB}; do sleep 0.2; done")


def schedulers() -> None:
    sh("""
        install -d -o daemon -g daemon -m 1770 /var/spool/cron/atjobs /var/spool/cron/atspool
        install -o daemon -g daemon -m 600 /dev/null /var/spool/cron/atjobs/.SEQ
    """)
    put("/etc/pam.d/atd", "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session")))
    start("exec atd -f")
    start("LANG=C.UTF-8 exec tmux new-session -d 'sleep 100000'")
    wait_until(Path("/run/systemd/private").exists, "systemd", 300)
