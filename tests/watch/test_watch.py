import json
import re
import socket
import subprocess
import sys
import sysconfig
import threading
from contextlib import contextmanager

import msgspec
import pytest

from tests.collector.guest import COLLECTOR, ROOT, make

PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="module")
def notes():
    """The guest has this machine's own Python, and borrows the project's packages."""
    tag = subprocess.check_output([PYTHON, "-c", "import sys; print(sys.implementation.cache_tag)"], text=True)
    if tag.strip() != sys.implementation.cache_tag or not sysconfig.get_path("platlib").startswith(str(ROOT)):
        pytest.skip(f"it needs a .venv of the same version as {PYTHON}")
    make("collector")
    path = ":".join(
        [
            sysconfig.get_path("platlib"),
            *(str(ROOT / it) for it in ("graph", "ingest", "detect", "query", "api", "cli")),
        ]
    )
    settings = ["BACKTRAIL_COLLECTOR_MONITORS_SOCKET=/run/backtrail/monitor.sock", f"PYTHONPATH={path}"]
    as_user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", PYTHON, "tests/watch/inside.py"]
    guest = [ROOT / "tools/guest", ROOT, "env", *settings, COLLECTOR, "--output", "/tmp/host.btr", "--", *as_user]
    done = subprocess.run(guest, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.guest
@pytest.mark.long
class TestInGuest:
    def test_a_command_is_seen_from_its_exec_to_its_exit(self, notes):
        seen = notes["a_command"]["seen"]
        assert [path for event, path, _ in seen if event == "exec"] == ["/usr/bin/dash", "/usr/bin/cat"]
        assert ["open", f"{notes['folder']}/note", "r"] in seen
        assert (seen[-1], notes["a_command"]["status"]) == (["exit", "", "exit 3"], 3)

    def test_a_rule_may_name_a_relative_link_and_only_the_fields_asked_for_come(self, notes):
        assert notes["a_folder_by_its_link"] == [["rule-1", 12, "a long", None]]

    def test_a_running_process_is_watched_by_its_pid(self, notes):
        assert notes["a_running_process"] == "/usr/bin/cat"

    def test_no_command_runs_unwatched(self, notes):
        assert notes["leaving_early"] is False
        assert ("refused the monitor" in notes["a_refusal"]["message"], notes["a_refusal"]["ran"]) == (True, False)

    def test_the_command_takes_a_file_of_rules(self, notes):
        listing = rf"\d\d:\d\d:[\d.]+  reads  read +{notes['folder']}\n"
        assert re.match(listing, notes["the_cli"]["output"])


@contextmanager
def answering(address, *events, then=b""):
    """Sends one batch, and then either these bytes or nothing until the client has finished."""
    batch = msgspec.msgpack.encode([{"event": "ready", "events": [], "data": 256}, *events])

    def serve():
        with server.accept()[0] as client:
            client.recv(8192)
            client.sendall(len(batch).to_bytes(4, "little") + batch + then)
            if not then:
                client.recv(1)

    with socket.create_server(str(address), family=socket.AF_UNIX) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield


def test_the_command_prints_hostile_bytes_as_text_and_ends_as_what_it_ran(backtrail, tmp_path):
    with answering(tmp_path / "s", {"event": "read", "path": b"/\x1b[2J\xff", "size": 2, "data": b"\x1b\n"}):
        done = backtrail("watch", "--socket", tmp_path / "s", "--", "sh", "-c", "kill -TERM $$", status=143)
    assert done.stdout == "read      /\\x1b[2J\\xff  2 bytes  '\\x1b\\n'\n"


def test_without_a_collector_nothing_runs_and_the_setting_is_named(backtrail, tmp_path):
    done = backtrail("watch", "--socket", tmp_path / "none", "--", "touch", tmp_path / "ran", status=3)
    assert ("monitors.socket" in done.stderr, (tmp_path / "ran").exists()) == (True, False)


def test_a_collector_that_dies_in_mid_batch_is_an_error_after_all_that_came(backtrail, tmp_path):
    events = {"event": "open", "path": b"/\xff", "newer": 1}, {"event": "lost", "count": 7}
    with answering(tmp_path / "s", *events, then=b"\x09\0\0\0cut"):
        done = backtrail("watch", "--json", "--socket", tmp_path / "s", status=3)
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {"event": "open", "path": "/\\xff", "path_base64": "L/8="},
        {"event": "lost", "count": 7},
    ]
    assert "has stopped" in done.stderr
