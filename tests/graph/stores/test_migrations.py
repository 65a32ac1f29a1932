import multiprocessing
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from backtrail_graph.errors import BadInputError, RefusedError, UnreachableError
from backtrail_graph.stores import migrations, open_store
from backtrail_graph.stores.migrations import MIGRATIONS, Migration
from backtrail_ingest.builder import build
from tests.support.scene import Scene
from tools.services.neo4j import Neo4j

NEXT = MIGRATIONS[-1].version + 1
ADD_ENTRY = Migration(
    NEXT,
    sqlite=("INSERT INTO entries VALUES ('test', 'first', '')", "INSERT INTO entries VALUES ('test', 'second', '')"),
    neo4j=tuple(f"MERGE (:Entry {{shelf: 'test', key: '{key}', value: ''}})" for key in ("first", "second")),
)


@pytest.fixture(params=["sqlite", pytest.param("neo4j", marks=pytest.mark.services)])
def url(request, tmp_path):
    """The Neo4j URL, or None for SQLite, of a graph at today's version."""
    server = request.getfixturevalue("neo4j_server") if request.param == "neo4j" else None
    url = server and request.getfixturevalue("neo4j_url")
    open_store(tmp_path, url).close()
    yield url
    if server:
        with server.driver() as driver:
            driver.execute_query("MATCH (s:Schema {version: $version}) DELETE s", version=NEXT)


def die_halfway(data, url):
    def first_step_only(statements):
        yield statements[0]
        os.kill(os.getpid(), signal.SIGKILL)

    MIGRATIONS.append(Migration(NEXT, first_step_only(ADD_ENTRY.sqlite), first_step_only(ADD_ENTRY.neo4j)))
    open_store(data, url)


def test_versions_count_up_from_one():
    assert [migration.version for migration in MIGRATIONS] == list(range(1, NEXT))


def test_a_migration_that_was_killed_is_finished_by_the_next_start(tmp_path, url, monkeypatch):
    process = multiprocessing.get_context("fork").Process(target=die_halfway, args=(tmp_path, url))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    monkeypatch.setattr(migrations, "MIGRATIONS", [*MIGRATIONS, ADD_ENTRY])
    with open_store(tmp_path, url) as store:
        assert set(store.metadata.namespace("test")) == {"first", "second"}


def test_several_starts_may_migrate_at_once_and_an_older_version_is_then_refused(tmp_path, url, monkeypatch):
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(migrations, "MIGRATIONS", [*MIGRATIONS, ADD_ENTRY])
        for store in pool.map(lambda _: open_store(tmp_path, url), range(4)):
            with store:
                assert store.metadata.namespace_sizes() == {"test": 2}
    with pytest.raises(BadInputError, match=f"written by a newer Backtrail \\(schema {NEXT};"):
        open_store(tmp_path, url)


@pytest.mark.services
@pytest.mark.long
def test_many_workers_may_be_the_first_to_open_neo4j(tmp_path):
    with Neo4j(tmp_path) as server, ThreadPoolExecutor(8) as pool:
        for store in pool.map(lambda _: open_store(tmp_path, server.url), range(8)):
            with store:
                assert store.runs() == []


def test_a_statement_that_the_store_rejects_is_a_refusal(tmp_path, url, monkeypatch):
    monkeypatch.setattr(migrations, "MIGRATIONS", [*MIGRATIONS, Migration(NEXT, ("NONSENSE",), ("NONSENSE",))])
    with pytest.raises(RefusedError, match="refused the request"):
        open_store(tmp_path, url)


def test_a_file_that_is_no_graph_is_unreachable(tmp_path):
    (tmp_path / "graph.db").write_text("not a database" * 100)
    with pytest.raises(UnreachableError, match="cannot use the graph"):
        open_store(tmp_path)


def test_a_repeated_measurement_is_stored_once_before_and_after_the_migration(tmp_path, monkeypatch):
    scene = Scene()
    scene.file("/bin/sh", sha256="ab" * 32)
    update = build(scene.cut())
    update.measurements *= 2

    def stored_rows(dataset):
        with open_store(tmp_path) as store, closing(sqlite3.connect(tmp_path / "graph.db")) as db:
            store.apply([update], dataset)
            return db.execute("SELECT count(*) FROM measurements").fetchone()[0]

    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", MIGRATIONS[:1])
        with open_store(tmp_path), closing(sqlite3.connect(tmp_path / "graph.db")) as db, db:
            db.executemany("INSERT INTO measurements VALUES ('old', 'host', 1, 'node', 'ab', ?)", [(7,), (7,)])
    assert stored_rows("new") == 2
