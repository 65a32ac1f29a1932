import json
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.times import parse_time
from backtrail_graph.model.types import SECOND
from backtrail_query.serializers import host_views
from tests.support.commands import Backtrail
from tests.support.scene import EPOCH, Scene

ODD = b"/tmp/a\n\xff"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    scene, stepped = Scene(), Scene("stepped", utc_offset=-60 * SECOND)
    curl = scene.process("/usr/bin/curl", b"\xfe", pid=412)
    scene.read(curl, scene.connect(curl, ("192.0.2.1", 5000), ("192.0.2.7", 443)))
    file = scene.create(curl, "/tmp/.part")
    scene.rename(curl, file, "/tmp/.part", ODD)
    scene.flow("map", file, curl, lasts=True)
    for _ in range(5):
        scene.process("/bin/true")
    stepped.process("/bin/date")
    backtrail = Backtrail(folder / "data")
    backtrail("import", scene.recording(folder / "a.btr"), stepped.recording(folder / "b.btr"))
    with backtrail.serving() as client:
        yield client


def test_a_trace_has_the_public_shape(api):
    found = api.get("trace/backward", params={"select": "file:/tmp/.part", "all": True}).json()
    file, process, socket = found["nodes"]
    assert found["start"] == file["id"]
    assert (file["path"], b64decode(file["path_base64"])) == ("/tmp/a\n\\xff", ODD)
    assert file["paths"] == ["/tmp/.part", "/tmp/a\n\\xff"]
    assert "pid" not in file
    assert (process["host"], process["name"], process["pid"]) == ("web1", "curl", 412)
    assert [b64decode(word) for word in process["argv_base64"]] == [b"curl", b"\xfe"]
    assert (socket["name"], socket["remote"]) == ("192.0.2.7:443", {"ip": "192.0.2.7", "port": 443})
    assert found["edges"][0].items() >= {"op": "receive", "first": "2026-01-21T10:34:00.002000000Z", "count": 1}.items()
    assert [omitted["reason"] for omitted in found["omitted"]] == ["unmonitored_peer"]


def test_a_flow_that_lasts_has_a_null_last(api):
    edges = api.get("trace/backward", params={"select": "pid:412", "all": True}).json()["edges"]
    assert [edge["last"] for edge in edges if edge["op"] == "map"] == [None]


def test_times_are_utc_after_a_clock_was_set_back(api):
    (node,) = api.get("nodes", params={"select": "exe:/bin/date"}).json()["nodes"]
    assert EPOCH % (60 * SECOND) == 0
    assert node["first_seen"] == "2026-01-21T10:33:00.000000000Z"


def test_lists_page_by_cursor(api):
    seen, query = [], {"select": "exe:/bin/true", "limit": 2}
    while (page := api.get("nodes", params=query).json())["nodes"]:
        seen += [node["id"] for node in page["nodes"]]
        if "next_cursor" not in page:
            break
        query["cursor"] = page["next_cursor"]
    assert len(seen) == len(set(seen)) == 5


def test_search_and_hosts(api):
    assert [node["name"] for node in api.get("search", params={"q": "CURL"}).json()["nodes"]] == ["curl"]
    assert [host["name"] for host in api.get("hosts").json()["hosts"]] == ["stepped", "web1"]


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("trace/backward?select=file:/absent", 404, "nothing matches"),
        ("trace/backward?select=nonsense", 400, "unknown selector"),
        ("trace/backward?select=pid:412&at=noon", 400, "not a time"),
        ("trace/sideways?select=pid:412", 422, "direction"),
        ("nodes?select=pid:412&cursor=x", 400, "cursor"),
        ("nodes", 422, "select"),
        ("absent", 404, "no such route"),
    ],
)
def test_errors_are_problem_details(api, route, status, cause):
    response = api.get(route)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]


def test_only_the_probes_need_no_token(api):
    wrong = {"Authorization": "Bearer wrong"}
    assert api.get("hosts", headers=wrong).status_code == 401
    for probe in ("/healthz", "/readyz"):
        assert api.get(api.base_url.join(probe), headers=wrong).status_code == 200


def test_the_uis_client_is_generated_from_the_current_document():
    printed = subprocess.run([sys.executable, "-m", "backtrail_api.openapi"], capture_output=True, check=True).stdout
    committed = Path(__file__).parents[2] / "web/openapi.json"
    assert json.loads(committed.read_bytes()) == json.loads(printed)


def test_a_host_that_was_down_for_hours_is_not_shown_without_loss(store):
    for hours in (0, 5):
        scene = Scene(run=str(hours), start=EPOCH + hours * 3600 * SECOND)
        scene.create(scene.process("/usr/bin/touch"), "/tmp/a")
        scene.into(store, LIVE)
    (host,) = host_views(store)
    assert any(parse_time(gap.last) - parse_time(gap.first) > 4 * 3600 * SECOND for gap in host.gaps)
