"""The web servers' other logs, in the forms that nginx 1.22, Apache 2.4 and Caddy 2.6 write."""

import json

import pytest

from backtrail_graph.model.types import SECOND
from tests.ingest.logs.artifacts.logs import START, entry_point, flows, request
from tests.ingest.logs.artifacts.test_requests import ATTACKER, run_shell
from tests.ingest.logs.artifacts.test_spellings import records

TARGET = "/x.php?cmd=id"
NGINX = (
    f"2026/01/21 10:34:00 [error] 9#9: *1 upstream timed out (110: Connection timed out), client: {ATTACKER}, "
    f'server: shop.example, request: "GET {TARGET} HTTP/1.1", upstream: "http://127.0.0.1/x", host: "shop.example"'
)
APACHE = f"[Wed Jan 21 10:34:00.128535 2026] [cgi:error] [pid 9:tid 9] [client {ATTACKER}:37906] AH01215: sh: 1: no"
TLS = f'[21/Jan/2026:10:34:00 +0000] {ATTACKER} TLSv1.3 TLS_AES_256_GCM_SHA384 "GET {TARGET} HTTP/1.1" -'
ASKED = {"remote_ip": ATTACKER, "method": "GET", "uri": TARGET, "headers": {"X-Forwarded-For": ["10.1.1.1, 10.2.2.2"]}}
CADDY = {"ts": START + 0.25, "logger": "http.log.access.log0", "request": ASKED, "status": 200, "size": 5}
CONSOLE = "2026/01/21 10:34:00.263\t\x1b[34mINFO\x1b[0m\thttp.log.access\thandled request\t"
FORMS = {
    "nginx": (NGINX, TARGET, 504),
    "Apache": (APACHE, "", 0),
    "Apache 2.2": (f"[Wed Jan 21 10:34:00 2026] [error] [client {ATTACKER}] File does not exist: /srv/x", "", 404),
    "a bad path": (APACHE.replace("AH01215: sh: 1: no", "AH10244: invalid URI path (/.%2e/sh)"), "/.%2e/sh", 400),
    "ssl_request_log": (TLS, TARGET, 0),
    "vhost_combined": ("shop.example:443 " + request(0, ATTACKER, f"GET {TARGET}"), TARGET, 200),
    "Caddy": (json.dumps(CADDY), TARGET, 200),
    "Caddy in syslog": (f"Jan 21 10:34:00 web1 caddy[9]: {json.dumps(CADDY)}", TARGET, 200),
    "Caddy's console": (CONSOLE + json.dumps({"request": ASKED, "status": 200}), TARGET, 200),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_request(form):
    text, target, status = FORMS[form]
    (it,) = records(text)
    assert (it.time, it.client, it.target, it.status) == (START * SECOND, ATTACKER, target, status)
    assert it.forwarded_for == ["10.1.1.1", "10.2.2.2"] * form.startswith("Caddy")


@pytest.mark.parametrize("prefix", ["Jan 21 10:34:09 web1 www: ", "<134>1 2026-01-21T10:34:09Z web1 www - - - "])
def test_a_request_in_syslog_has_its_senders_host(prefix):
    (it,) = records(prefix + request(0, ATTACKER, "GET /"))
    assert (it.host, it.client) == ("web1", ATTACKER)


def test_a_path_cannot_choose_an_errors_client():
    forged = NGINX.replace("upstream timed out", 'open() "/a, client: 192.0.2.1, server: b, " failed')
    assert [it.client for it in records(f"{NGINX}\n{forged}")] == [ATTACKER]


@pytest.mark.parametrize("line", [NGINX, APACHE, TLS], ids=["nginx", "Apache", "TLS"])
def test_a_request_that_was_cleaned_from_the_access_log_is_still_found(graph, log, lines, line):
    run_shell(log, 300, "id")
    graph.load(lines, request(-30, "198.51.100.9", "GET /"), line + "\n", host="web1", timezone="UTC")
    assert entry_point(graph, "exe:/usr/bin/id") == ATTACKER


def test_a_request_that_several_logs_have_counts_once(graph):
    graph.load(request(30, ATTACKER, f"GET {TARGET}"), "\n".join([NGINX, APACHE, TLS, ""]), host="web1")
    assert [edge.count for edge in flows(graph, f"ip:{ATTACKER}")] == [1]
