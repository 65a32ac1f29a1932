import hashlib
import json

import msgspec

from backtrail_graph.model.types import Direction
from backtrail_graph.store import Window
from tests.api.support import serving
from tests.release.conftest import RELEASE, unpacked
from tests.support.scene import reached


def holds(now, then):
    """Tells whether a JSON value has all that the release's had. An object may have gained fields."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(name in now and holds(now[name], then[name]) for name in then)
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    return now == then


def assert_case_is_whole(api, known):
    then = known["case"]
    path = f"cases/{then['id']}"
    now = api.ok("GET", path)
    for part in ("title", "owner", "status", "techniques", "notes", "evidence"):
        assert holds(now[part], then[part]), part
    assert [alert["id"] for alert in now["alerts"]] == [known["alert"]]
    for evidence in then["evidence"]:
        frozen = api.get(f"{path}/evidence/{evidence['id']}/file").content
        assert hashlib.sha256(frozen).hexdigest() == evidence["sha256"]
        trace = api.ok("GET", f"{path}/evidence/{evidence['id']}")["trace"]
        assert known["ids"]["curl"] in {node["id"] for node in trace["nodes"]}
    for export in ("html", "markdown", "stix"):
        assert "run.sh" in api.get(f"{path}/export", params={"format": export}).raise_for_status().text
    assert api.as_(known["token"]).get(path).status_code == 200
    session = api.as_().post("session", json={"username": "analyst", "password": known["password"]})
    assert session.json()["role"] == "analyst"


def test_the_graph_has_every_node_and_edge(old_store):
    then = json.loads(unpacked("graph.json"))
    nodes = old_store.nodes(then["nodes"])
    for node in nodes.values():
        node.names.sort(key=lambda name: msgspec.to_builtins(name.path))
    for node in then["nodes"].values():
        node["names"].sort(key=lambda name: name["path"])
    assert holds(msgspec.to_builtins(nodes), then["nodes"])
    for direction in Direction:
        pages = old_store.edges(direction, [Window(node) for node in nodes], 1000)
        assert holds(msgspec.to_builtins(sorted(edge for page in pages for edge in page)), then["edges"])


def test_the_graph_answers_and_its_datasets_can_be_deleted_apart(old_store, backtrail, known):
    ids = known["ids"]
    assert {ids["entry"], ids["shell"], ids["curl"]} <= reached(old_store, "backward", "file:/tmp/run.sh")
    assert ids["upload"] in reached(old_store, "forward", "file:/root/.ssh/id_rsa")
    trace = backtrail.json("trace", "backward", "file:/tmp/run.sh")
    assert [host["status"] for host in trace["evidence"]] == ["verified"]
    assert next(node["code"] for node in trace["nodes"] if node["id"] == ids["dropped"]) == "bad"
    assert known["key"] in backtrail("keys", "list").stdout
    assert backtrail("hashes", "export", "base").stdout == f"{'cd' * 32}  base\n"

    backtrail("import", RELEASE / "sealed.btr", "--dataset", "recording")
    assert {it["name"] for it in backtrail.json("datasets")["datasets"]} == {"recording", "log"}
    old_store.delete_dataset("recording")
    assert old_store.nodes(ids.values()) == {}
    causes = old_store.nodes(reached(old_store, "backward", "pid:201")).values()
    assert "192.0.2.7" in {node.facts.remote_ip for node in causes}


def test_alerts_cases_and_accounts_open(old_data, known):
    with serving(old_data) as api:
        assert_case_is_whole(api, known)
        assert api.ok("GET", f"alerts/{known['alert']}")["match"]["node"] == known["ids"]["shell"]
        assert api.ok("GET", "trace/forward", select=f"alert:{known['alert']}")["start"] == known["ids"]["shell"]
        case = f"cases/{known['case']['id']}"
        assert api.get(f"{case}/frames").content == (RELEASE / "case.btr").read_bytes()
        assert api.ok("GET", f"{case}/evidence/{known['case']['evidence'][0]['id']}/comparison")["cleaned"] == []


def test_a_backup_restores(backtrail, tmp_path, known):
    (tmp_path / "cases.backup").write_bytes(unpacked("cases.backup"))
    backtrail("restore", tmp_path / "cases.backup")
    with serving(backtrail.data) as api:
        assert_case_is_whole(api, known)


def test_a_sealed_recording_verifies_and_gives_the_same_ids(backtrail, store, known):
    assert "Verified" in backtrail("verify", "--key", known["key"], RELEASE / "sealed.btr").stdout
    backtrail("import", RELEASE / "sealed.btr")
    assert set(store.nodes(known["ids"].values())) == set(known["ids"].values())
