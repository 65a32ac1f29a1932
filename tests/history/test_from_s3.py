"""From an alert to its entry point a month before, as a user goes there, with the archive in S3."""

import time

import pytest

from backtrail_graph.stores import open_store
from backtrail_ingest.archive.indexer import Indexer
from backtrail_ingest.archive.storage import open_archive_storage
from tests.api.support import falco, serving
from tests.support.commands import eventually
from tests.support.month import BREAK_IN, DROP, INTRUDER, Month
from tools.services.s3 import S3

pytestmark = pytest.mark.services

LOCATION = f"s3://{S3.bucket}/prod"


@pytest.fixture(scope="module")
def month():
    return Month()


@pytest.fixture(scope="module")
def bucket(month, tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        month.archive(storage := open_archive_storage(LOCATION))
        list(Indexer(storage).catch_up(time.time_ns()))
        yield server


@pytest.fixture(autouse=True)
def two_days_in_the_graph(month, bucket, backtrail):
    with open_store(backtrail.data) as store:
        month.ingest(store)
        month.cut(store)


def ended(api, restore):
    return eventually(lambda: (it := api.ok("GET", f"restores/{restore['id']}"))["state"] != "running" and it)


def test_the_server_goes_on_from_an_alert(month, backtrail):
    with serving(backtrail.data, archive=LOCATION) as api:
        record = falco(month.alerted, "db", proc__pid=month.curl.pid, proc__exepath="/usr/bin/curl")
        select = f"alert:{api.submit(record)[0]}"
        before = api.ok("GET", "trace/backward", select=select)
        assert before["restorable"]
        assert INTRUDER not in str(before)

        status = ended(api, api.ok("POST", "trace/backward/restore", select=select))

        assert status["state"] == "done", status
        assert [(it["host"], month.hour_of(it["hour"])) for it in status["hours"]] == [
            ("db", BREAK_IN),
            ("web", BREAK_IN),
        ]
        after = api.ok("GET", "trace/backward", select=select)
        assert after["entry_points"][0]["name"] == f"{INTRUDER}:40000"
        assert all("were restored" in it["message"] for it in after["omitted"] if it["reason"] == "retention")
        assert "missing_batches" not in {it["reason"] for it in after["omitted"]}
        assert api.delete(f"restores/{status['id']}").status_code == 409
        assert "start_restore" in api.ok("GET", "audit/filters")["actions"]


def test_a_restore_can_be_stopped_and_a_failure_names_its_cause(backtrail, bucket):
    with serving(backtrail.data, archive=LOCATION) as api:
        with bucket.frozen():
            restore = api.ok("POST", "trace/backward/restore", select=f"ip:{DROP}")
            api.ok("DELETE", f"restores/{restore['id']}")
            time.sleep(1.5)
        assert ended(api, restore)["state"] == "cancelled"
        failed = ended(api, api.ok("POST", "trace/backward/restore", select="file:/never/there"))
        assert (failed["state"], failed["error"]) == ("failed", "nothing matches 'file:/never/there'")


def test_a_server_without_an_archive_offers_none(backtrail):
    with serving(backtrail.data) as api:
        assert "restorable" not in api.ok("GET", "trace/backward", select=f"ip:{DROP}")
        assert api.ok("GET", "archive") == {"available": False}
        assert "BACKTRAIL_ARCHIVE" in api.post("trace/backward/restore", params={"select": f"ip:{DROP}"}).text


def test_the_command_offers_to_go_on_and_lists_what_it_restored(backtrail):
    assert "BACKTRAIL_ARCHIVE" in backtrail("trace", "backward", f"ip:{DROP}", "--restore", status=2).stderr
    backtrail.env["BACKTRAIL_ARCHIVE"] = LOCATION
    assert "add --restore" in backtrail("trace", "backward", f"ip:{DROP}").stderr
    assert "add --restore" in backtrail("trace", "forward", f"ip:{INTRUDER}", status=1).stderr
    answer = backtrail("trace", "backward", f"ip:{DROP}", "--restore")
    assert [line.split(",")[0] for line in answer.stderr.splitlines()[:2]] == ["restored db", "restored web"]
    assert INTRUDER in answer.stdout.partition("Entry points")[2]
    (dataset,) = backtrail.json("datasets")["datasets"]
    assert dataset["hosts"] == ["db", "web"]
