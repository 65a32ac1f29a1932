import subprocess
import threading
from contextlib import contextmanager

import pytest

from backtrail_cli.forwarding import Bookmark, Forwarder
from backtrail_graph.errors import BadInputError, UnreachableError
from tests.api.support import lines, serving
from tests.support.commands import TOKEN, eventually
from tools.services.server import free_port

HEADER = "#separator \\x09\n#path\tnotice\n#fields\tts\tnote\n"


def row(name):
    return f"1768991640.5\t{name}\n"


def rules(api):
    return sorted(alert["rule"] for alert in api.ok("GET", "alerts")["alerts"])


def append(path, text):
    with path.open("a") as log:
        log.write(text)


@contextmanager
def following(log, origin):
    stop = threading.Event()
    forwarder = Forwarder(log, origin, TOKEN, None, stop)
    thread = threading.Thread(target=forwarder.follow, args=(Bookmark(log.parent, log, origin),))
    thread.start()
    try:
        yield forwarder
    finally:
        stop.set()
        thread.join()


def test_a_log_is_followed_through_half_lines_rotation_truncation_and_restarts(tmp_path):
    log, old, port = tmp_path / "notice.log", tmp_path / "notice.log.1", free_port()
    origin = f"http://127.0.0.1:{port}"
    with following(log, origin) as forwarder:
        append(log, HEADER + row("a") + row("bb")[:-2])
        with serving(tmp_path / "data", port=port) as api:  # the forwarder has been waiting for it
            eventually(lambda: rules(api) == ["a"])
            append(log, "b\n")
            log.rename(old)
            log.touch()
            append(old, row("c"))
            append(log, HEADER + row("d"))
            eventually(lambda: rules(api) == ["a", "bb", "c", "d"])
            log.write_text(HEADER + row("e") + row("f"))
            eventually(lambda: forwarder.alerts == 6)
    append(log, row("g"))
    with serving(tmp_path / "data", port=port) as api, following(log, origin) as forwarder:
        eventually(lambda: rules(api) == ["a", "bb", "c", "d", "e", "f", "g"])
    assert (forwarder.alerts, forwarder.rejected) == (1, 0)


def test_one_pass_names_bad_lines_and_refusals(tmp_path, backtrail):
    log = tmp_path / "alerts.json"
    log.write_text(lines({"rule": "a"}, "\x1b[2Jnonsense", {"event_type": "dns"}, {"rule": "b"}).rstrip())
    with serving(tmp_path / "data") as api:
        result = backtrail("alerts", "forward", log, "--url", api.origin, "--token", TOKEN, status=2)
        assert rules(api) == ["a", "b"]
        with pytest.raises(BadInputError, match="401"):
            Forwarder(log, api.origin, "wrong", None, None).send_all()
    assert f"{log}:2: '\\x1b[2Jnonsense' is not" in result.stderr
    assert "2 alerts, 1 other records, 1 rejected" in result.stderr
    with pytest.raises(UnreachableError):
        Forwarder(log, api.origin, TOKEN, None, None).send_all()


def test_a_piece_that_a_proxy_finds_too_large_is_sent_in_smaller_ones(tmp_path):
    log, port, names = tmp_path / "notice.log", free_port(), [f"note{number:02}" for number in range(40)]
    log.write_text(HEADER + "".join(map(row, names)))
    with serving(tmp_path / "data") as api:
        limit, settings = len(HEADER) + 5 * len(row("note00")), tmp_path / "nginx.conf"
        folders = "".join(f"{it}_temp_path {tmp_path};" for it in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        server = f"listen 127.0.0.1:{port}; client_max_body_size {limit}; location / {{ proxy_pass {api.origin}; }}"
        settings.write_text(
            f"pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders} server {{ {server} }} }}"
        )
        command = ["/usr/sbin/nginx", "-c", settings, "-e", "stderr", "-g", "daemon off; master_process off;"]
        with subprocess.Popen(command) as proxy:
            try:
                eventually((tmp_path / "pid").exists)
                Forwarder(log, f"http://127.0.0.1:{port}", TOKEN, None, None).send_all()
            finally:
                proxy.terminate()
        assert rules(api) == names
