"""The queue's indexes give what a look at every alert gives."""

import json
import random
import time

import pytest
from sqlalchemy import select, update

from backtrail_api.alerts import queue, queue_index, search
from backtrail_api.alerts.parser import read_alerts
from backtrail_api.alerts.repository import store_alerts
from backtrail_api.alerts.schemas import BulkTriage
from backtrail_api.database import open_database
from backtrail_api.database.backup import back_up, restore
from backtrail_api.database.pruning import prune_alerts
from backtrail_api.database.tables import QueueFacet, StoredAlert
from backtrail_api.settings import Settings

WORDS = ["beacon", "é", "100%", 'say"so', "a_b", "aXb", "OR", "rare"]
FILTERS = {
    "status": [["new"], ["closed"], ["new", "investigating"]],
    "severity": [["low"], ["high", "critical"]],
    "host": ["WEB1", "db1"],
    "owner": ["-", "ann"],
    "q": [*WORDS, "beacon 100%", "web1", "absent"],
}


@pytest.fixture
def database(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(queue_index, "_STRIDE", 4)
    with open_database(Settings(data=tmp_path, database=database_url)) as database:
        yield database


def post(database, chance, numbers):
    records = [
        {
            "id": str(number),
            "rule": f"Rule {chance.randrange(12)}",
            "message": " ".join(chance.choices(WORDS, range(len(WORDS), 0, -1), k=2)),
            "severity": chance.choice(["low", "critical"]),
            "time": 1_800_000_000 + number,
        }
        | chance.choice([{}, {"host": "web1"}, {"host": "db1"}])
        for number in numbers
    ]
    store_alerts(database, list(read_alerts(json.dumps(records).encode())))


def some_filters(chance):
    return {name: chance.choice(values) for name, values in FILTERS.items() if chance.random() < 0.4}


def by_brute_force(alerts, status=None, severity=None, host=None, owner=None, q=""):
    found = {
        it.storm for it in alerts if all(word in f"{it.message} {it.host or ''}".lower() for word in q.lower().split())
    }
    return [
        it.id
        for it in alerts
        if it.id in found
        and it.status in (status or [it.status])
        and it.severity in (severity or [it.severity])
        and (not host or it.host == host.lower())
        and (not owner or (it.owner or "-") == owner)
    ]


def check(database, chance):
    with database.reading() as session:
        alerts = session.scalars(select(StoredAlert).order_by(StoredAlert.serial.desc())).all()
        assert 0 not in session.scalars(select(QueueFacet.size))
    for filters in ({}, *(some_filters(chance) for _ in range(25))):
        expected, listed, cursor = by_brute_force(alerts, **filters), [], None
        while cursor or not listed:
            page = queue.listing(database, queue.AlertQuery(**filters, limit=15, cursor=cursor))
            assert page.total == len(expected), filters
            listed, cursor = [*listed, page.alerts], page.next_cursor
        assert [alert.id for page in listed for alert in page] == expected, filters
        quick = queue.listing(database, queue.AlertQuery(**filters, limit=5, count_all=False))
        assert quick.total <= len(expected) if quick.total_is_partial else quick.total == len(expected)
    return alerts


def test_pages_and_totals_hold_through_triage_pruning_and_a_restore(database, tmp_path):
    chance = random.Random(18)
    post(database, chance, range(100))
    horizon, newest = time.time_ns(), check(database, chance)[0].id
    for change in ({"owner": "ann"}, {"status": "investigating"}, {"status": "closed"}):
        queue.triage_all(database, queue.AlertFilter(q=chance.choice(WORDS)), BulkTriage(newest=newest, **change))
    post(database, chance, range(100, 160))
    check(database, chance)
    assert prune_alerts(database, horizon)
    check(database, chance)

    back_up(database.settings, tmp_path / "backup.db")
    restore(copy := Settings(data=tmp_path / "copy", database=None), tmp_path / "backup.db")
    with open_database(copy) as restored:
        check(restored, chance)


def test_an_alert_is_found_by_the_host_that_it_is_matched_to(database):
    store_alerts(database, list(read_alerts(b'{"rule": "A beacon"}')))
    search.index_all(database)
    for host in ("web1", "db1"):
        with database.writing("alerts") as session:
            search.note_host(session, session.scalars(select(StoredAlert)).one(), host)
            session.execute(update(StoredAlert).values(host=host))
    assert [queue.listing(database, queue.AlertQuery(q=host)).total for host in ("web1", "DB1")] == [0, 1]
    assert queue.filters(database).hosts == ["db1"]
