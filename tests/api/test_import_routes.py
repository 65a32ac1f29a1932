import gzip
import hashlib
import re
from urllib.parse import quote

import httpx
import pytest

from backtrail_ingest.logs.evidence.lock import import_lock
from tests.ingest.logs.examples import EXAMPLES
from tests.ingest.logs.packing import packed, tar, with_node
from tests.support.commands import eventually

RECORDS = EXAMPLES["audit"].splitlines()


def test_a_dropped_file_becomes_a_dataset_that_can_be_deleted(backtrail):
    name = "logs/web 1.json.gz"
    with backtrail.serving() as api:
        content = gzip.compress(EXAMPLES["sysmon in sentinel"].encode() + b"junk\n")
        answer = api.post("imports", params={"name": name}, content=content)
        report = answer.json()
        assert (answer.status_code, report["formats"], report["hosts"]) == (201, ["Sysmon for Linux"], ["web1"])
        assert report["skipped"] == [
            {"reason": "not a record of a known format", "count": 1, "examples": [f"{name}:7"]}
        ]
        assert api.get("trace/backward", params={"select": "file:/tmp/tool"}).status_code == 200

        refused = api.post("imports", params={"name": "notes"}, content=b"hello\n")
        assert refused.is_client_error
        assert "notes is in no known format" in refused.json()["detail"]
        assert [dataset["name"] for dataset in api.get("datasets").json()["datasets"]] == [name]

        assert api.delete(f"datasets/{quote(name, safe='')}").status_code == 204
        assert api.delete("datasets/absent").status_code == 404
        assert api.get("trace/backward", params={"select": "file:/tmp/tool"}).status_code == 404


def upload(api, content, name="audit.log", **query):
    answer = api.post("imports", params={"name": name, **query}, content=content)
    assert answer.is_success, answer.text
    return answer.json()


def test_two_uploads_of_one_name_are_two_datasets(api):
    names = [upload(api, with_node(RECORDS, host), host="other")["dataset"] for host in ("web1", "db1", "web1")]
    assert names == ["audit.log", "audit.log (2)", "audit.log"]
    api.ok("DELETE", "datasets/audit.log")
    assert [dataset["hosts"] for dataset in api.ok("GET", "datasets")["datasets"]] == [["db1"]]


def test_a_report_can_be_opened_again(api):
    started = upload(api, tar({"audit.log": EXAMPLES["audit"], "notes": "hello"}), "2 files", background=True, host="a")
    assert (started["dataset"], started["state"]) == ("2 files", "running")
    eventually(lambda: api.ok("GET", "imports/2 files")["state"] == "done")
    report = api.ok("GET", "imports/2 files")["report"]
    assert (report["hosts"], report["lines"], report["skipped"][0]["count"]) == (["a"], len(RECORDS), 1)
    upload(api, "hello", "notes", background=True)
    eventually(lambda: "no known format" in (api.ok("GET", "imports/notes")["error"] or ""))


def test_a_cancelled_upload_leaves_nothing(api):
    with import_lock(api.store.metadata):
        upload(api, EXAMPLES["audit"], background=True)
        eventually(lambda: api.ok("GET", "imports/audit.log")["phase"] == "waiting")
        api.ok("DELETE", "imports/audit.log")
        eventually(lambda: api.ok("GET", "imports/audit.log")["state"] == "cancelled")
    assert api.ok("GET", "datasets")["datasets"] == []


def test_an_upload_stops_when_its_client_leaves(api):
    with import_lock(api.store.metadata):
        with pytest.raises(httpx.ReadTimeout):
            api.post(
                "imports", params={"name": "audit.log"}, content=EXAMPLES["audit"], timeout=httpx.Timeout(60, read=1)
            )
        eventually(lambda: api.get("imports/audit.log").json().get("state") == "cancelled")


@pytest.mark.parametrize("envelope", ["raw", "an indented response", "Splunk's CSV"])
def test_a_flow_shows_its_lines_and_frozen_evidence_outlives_them(api, backtrail, envelope):
    content = gzip.compress(packed(RECORDS, envelope))
    upload(api, content, "export.csv.gz")
    edges = api.ok("GET", "trace/backward", select="pid:201", all=True)["edges"]
    origin = next(edge["origin"] for edge in edges if edge["op"] == "exec")
    (source,) = api.ok("GET", "source", origin=[origin, "absent:1", "export.csv.gz:0"])["sources"]
    assert source["sha256"] == hashlib.sha256(content).hexdigest()
    kinds = [re.search(r"type=(\w+)", line["text"])[1] for line in source["lines"]]
    assert kinds == ["SYSCALL", "EXECVE", "CWD", "PATH", "PATH", "PROCTITLE"]
    assert "type=EXECVE" in backtrail("source", origin).stdout

    case = api.ok("POST", "cases", {"title": "A tool"})["id"]
    frozen = api.ok("POST", f"cases/{case}/evidence", {"query": {"direction": "backward", "select": "pid:201"}})
    api.ok("DELETE", "datasets/export.csv.gz")
    assert api.ok("GET", "source", origin=origin)["sources"] == api.ok("GET", "source-files")["files"] == []
    evidence = api.ok("GET", f"cases/{case}/evidence/{frozen['id']}")
    assert [file["sha256"] for file in evidence["source_files"]] == [source["sha256"]]
    assert any("type=EXECVE" in line["text"] for kept in evidence["sources"] for line in kept["lines"])
