import pytest

from backtrail_detect.incidents.incident import load_incidents
from backtrail_ingest.kafka.settings import KafkaSettings
from backtrail_ingest.kafka.topics import EVENTS, create_topics, send
from backtrail_ingest.stream.frames import encode_frame
from tests.detect.support import Machine
from tests.support.commands import eventually

SIGMA = """\
title: Someone fetched a file
author: A. Writer
level: medium
logsource: {product: linux, category: process_creation}
detection:
  it: {Image|endswith: /wget}
  condition: it
"""


def intrusion():
    m = Machine()
    m.run(m.request("id \x1b[2J"), "id")
    m.run(m.job("wget"), "wget http://files.example/")
    return m


def test_an_incident_is_owned_closed_suppressed_and_reopened(backtrail, store):
    intrusion().into(store)
    backtrail("detections", "run")
    (incident,) = (it["id"] for it in backtrail.json("incidents")["incidents"])
    assert "benign" in backtrail("incidents", incident, "--close", "ours", "--suppress", status=2).stderr
    assert "ID" in backtrail("incidents", "--close", "ours", status=2).stderr

    benign = "--close", "our \x1b[2J test", "--verdict", "benign", "--suppress"
    closed = backtrail.json("incidents", incident, "--owner", "ann", *benign)
    assert (closed["status"], closed["owner"], closed["verdict"]) == ("closed", "ann", "benign")
    assert backtrail.json("incidents")["incidents"] == []
    listed = backtrail("incidents", "--suppressions").stdout
    assert "server-asked-identity on web1" in listed
    assert "\x1b" not in listed
    assert len(backtrail.json("incidents", "--lift", listed.split()[0])["suppressions"]) == 1

    reopened = backtrail.json("incidents", incident, "--reopen", "--owner", "")
    assert (reopened["status"], reopened["owner"]) == ("new", None)
    assert "No suppressions" in backtrail("incidents", "--suppressions").stdout


def test_rules_are_tried_added_over_stored_data_and_removed(backtrail, store, tmp_path):
    intrusion().into(store)
    (rules := tmp_path / "rules").mkdir()
    (rules / "fetch.yml").write_text(SIGMA)
    assert [it["node"]["name"] for it in backtrail.json("detections", "try", rules)["detections"]] == ["wget"]

    (rules / "broken.yml").write_text(SIGMA.replace("endswith", "endswth"))
    assert f"refused {rules}/broken.yml, line 6" in backtrail("detections", "add", rules, status=2).stderr
    assert "by A. Writer" in backtrail("incidents").stdout

    assert "1 high incident:" in backtrail("detections", "remove", rules).stdout
    assert "1 medium incident:" in backtrail("detections", "remove", "server-asked-identity").stdout
    assert "1 high incident:" in backtrail("detections", "restore", "server-asked-identity").stdout


@pytest.mark.services
def test_ingest_detects_what_arrives_through_kafka(backtrail, kafka, store):
    backtrail.env["BACKTRAIL_KAFKA_PREFIX"] = "detections"
    settings, m = KafkaSettings(kafka, prefix="detections"), intrusion()
    create_topics(settings)
    with backtrail.running("ingest", "--kafka", kafka):
        send(settings, settings.producer(), EVENTS, [(m.batcher.envelope.host, encode_frame(m.cut()), {})])
        (incident,) = eventually(lambda: load_incidents(store))
    assert incident.severity == "high"


def test_an_import_ends_with_its_incident_unless_told_not_to_detect(backtrail, tmp_path):
    recording = intrusion().recording(tmp_path / "web1.btr")
    backtrail("import", recording, "--no-detect")
    assert backtrail.json("incidents")["incidents"] == []

    result = backtrail("import", recording)
    assert "1 high incident: A request to nginx led to a shell and reconnaissance" in result.stdout + result.stderr
    (incident,) = backtrail.json("incidents")["incidents"]
    story = backtrail("incidents", incident["id"]).stdout
    assert "It began on web1 with a request to nginx from 203.0.113.66" in story
    assert "\x1b" not in story

    backtrail("datasets", "delete", recording)
    assert backtrail.json("incidents") == {"incidents": [], "total": 0}
