"""The shop as a service, bare, in a container or behind nginx, and its visitors."""

import os
import re
import shutil
import socket
import time
from pathlib import Path
from random import Random
from threading import Event
from typing import NamedTuple
from urllib.parse import quote
from uuid import UUID

from bench.stories.guest import shop
from bench.stories.guest.engine import write_bundle
from bench.stories.guest.machine import HOSTS, put, wait_until
from bench.stories.guest.stage import Stage
from bench.stories.truth import Role, connection, process

SERVER = process("python3*", "*/srv/shop/shop.py")
ACCESS_LOG = "/var/log/shop/access.log"
ORDERS = "/srv/shop/orders.csv"
TOKEN = "/run/secrets/kubernetes.io/serviceaccount/token"

_COMMAND = "/usr/bin/python3 -IS /srv/shop/shop.py"
_PRODUCTS, _CUSTOMERS, _AT_ONCE = 60, 150, 3
_NGINX = f"""
user www-data; daemon off; pid /var/lib/nginx/pid; events {{}}
http {{ server {{ listen 80; location / {{ proxy_pass http://127.0.0.1:{shop.PORT}; }} }} }}
"""


class Visit(NamedTuple):
    connection: Role
    peer_port: int  # as the shop saw it, which behind a proxy is the proxy's


class Site:
    def __init__(self, stage: Stage, host: str) -> None:
        self._stage, self._host, self._port = stage, host, shop.PORT
        self._visits = 0
        self._rush = Event()
        self._customers = [stage.address() for _ in range(_CUSTOMERS)]
        put("/srv/shop/shop.py", Path(shop.__file__).read_text())
        put("/srv/shop/index.page", "b'<h1>Teapots</h1>'")
        put("/srv/shop/status.page", f"shell(f'grep -c {{query}} {ORDERS}')")
        put(ORDERS, "1000,teapot\n", owner="www-data")
        put(ACCESS_LOG, "", owner="www-data")
        Path("/srv/shop/products").mkdir()
        for number in range(_PRODUCTS):
            Path(f"/srv/shop/products/{number}.html").write_text(f"<h1>Teapot {number}</h1>")
        Path("/srv/shop/uploads").mkdir()
        shutil.chown("/srv/shop/uploads", "www-data")
        for _ in range(_AT_ONCE):
            stage.routine(self._browse)

    def start(self) -> None:
        self._stage.start(self._host, f"setpriv --reuid www-data --regid www-data --clear-groups {_COMMAND}")
        self._await_listener()

    def start_behind_nginx(self) -> None:
        self.start()
        put("/etc/shop/nginx.conf", _NGINX)
        for folder in "/var/lib/nginx", "/var/log/nginx":
            Path(folder).mkdir()
        self._stage.start(self._host, "nginx -c /etc/shop/nginx.conf")
        self._port = 80
        self._await_listener()

    def start_in_container(self, uid: int, volumes: dict[str, str]) -> None:
        """Starts the shop as a pod on the host's network. `volumes` maps folders in the container to the host's."""
        random, bundle = self._stage.random, Path("/var/lib/containers/shop")
        pod, container = UUID(int=random.getrandbits(128)), random.randbytes(32).hex()
        cgroup = f"kubepods/besteffort/pod{pod}/{container}"
        Path(f"/var/log/pods/shop_storefront-6c9f_{pod}").mkdir(parents=True)
        put(f"/var/lib/kubelet/{pod}/token", "not-a-real-token\n")
        for written in ACCESS_LOG, ORDERS, "/srv/shop/uploads":
            os.chown(written, uid, uid)
        volumes = volumes | {folder: folder for folder in ("/srv/shop", "/var/log/shop")}
        volumes[str(Path(TOKEN).parent)] = f"/var/lib/kubelet/{pod}"
        write_bundle(bundle, _COMMAND.split(), uid, cgroup, volumes)
        self._stage.start(self._host, f"crun run --bundle {bundle} storefront", cgroup)
        self._await_listener()

    def request(self, address: str, method: str, path: str, query: str = "", body: str = "") -> Visit:
        with socket.socket() as client:
            client.settimeout(60)
            client.bind((address, 0))
            client.connect((HOSTS[self._host], self._port))
            client.sendall(
                f"{method} {path}?{quote(query)} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            with client.makefile("rb") as stream:
                reply = stream.read()
            if not (peer := re.search(rb"Peer-Port: (\d+)", reply)):
                raise RuntimeError(f"{method} {path} was answered with {reply!r}")
            self._visits += 1
            return Visit(connection(*client.getsockname()), int(peer[1]))

    def inject(self, address: str, command: str) -> Visit:
        """Has the shop run a command, through the page that passes its query to a shell."""
        return self.request(address, "GET", "/status.page", f"1 /dev/null; {command} #")

    def await_visits(self, fewest: int, most: int) -> None:
        """Lets visitors rush in until so many have come. They keep it up until `calm_down`."""
        goal = self._visits + self._stage.random.randint(fewest, most)
        self._rush.set()
        wait_until(lambda: self._visits >= goal, "visitors")

    def calm_down(self) -> None:
        """Leaves a trickle of visitors, so that the emulated CPUs have time for other work."""
        self._rush.clear()

    def _browse(self, random: Random) -> None:
        customer, order = random.choice(self._customers), random.randrange(1000, 9999)
        errands = {
            ("GET", f"/products/{random.randrange(_PRODUCTS)}.html", "", ""): 55,
            ("GET", "/index.page", "", ""): 20,
            ("POST", "/orders.csv", "", f"{order},teapot\n"): 12,
            ("PUT", f"/uploads/photo-{order}.jpg", "", "a photo"): 10,
            ("GET", "/status.page", str(order), ""): 2,
        }
        self.request(customer, *random.choices(list(errands), list(errands.values()))[0])
        self._rush.wait(random.uniform(0, 0.5))
        time.sleep(random.uniform(0, 0.02))

    def _await_listener(self) -> None:
        def listens() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex((HOSTS[self._host], self._port)) == 0

        # An idle guest's clock races ahead while a program is read from the machine outside.
        wait_until(listens, f"port {self._port} to open", seconds=600)
