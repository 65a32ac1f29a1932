"""The counters of common values say what reading every node would."""

import random
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from backtrail_graph.model.index_keys import NODE_KEYS, Key, counted_keys_of, keys_of
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, TIME_MAX
from backtrail_graph.retention import expire
from backtrail_graph.stores import migrations, open_store, prevalence
from backtrail_graph.stores.prevalence import COUNTED
from backtrail_ingest.builder import build
from tests.support.scene import EPOCH, Scene

VALUES = {
    Key.EXE: [b"/bin/a", b"/bin/b"],
    Key.CONTAINER: ["c" * 12],
    Key.IP: ["192.0.2.1", "192.0.2.2"],
    Key.DNS: ["example.org"],
}


def activity(host, seed):
    """Returns a dozen updates in which nodes appear, are used again and are described anew."""
    scene, chance = Scene(host), random.Random(seed)
    processes, sockets = [scene.process("/bin/a")], []
    for _ in range(12):
        scene.wait(600)
        processes.append(scene.process(chance.choice(VALUES[Key.EXE]), container=chance.choice([None, "c" * 64])))
        sockets.append(scene.connect(processes[-1], ("10.0.0.1", 1), (chance.choice(VALUES[Key.IP]), 80)))
        scene.write(chance.choice(processes[-3:]), chance.choice(sockets[-3:]))
        scene.describe(chance.choice(sockets[-3:]), dns="Example.org.")
        scene.describe(chance.choice(processes[-3:]), exe=chance.choice(VALUES[Key.EXE]))
        scene.cut()
    return list(map(build, scene.batches))


@pytest.fixture
def both_ways(monkeypatch):
    def ask(store, few):
        monkeypatch.setattr(prevalence, "_FEW", few)
        return {value: sorted(store.prevalence(key, [value])) for key in COUNTED for value in VALUES[key]}

    return lambda store: (ask(store, 0), ask(store, TIME_MAX))


def counts(answers):
    return {value: [row[:2] for row in rows] for value, rows in answers.items()}


def test_the_counted_keys_are_those_of_the_indexes():
    for node in (node for update in activity("web", 1) for node in update.nodes):
        indexed = dict(zip(NODE_KEYS, keys_of(node), strict=True))
        assert counted_keys_of(node) == tuple(indexed[key] for key in COUNTED)


def test_counters_follow_repeats_deletions_and_retention(any_store, both_ways):
    web, db = activity("web", 1), activity("db", 2)
    for update in web[4:] + db:
        any_store.apply([update], LIVE)
    any_store.apply(web[:8], "import")
    counted, read = both_ways(any_store)
    assert counts(counted) == counts(read)
    assert all(len(rows) == 2 for rows in read.values())
    assert all(counted[value] == read[value] for key in COUNTED[1:] for value in VALUES[key])

    any_store.delete_dataset("import")
    counted, fewer = both_ways(any_store)
    assert counts(counted) == counts(fewer) != counts(read)
    assert all(counted[value] == fewer[value] for value in VALUES[Key.IP])

    expire(any_store.pruner(), any_store.runs(), EPOCH + 5_000 * SECOND)
    counted, fewest = both_ways(any_store)
    assert counts(counted) == counts(fewest) != counts(fewer)


def test_a_graph_from_before_the_counters_is_counted(any_store, both_ways, tmp_path, request):
    any_store.apply(activity("web", 1) + activity("db", 2))
    migration = next(it for it in migrations.MIGRATIONS if "TABLE counters" in "".join(it.sqlite))
    if "neo4j" in request.node.name:
        with request.getfixturevalue("neo4j_server").driver() as driver, driver.session() as session:
            for statement in ("MATCH (c:Counter) DELETE c", *migration.neo4j):
                session.run(statement).consume()
    else:
        with closing(sqlite3.connect(tmp_path / "data/graph.db")) as db:
            db.executescript(";".join(("DROP TABLE counters", *migration.sqlite)))
    counted, read = both_ways(any_store)
    assert counted == read


def test_a_common_value_takes_sqlite_no_more_steps_when_it_has_ten_times_the_nodes(store, tmp_path):
    scene, steps = Scene(), []
    for more, in_all in ((1_200, 1_200), (10_800, 12_000)):
        for _ in range(more):
            scene.process("/bin/sh")
        scene.into(store)
        counted = count()
        with open_store(tmp_path / "data") as fresh:
            with fresh._connection() as db:  # its only one, which it uses again
                db.set_progress_handler(lambda counted=counted: next(counted) < 0, 1)
            assert [row.nodes for row in fresh.prevalence(Key.EXE, [b"/bin/sh"])] == [in_all]
        steps.append(next(counted))
    assert steps[0] == steps[1] > 1_000
