import threading
import time

import pytest

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, TIME_MAX
from backtrail_graph.retention import expire, horizon_for_size
from backtrail_graph.store import Scan
from backtrail_graph.stores import open_store
from backtrail_ingest.builder import build
from bench.workload import BusyHost
from tests.support.fleet import content
from tests.support.scene import EPOCH, Scene, ask, reached

DAY = 86_400


def cut_at(store, horizon):
    return expire(store.pruner(), store.runs(), horizon)


def test_a_long_lived_process_keeps_its_ancestry_and_the_rest_goes(any_store):
    scene = Scene()
    init = scene.process("/sbin/init")
    login = scene.spawn(init, "/bin/bash")
    daemon = scene.spawn(login, "/usr/bin/daemon")
    program, shared = scene.file("/usr/bin/daemon"), scene.file("/dev/shm/ring")
    scene.flow("load", program, daemon)
    scene.flow("map", shared, daemon, lasts=True)
    scene.read(daemon, scene.file("/etc/old.conf"))
    job = scene.spawn(scene.spawn(login, "/bin/make"), "/bin/cc")
    scene.flow("map", shared, job, lasts=True)  # its end was never reported
    scene.create(job, "/tmp/old.o")
    scene.wait(10 * DAY)
    log = scene.create(daemon, "/var/log/new")
    scene.into(any_store, LIVE)
    before = reached(any_store, "backward", "file:/var/log/new")

    removed = cut_at(any_store, EPOCH + 5 * DAY * SECOND)

    assert (removed.flows, removed.processes, removed.objects) == (3, 4, 2)
    after = ask(any_store, "backward", "file:/var/log/new", exact=True)
    assert {node.id for node in after.nodes} >= {scene.id(it) for it in (init, login, daemon, program, shared, log)}
    assert len(after.nodes) == len(before) - 1
    assert [it.last for it in after.omitted if it.reason == "retention"] == [EPOCH + 5 * DAY * SECOND - 1]
    assert not any_store.scan(Scan(text="old"), 10)

    cut_at(any_store, EPOCH + 6 * DAY * SECOND)
    assert len(any_store.gaps([after.nodes[0].host], -TIME_MAX, TIME_MAX)) == 1


def test_an_import_is_exempt_even_where_it_overlaps_live_data(any_store):
    scene = Scene()
    scene.create(scene.spawn(scene.process("/sbin/init"), "/bin/sh"), "/tmp/a")
    scene.into(any_store, "case 12")
    scene.into(any_store, LIVE)
    before = reached(any_store, "backward", "file:/tmp/a")
    cut_at(any_store, EPOCH + DAY * SECOND)
    assert reached(any_store, "backward", "file:/tmp/a") == before


def test_size_takes_the_oldest_flows(any_store):
    scene = Scene()
    writer = scene.process("/bin/logger")
    for number in range(10):
        scene.create(writer, f"/tmp/{number}")
        scene.wait(60)
    scene.into(any_store, LIVE)
    assert horizon_for_size(any_store.pruner(), 20) == 0
    cut_at(any_store, horizon_for_size(any_store.pruner(), 7))
    assert sorted(filter(None, (it.path for it in ask(any_store, "forward", "exe:/bin/logger", exact=True).nodes))) == [
        b"/tmp/7",
        b"/tmp/8",
        b"/tmp/9",
    ]


def test_ingest_beside_retention_loses_nothing(any_store):
    """The new batches bring back old files at the moment when retention finds them unused."""
    updates = [build(batch) for batch in BusyHost("web").batches(16_000)]
    old, new = updates[:4], updates[4:]
    any_store.apply(old)
    pruning = threading.Thread(target=cut_at, args=(any_store, new[0].first + 1))
    pruning.start()
    for update in new:
        any_store.apply([update])
    pruning.join()

    _, edges = content(any_store, {node.id for update in updates for node in update.nodes})
    assert {edge for update in new for edge in update.edges} <= set(edges)
    assert {edge.op for edge in edges if edge.last <= new[0].first} <= {"fork", "exec", "load"}


def test_the_command_counts_from_now_and_spares_the_last_hour(backtrail):
    scene = Scene(start=time.time_ns() - 3 * DAY * SECOND)
    shell = scene.process("/bin/sh")
    for wait in (0, 2 * DAY, DAY - 60):
        scene.wait(wait)
        scene.create(shell, f"/tmp/{wait}")
    with open_store(backtrail.data) as store:
        scene.into(store, LIVE)
    assert "removed 2 flows, 0 processes and 1 other" in backtrail("retention", "--keep", "2d").stderr
    said = backtrail("retention", "--max-edges", "1").stderr
    assert "the last hour alone" in said
    assert "removed 2 flows" in said


@pytest.mark.parametrize("arguments", [[], ["--keep", "0d"], ["--keep", "30m"]])
def test_the_command_guesses_no_age(backtrail, arguments):
    backtrail("retention", *arguments, status=2)
