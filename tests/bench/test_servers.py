"""Real servers under load: each intruder's file is traced to that client, whose impact holds no other's."""

import pytest

from backtrail_graph.stores import open_store
from bench.servers import scoring
from bench.servers.guest.__main__ import STORIES
from bench.servers.recorder import COMMITTED, record
from bench.servers.scoring import RIGHT


def wrong_answers(store, folder, chosen=slice(None)):
    scoring.load_hosts(store, folder)
    tries = [(name, attempt) for name, own in scoring.tries_in(folder).items() for attempt in own[chosen]]
    assert tries
    return [(name, attempt, it) for name, attempt in tries if (it := scoring.outcome(store, attempt)) != RIGHT]


@pytest.mark.slow
def test_the_recorded_servers_are_all_answered_rightly(store):
    assert set(scoring.tries_in(COMMITTED)) == set(STORIES)
    assert wrong_answers(store, COMMITTED) == []


def test_neo4j_answers_rightly_too(neo4j_url, tmp_path):
    with open_store(tmp_path, neo4j_url) as store:
        assert wrong_answers(store, COMMITTED, slice(-1, None)) == []


@pytest.mark.slow
def test_a_path_over_a_shared_connection_reads_in_order_of_time(backtrail):
    attempt = scoring.tries_in(COMMITTED)["gunicorn"][-1]
    backtrail("import", "--no-detect", COMMITTED / "recording.btr")
    lines = backtrail("path", f"ip:{attempt.address}", f"file:{attempt.file}").stdout.splitlines()
    times = [line[:23] for line in lines if "→" in line]
    assert len(times) > 5
    assert times == sorted(times)


@pytest.mark.guest
@pytest.mark.parametrize("kernel", ["6.1", pytest.param("newest", marks=pytest.mark.long)])
def test_the_kernel_names_the_client_of_redis_and_the_one_behind_a_proxy(store, tmp_path, kernel):
    record(tmp_path / "played", ["gunicorn-two-hosts", "redis"], seed=1, tries=1, kernel=kernel)
    assert wrong_answers(store, tmp_path / "played") == []
