import time

from sqlalchemy import select, update

from backtrail_api.alerts.findings_poller import Watch
from backtrail_api.database.pruning import prune_alerts
from backtrail_api.database.tables import AuditRow, StoredAlert
from backtrail_graph.model.types import SECOND, Finding
from tests.api.support import Intrusion, falco, serving
from tests.support.commands import eventually
from tests.support.scene import EPOCH, Scene

LONG_AGO = time.time_ns() - 100 * 86_400 * SECOND


def test_pruning_spares_cases_and_storms_that_go_on_and_is_audited(tmp_path, database_url, backtrail):
    backtrail.env = {"BACKTRAIL_DATABASE": database_url} if database_url else {}
    with serving(backtrail.data, database=database_url) as api:
        rules = "old", "old", "in a case", "in hand", "ongoing", "ongoing"
        ids = api.submit(*(falco(EPOCH + at, rule=rule, proc__name="sh") for at, rule in enumerate(rules)))
        api.ok("POST", "cases", {"alerts": [ids[2]]})
        api.ok("PATCH", f"alerts/{ids[3]}", {"status": "investigating"})
        api.ok("GET", "cases/1")
        assert api.ok("GET", "alerts", q="old")["total"] == 1
        with api.database.writing() as session:
            session.execute(update(StoredAlert).where(StoredAlert.id != ids[5]).values(received=LONG_AGO))
            session.execute(update(AuditRow).values(at=LONG_AGO))

        assert "--alerts or --audit" in backtrail("prune", status=2).stderr
        assert "removed 2 alerts" in backtrail("prune", "--alerts", "90d", "--audit", "90d").stderr
        actions = [entry["action"] for entry in api.ok("GET", "audit")["entries"]]
        assert actions == ["list_audit", "prune", "prune", "get_case", "open_case"]
        assert [api.get(f"alerts/{it}").status_code for it in ids] == [404, 404, 200, 200, 200, 200]


def test_a_restart_does_not_raise_a_pruned_finding_again(api):
    api.store.metadata.note([Finding("a host", EPOCH, "", "forged_batch", "a batch was forged")], "scene")
    eventually(lambda: api.ok("GET", "alerts")["total"])
    assert prune_alerts(api.database, time.time_ns()) == 1
    Watch(api.database, api.store).look()
    assert api.ok("GET", "alerts")["total"] == 0


def test_a_restart_queues_only_the_alerts_that_new_events_bear_on(tmp_path):
    scene = Intrusion()
    with serving(tmp_path, pending_seconds=0.1) as api:
        api.submit(falco(scene.now, host="db1", proc__pid=7))
        eventually(lambda: api.ok("GET", "alerts", quality="unmatched")["total"])
    database, store = api.database, api.store

    def queued_after_a_restart():
        with database.writing() as session:
            session.execute(update(StoredAlert).values(due=None))
        Watch(database, store).look()
        with database.reading() as session:
            return session.scalar(select(StoredAlert.due)) is not None

    scene.into(store)
    assert [queued_after_a_restart(), queued_after_a_restart()] == [True, False]
    later = Scene("db1")
    later.process("/usr/bin/bash")
    later.into(store)
    assert queued_after_a_restart()
