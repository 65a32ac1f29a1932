import hashlib
from concurrent.futures import ThreadPoolExecutor

from tests.api.support import Intrusion, falco
from tests.support.scene import EPOCH, MS


def new_case(api):
    return f"cases/{api.ok('POST', 'cases', {'title': 'A web shell'})['id']}"


def test_a_case_takes_its_alerts_storm_and_closes_it(any_api):
    first, _ = any_api.submit(*(falco(EPOCH + n * MS, proc__name="sh") for n in range(2)))
    case = any_api.ok("POST", "cases", {"alerts": [first]})
    assert (case["title"], case["owner"], case["techniques"]) == ("Shell from a web server", "admin", ["T1059.004"])
    late = any_api.alert(falco(EPOCH + 5 * MS, proc__name="sh"))
    assert (late["case"], late["owner"], late["status"]) == (case["id"], "admin", "investigating")

    closing = {"version": case["version"], "status": "closed", "verdict": "malicious", "owner": "ann"}
    (storm,) = any_api.ok("PATCH", f"cases/{case['id']}", closing)["alerts"]
    assert (storm["count"], storm["status"], storm["owner"]) == (3, "closed", "ann")
    assert [one["id"] for one in any_api.ok("GET", "cases", status="closed", q="SHELL")["cases"]] == [case["id"]]

    other = new_case(any_api)
    assert [one["id"] for one in any_api.ok("POST", f"{other}/alerts", {"alerts": [late["id"]]})["alerts"]] == [
        late["id"]
    ]
    assert any_api.ok("DELETE", f"{other}/alerts/{late['id']}")["alerts"] == []


def test_two_analysts_editing_at_once_lose_nothing(any_api):
    case, analysts = new_case(any_api), [any_api.with_scope("analyst", name) for name in ("ann", "bob")]

    def work(number):
        analyst = analysts[number]
        for n in range(5):
            assert analyst.post(f"{case}/notes", json={"text": f"{number}.{n}"}).is_success
            assert analyst.put(f"{case}/techniques/T10{number}{n}").is_success
        assert analyst.patch(case, json={"version": 1, ("summary", "actions")[number]: "Mine"}).is_success
        return analyst.patch(case, json={"version": 1, "impact": str(number), "questions": str(number)}).status_code

    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(work, range(2)))
    found = any_api.ok("GET", case)
    assert sorted(statuses) == [200, 409]
    assert (len(found["notes"]), len(found["techniques"]), found["summary"], found["actions"]) == (
        10,
        10,
        "Mine",
        "Mine",
    )
    assert found["impact"] == found["questions"] == str(statuses.index(200))


def test_a_note_is_its_authors_and_a_stale_edit_is_refused(api):
    case, ann, bob = new_case(api), api.with_scope("analyst", "ann"), api.with_scope("analyst", "bob")
    (note,) = ann.post(f"{case}/notes", json={"text": "A VPN login", "at": "2026-01-21T11:00:00+01:00"}).json()["notes"]
    assert (note["author"], note["at"]) == ("token:ann", "2026-01-21T10:00:00.000000000Z")
    path, edit = f"{case}/notes/{note['id']}", {"text": "Two logins", "version": 1}
    assert [who.put(path, json=edit).status_code for who in (bob, ann, ann)] == [403, 200, 409]
    assert ann.post(f"{case}/notes", json={"text": "x", "at": "noon"}).json()["errors"][0]["field"] == "at"
    assert api.ok("DELETE", path)["notes"] == []


def test_frozen_evidence_outlives_the_graph_and_has_the_hash_that_it_claims(any_api):
    scene = Intrusion()
    bystander = scene.process("/usr/bin/backup")
    scene.read(bystander, scene.dropped)
    scene.into(any_api.store)
    case = new_case(any_api)
    edits = {
        "added": [scene.id(bystander)],
        "hidden": [scene.id(scene.entry)],
        "marks": {scene.id(scene.curl): "malicious"},
    }
    (frozen,) = any_api.ok("POST", f"{case}/evidence", {"query": {"select": "file:/tmp/run.sh"}} | edits)["evidence"]
    any_api.store.delete_dataset("scene")

    path = f"{case}/evidence/{frozen['id']}"
    trace = any_api.ok("GET", path)["trace"]
    ids = {node["id"] for node in trace["nodes"]}
    assert (scene.id(scene.curl) in ids, scene.id(scene.entry) in ids) == (True, False)
    assert (scene.id(scene.dropped), scene.id(bystander)) in {
        (edge["source"], edge["target"]) for edge in trace["edges"]
    }
    assert trace["omitted"][-1]["message"] == "nodes were hidden by the analyst"
    assert hashlib.sha256(any_api.get(f"{path}/file").content).hexdigest() == frozen["sha256"]
    assert "/tmp/run.sh" in any_api.get(f"{case}/export").text
    assert any_api.get(f"{new_case(any_api)}/evidence/{frozen['id']}").status_code == 404


def test_asking_again_after_a_clean_up_shows_what_went_and_what_is_new(api):
    scene = Intrusion()
    scene.into(api.store)
    case = new_case(api)
    (frozen,) = api.ok(
        "POST", f"{case}/evidence", {"query": {"select": f"id:{scene.id(scene.shell)}", "direction": "forward"}}
    )["evidence"]
    scene.unlink(scene.process("/bin/rm"), scene.dropped, "/tmp/run.sh")
    scene.create(scene.shell, "/etc/cron.d/again")
    scene.into(api.store)
    found = api.ok("GET", f"{case}/evidence/{frozen['id']}/comparison")
    assert [node["name"] for node in found["cleaned"]] == ["run.sh"]
    assert [node["name"] for node in found["appeared"]] == ["again"]
    assert {node["name"] for node in found["remaining"]} == {"again", "dash"}


def test_a_retried_freeze_makes_one_case_and_one_copy(any_api):
    Intrusion().into(any_api.store)
    snapshot, retry = {"query": {"select": "file:/tmp/run.sh"}}, {"Idempotency-Key": "one dialog"}
    assert (
        any_api.post("cases", json={"title": "x", "evidence": {"query": {"select": "file:/none"}}}).status_code == 404
    )
    for _ in range(2):
        case = any_api.post("cases", json={"title": "Once", "evidence": snapshot}, headers=retry).json()
    assert len(any_api.ok("POST", f"cases/{case['id']}/evidence", snapshot)["evidence"]) == 1
    assert [one["title"] for one in any_api.ok("GET", "cases")["cases"]] == ["Once"]


def test_a_mark_from_another_view_brings_no_node_into_the_copy(api):
    scene = Intrusion()
    scene.into(api.store)
    query = {"select": "file:/tmp/run.sh", "direction": "forward"}
    api.ok("POST", f"{new_case(api)}/evidence", {"query": query, "marks": {scene.id(scene.entry): "malicious"}})
    assert scene.id(scene.entry) not in api.get("cases/1/evidence/1").text
    assert api.ok("GET", "cases/1/evidence/1/comparison")["disappeared"] == []


def test_a_deleted_case_frees_its_alerts_and_keeps_its_number(any_api):
    ann, bob = any_api.with_scope("analyst", "ann"), any_api.with_scope("analyst", "bob")
    (alert,) = any_api.submit(falco(EPOCH))
    ann.post("cases", json={"alerts": [alert]})
    bob.post("cases/1/notes", json={"text": "Mine"})
    assert [who.delete("cases/1").status_code for who in (ann, bob, any_api, any_api)] == [403, 403, 204, 404]
    assert (any_api.ok("GET", f"alerts/{alert}")["case"], any_api.ok("GET", "cases")["cases"]) == (None, [])
    assert new_case(any_api) == "cases/2"


def test_a_case_is_found_by_any_word_or_indicator_but_not_by_a_secret(any_api):
    Intrusion().into(any_api.store)
    evidence = {"query": {"select": "ip:198.51.100.23"}}
    any_api.ok("POST", "cases", {"title": "First", "evidence": evidence})
    any_api.ok("POST", "cases", {"title": "Second", "alerts": any_api.submit({"rule": "x", "file": {"path": "/a/b"}})})
    any_api.ok("POST", "cases/2/notes", {"text": "The VPN log has 198.51.100.2."})
    for query, titles in (
        ({"q": "198.51.100[.]2"}, ["Second", "First"]),
        ({"q": "log vpn /A/B"}, ["Second"]),
        ({"q": "evil.example"}, ["First"]),
        ({"q": "s3cr3t-pw"}, []),
        ({"q": "\0", "indicator": "\0 (\\é"}, []),
        ({"indicator": "198.51.100.2"}, ["Second"]),
        ({"indicator": "198.51.100.23"}, ["First"]),
    ):
        assert [case["title"] for case in any_api.ok("GET", "cases", **query)["cases"]] == titles, query


def test_a_search_ignores_case_in_any_alphabet(any_api):
    any_api.ok("POST", "cases", {"title": "Überfall auf ΔΕΛΤΑ"})
    assert len(any_api.ok("GET", "cases", q="ÜBERFALL δελτα")["cases"]) == 1
