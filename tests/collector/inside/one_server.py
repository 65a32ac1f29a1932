"""Runs the manual's two commands under systemd, and then uses the server as its admin would."""

import json
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from stagecraft import SHARED, Cue, eventually, fetch, install, metrics, outcome, play, scene, secret, sh, start

LINK = Path("/run/backtrail-server.link")
UNITS = "backtrail-server", "backtrail-import", "backtrail-collector"
COPIES = "first", *(f"copy{number}" for number in range(9))


def get(path, token=""):
    """Returns the page, or None if the server has none or does not answer."""
    request = Request(f"http://127.0.0.1:8750{path}", headers={"Authorization": f"Bearer {token}"})
    with suppress(HTTPError, OSError), urlopen(request) as answer:
        return answer.read().decode()


def start_copier():
    """Returns its cue. If the process that asks the server made the copies, their traces would take in the server."""
    cue = Cue()

    def copy():
        for name in COPIES:
            cue.wait()
            Path(name).write_bytes(secret())

    start(copy, seconds=1400)
    return cue


def seconds_until_traced(name, cue, token):
    """From just before the secret is copied until the API's trace of that copy shows the secret."""
    began, question = time.monotonic(), f"/api/v1/trace/backward?select=file:{Path(name).absolute()}"
    cue.give()
    eventually(lambda: "/srv/one_server/secret" in (get(question, token) or ""), 200, pause=0.25)
    return round(time.monotonic() - began, 2)


def shown(name):
    return subprocess.check_output(["systemctl", "show", "--value", "--property", name, *UNITS], text=True).split()


def may_read(user, path):
    return outcome("setpriv", f"--reuid={user}", "--regid=nogroup", "--init-groups", "test", "-r", path)[0] == 0


@scene
def one_server():
    # /usr is lent by the machine outside, and its packages are not in the guest's database. The rest of a
    # system's start is left out.
    sh("""
        mkdir /run/upper /run/work; mount -t overlay -o lowerdir=/usr,upperdir=/run/upper,workdir=/run/work none /usr
        mount -t tmpfs none /usr/lib/systemd/system-generators
        mkdir -p /var/lib/dpkg; rm -rf /etc/dpkg/dpkg.cfg.d
        for target in sysinit basic; do
          printf '[Unit]\\nDefaultDependencies=no\\n' >/run/systemd/system/$target.target
          rm -rf /{etc,usr/lib}/systemd/system/$target.target.wants
        done
    """)
    logging = Path("/run/systemd/system/backtrail-.service.d/log.conf")
    logging.parent.mkdir()
    logging.write_text("[Service]\nStandardError=append:/run/guest/output\n")
    eventually(lambda: outcome("systemctl", "is-active", "idle.target")[0] == 0)
    sh(f"dpkg --force-depends,bad-path --install {SHARED}/*.deb")
    sh("systemctl enable --now backtrail-server")

    eventually(lambda: fetch("/readyz")[0] == 200, 400, pause=2)
    cue = start_copier()
    token = eventually(lambda: re.search(r"#token=(\S+)", LINK.read_text()), 400, pause=1)[1]
    notes = {"page": eventually(lambda: get("/"), pause=1)}
    notes["first"], *notes["seconds"] = (seconds_until_traced(name, cue, token) for name in COPIES)
    print(notes["first"], notes["seconds"], flush=True)

    time.sleep(3)
    before = metrics()["events_total"]
    time.sleep(10)
    notes["idle_events"] = metrics()["events_total"] - before

    segment = min(Path("/var/lib/backtrail-segments").iterdir())
    secrets = LINK, segment, "/var/lib/backtrail/graph.db", "/var/lib/backtrail-collector/seal-secret"
    notes["readable"] = {user: [may_read(user, path) for path in secrets] for user in ("backtrail", "nobody")}
    notes["restarts"], notes["states"] = shown("NRestarts"), shown("ActiveState")
    as_the_service = "env", "USER=backtrail", "setpriv", "--reuid=backtrail", "--regid=backtrail", "--clear-groups"
    found = subprocess.check_output([*as_the_service, "backtrail", "find", "file:/srv/one_server/first", "--json"])
    notes["found"] = [node["path"] for node in json.loads(found)["nodes"]]

    sh(f"systemctl stop {' '.join(UNITS)}; cp -r /var/lib/backtrail-segments {SHARED}/segments")
    sh(f"cp /var/lib/backtrail-collector/seal-key {SHARED}")
    return notes | {"results": shown("Result")}


install()
os.waitpid(play("one_server", seconds=1400), 0)
