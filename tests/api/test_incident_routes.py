import json

import pytest

from backtrail_detect.review import review
from tests.api.alerts.test_webhooks import receiver
from tests.api.support import eve, falco
from tests.detect.support import INTRUDER, Machine
from tests.support.commands import eventually


@pytest.fixture
def staged(api):
    m = Machine()
    shell = m.request("id; tee /etc/cron.d/x")
    m.who = m.run(shell, "id")
    m.table = m.create(m.run(shell, "tee /etc/cron.d/x"), "/etc/cron.d/x")
    m.into(api.store)
    return m


def only(api, **query):
    (incident,) = api.ok("GET", "incidents", **query)["incidents"]
    return incident


def test_an_incident_has_its_entry_point_account_impact_and_graph(api, staged):
    assert api.ok("GET", "incidents") == {"incidents": [], "total": 0}
    review(api.store)
    listed = only(api, host="web1", since="2026-01-21T10:00:00Z")
    assert listed["title"] == "A request to nginx led to a shell, reconnaissance and a cron job"
    assert listed["entry_points"][0]["node"] == staged.id(staged.entry)
    assert api.ok("GET", "overview")["incidents"][0]["entry_points"][0]["node"] == staged.id(staged.entry)
    assert listed["detections"][1]["node"]["pid"] == staged.who.pid
    assert api.ok("GET", "incidents", until="2026-01-21T10:00:00Z")["total"] == 0

    view = api.ok("GET", f"incidents/{listed['id']}")
    drawn = {node["id"] for node in view["graph"]["nodes"]}
    assert {node for sentence in view["account"] for node in sentence["nodes"]} <= drawn
    assert (staged.id(staged.table), "persistence") in {(it["node"], it["category"]) for it in view["impact"]}
    trace = api.ok("GET", "trace/forward", select=f"incident:{listed['id']}")
    assert staged.id(staged.table) in {node["id"] for node in trace["nodes"]}
    assert api.get("incidents/nothing").status_code == 404


def test_closing_needs_a_reason_and_reopening_lifts_its_suppressions(api, staged):
    review(api.store)
    path = f"incidents/{only(api)['id']}"
    assert api.patch(path, json={"status": "closed"}).status_code == 400
    closing = {"status": "closed", "reason": "a drill", "verdict": "benign", "suppress": True, "owner": "ann"}
    api.ok("PATCH", path, closing)

    assert api.ok("GET", "incidents")["total"] == 0
    closed = only(api, status="closed")
    assert (closed["owner"], closed["closing_reason"], closed["score"]) == ("ann", "a drill", 0)
    suppressions = api.ok("GET", "suppressions")["suppressions"]
    assert "`id` as uid 33 below nginx" in {it["description"] for it in suppressions}

    assert api.ok("PATCH", path, {"status": "investigating"})["severity"] == "critical"
    assert api.ok("GET", "suppressions") == {"suppressions": []}


def test_an_incident_becomes_one_case_and_another_if_that_is_deleted(api, staged):
    review(api.store)
    incident = only(api)
    path = f"incidents/{incident['id']}/case"
    case = api.ok("POST", path)
    assert (case["title"], case["severity"], len(case["evidence"])) == (incident["title"], "critical", 2)
    assert "T1053.003" in case["techniques"]
    assert api.ok("POST", path)["id"] == only(api)["case"] == case["id"]

    api.ok("DELETE", f"cases/{case['id']}")
    assert api.ok("POST", path)["title"] == incident["title"]


def test_ids_alerts_join_the_incident_that_they_are_connected_to(api, staged):
    review(api.store)
    client = (INTRUDER, staged._facts[staged.entry]["remote_port"])
    api.submit(falco(staged.now, proc__pid=staged.who.pid), eve(staged.now, client, (staged.address, 80)))

    def rules():
        return {it["rule"] for it in only(api)["detections"]}

    eventually(lambda: rules() >= {"falco:Shell from a web server", "suricata:A beacon"})
    review(api.store)
    assert "suricata:A beacon" in rules()


def test_a_webhook_hears_once_of_a_new_incident(api, staged):
    with receiver() as (url, received):
        api.ok("POST", "webhooks", {"url": url})
        review(api.store)
        eventually(lambda: received)
        api.ok("PATCH", f"incidents/{only(api)['id']}", {"status": "closed", "reason": "done"})
        staged.batches.clear()
        staged.run(staged.request("whoami"), "whoami")
        staged.into(api.store, "later")
        review(api.store)
        eventually(lambda: len(received) > 1)
    events = [json.loads(body) for body, *_ in received]
    assert [it["type"] for it in events] == ["incident.opened", "incident.reopened"]
    assert {it["data"]["id"] for it in events} == {only(api)["id"]}
