import hashlib
import subprocess
import time
from pathlib import Path

import pytest
from sqlalchemy import update

from backtrail_api.control import rule_sets
from backtrail_api.database.tables import Publication
from backtrail_graph.errors import UnreachableError
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, RulesInForce
from backtrail_ingest.kafka.control import Control
from tests.support.commands import eventually
from tests.support.fleet import listener, stream  # noqa: F401
from tests.support.scene import Scene

RULES = "level: vital\nrules:\n  - {name: pivots, what: {connect: 192.0.2.0/24}, then: deny}\n"
VERSION = hashlib.sha256(RULES.encode()).hexdigest()[:12]
DAY = 86_400 * SECOND


def test_rules_reach_the_topic_signed_and_hosts_are_counted(listener, any_api):  # noqa: F811
    api = any_api
    Scene("web1", groups=("web",), rules=RulesInForce(VERSION)).into(api.store, LIVE)
    Scene("web2", groups=("web", "eu", "..", "<b>", "g" * 48)).into(api.store, LIVE)
    Scene("deaf").into(api.store, LIVE)
    assert api.ok("PUT", "rules/web", {"text": RULES})["sent"]

    sent = listener.commands()[0]
    assert (sent["command"], sent["groups"], sent["body"]) == ("rules", "web", RULES)
    assert round((int(sent["expires"]) - int(sent["issued"])) / DAY) == 7
    listed = api.ok("GET", "rules")
    assert listed["key"] == listener.key.encode().hex()
    counts = {it["name"]: (it.get("rules", {}).get("version"), it["in_force"], it["hosts"]) for it in listed["groups"]}
    assert counts == {"all": (None, 0, 2), "eu": (None, 0, 1), "web": (VERSION, 1, 2)}
    assert f"{VERSION}, to web" in [it["target"] for it in api.ok("GET", "audit", action="publish_rules")["entries"]]

    api.ok("DELETE", "rules/web")
    withdrawal = listener.commands()[-1]
    assert (withdrawal["command"], withdrawal["body"]) == ("withdraw", "")
    assert int(withdrawal["issued"]) > int(sent["issued"])
    assert [it.get("text") for it in api.ok("GET", "rules/web")["publications"]] == [None, RULES]
    assert api.delete("rules/web").status_code == 404


@pytest.mark.parametrize(
    ("group", "text", "cause"),
    [
        ("web", RULES.replace("deny", "block"), "line 3: then must be record, ignore"),
        ("web", "", "empty"),
        ("web", "#" * 900_001, "at most 900,000 bytes"),
        ("web%0Ahost:%20x", RULES, "a group's name"),
        ("web,db", RULES, "a group's name"),
        ("g" * 48, RULES, "up to 47"),
    ],
    ids=range(6),
)
def test_bad_input_is_refused_and_nothing_is_sent(listener, api, group, text, cause):  # noqa: F811
    response = api.put(f"rules/{group}", json={"text": text})
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)
    assert (listener.commands(), api.ok("GET", "rules")["groups"]) == ([], [])


def test_only_the_newest_rules_are_renewed_and_keep_their_place_in_the_order(listener, api):  # noqa: F811
    api.ok("PUT", "rules/web", {"text": "level: full"})
    api.ok("PUT", "rules/web", {"text": RULES})
    rule_sets.renew(api.database)
    before = listener.commands()
    assert len({it["issued"] for it in before}) == 2
    with api.database.writing() as session:
        session.execute(update(Publication).values(sent=time.time_ns() - 2 * DAY))
    rule_sets.renew(api.database)
    renewed = listener.commands()[len(before) :]
    assert {(it["issued"], it["body"]) for it in renewed} == {(before[-1]["issued"], RULES)}
    assert int(renewed[0]["expires"]) > int(before[-1]["expires"])


def test_rules_that_kafka_dropped_at_the_last_moment_are_sent_later(listener, api, backtrail, monkeypatch):  # noqa: F811
    def fail(*_):
        raise UnreachableError("the broker has just gone")

    with monkeypatch.context() as patch:
        patch.setattr(Control, "send", fail)
        assert not api.ok("PUT", "rules/web", {"text": RULES})["sent"]
        assert backtrail("rules", "list").stdout.endswith("waiting for Kafka\n")
    rule_sets.renew(api.database)
    eventually(lambda: api.ok("GET", "rules")["groups"][0]["rules"]["sent"])
    assert listener.commands()[0]["body"] == RULES


def test_a_server_without_a_key_says_what_it_lacks(api):
    response = api.put("rules/web", json={"text": RULES})
    assert (response.status_code, "BACKTRAIL_CONTROL_KEY" in response.text) == (409, True)
    assert api.ok("GET", "rules") == {"groups": []}


def test_the_command_publishes_a_file_as_windows_saves_it(listener, backtrail, tmp_path):  # noqa: F811
    file = tmp_path / "rules.yaml"
    file.write_text(RULES, encoding="utf-16", newline="\r\n")
    backtrail("rules", "publish", "web", file)
    assert [it["body"] for it in listener.commands()] == [RULES]
    assert backtrail("rules", "list").stdout == f"web\t{VERSION}\t0 of 0 hosts\n"
    assert backtrail("rules", "show", "web").stdout == RULES
    assert "-:1: level must be" in backtrail("rules", "publish", "web", "-", input="level: low", status=2).stderr
    backtrail("rules", "withdraw", "web")
    backtrail("rules", "show", "web", status=1)


def test_both_ways_to_make_a_key_give_halves_that_belong_together(backtrail, tmp_path):
    subprocess.run([Path(__file__).parents[3] / "docker/make-secrets", tmp_path], check=True)
    deployed = [next(tmp_path.glob(f"{folder}/*_CONTROL_KEY")).read_text() for folder in ("api", "collector")]
    printed = [line.partition("=")[2] for line in backtrail("rules", "key", "--new").stdout.split()]
    for secret, public in deployed, printed:
        backtrail.env["BACKTRAIL_CONTROL_KEY"] = secret
        assert backtrail("rules", "key").stdout.strip() == public
    backtrail.env |= {"BACKTRAIL_CONTROL_KEY": "hunter2", "BACKTRAIL_KAFKA": "127.0.0.1:1"}
    refusal = backtrail("serve", "--listen", "127.0.0.1:0", status=2).stderr
    assert ("64 hex digits" in refusal, "hunter2" in refusal) == (True, False)
