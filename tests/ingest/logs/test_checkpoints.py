"""A rebuild that goes on from a checkpoint gives what one replay of everything does, and reads only what it must."""

import os
import pickle
import random
from itertools import pairwise

import pytest
import zstandard

from backtrail_graph.hosts import load_hosts
from backtrail_graph.integrity.metadata_store import Chunk
from backtrail_graph.model.index_keys import Key
from backtrail_graph.model.runs import LIVE
from backtrail_graph.store import Scan
from backtrail_graph.stores.neo4j.store import Neo4jStore
from backtrail_graph.summary.tallies import Order, Scope, Topic
from backtrail_graph.tracking.coverage import holes
from backtrail_ingest import loading
from backtrail_ingest.logs.audit import ordering
from backtrail_ingest.logs.datasets import datasets, delete_dataset
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.incremental import resume
from backtrail_ingest.logs.incremental.layers import Layers
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import sources_of
from backtrail_ingest.stream import batching
from bench.logs.workload import RULES, Workload
from bench.logs.writer import AuditWriter, Task
from tests.ingest.logs.artifacts.logs import START, accepted, conn_log, dns_log, request, syslog
from tests.ingest.logs.conftest import Graph
from tests.support.scene import Scene


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch):
    """A short log then leaves as much in the store before a checkpoint as a long one does."""
    monkeypatch.setattr(ordering, "WINDOW", 4)
    monkeypatch.setattr(batching, "_BATCH_BYTES", 3000)
    monkeypatch.setattr(loading, "EVENTS_PER_TRANSACTION", 60)
    monkeypatch.setattr(resume, "SHORT_REPLAY", 5)


def history(rules, seed=0):
    """Returns a host's audit events, in which a download is written to, renamed and run much later, and other logs."""
    events, rng = [], random.Random(seed)
    log = AuditWriter(lambda event: events.append("".join(f"node=web1 {it}\n" for it in event.splitlines())), rules)
    workload, shell = Workload(log), log.spawn(Task(100), 200, "/usr/sbin/sshd")
    curl = log.spawn(shell, 201, "/usr/bin/curl", "-o", "/tmp/x", "http://cdn.example/x")
    log.connect(curl, 3, "192.0.2.7", 80)
    log.open(curl, "/tmp/x", 4, 0x241)
    reboot, steps = rng.randrange(60), 60 if rules == RULES["exec only"] else 20
    for step in range(steps):
        workload.step()
        log.time += 20_000
        if step == reboot:
            log.time, log.serial = log.time + 600_000, 900
        elif step % 5 == 1:
            log.write(curl, 4)
            log.read(Task(90), 0, began=log.time - 90_000)
        elif step == 12:
            log.rename(shell, "/tmp/x", "/tmp/y")
            log.exit(log.spawn(shell, 202, "/tmp/x"))
    seconds = log.time // 1000 - START
    others = [
        syslog(accepted(0, 200, "ann", "203.0.113.5"), accepted(seconds, 300, "bob", "203.0.113.6")),
        request(0, "198.51.100.9", "GET /") + request(seconds, "198.51.100.9", "GET /a"),
        conn_log((0, "10.0.0.5", 40001, "192.0.2.7", 80, "tcp", 1, 100, 2000, "SF")),
        dns_log((-1, "10.0.0.5", 5353, "10.0.0.1", 53, "udp", 7, "other.example", "192.0.2.7")),
    ]
    return events, others


def answers(graph):
    """All that a reader can tell of a store, except the names of files."""
    store, (ids, _) = graph.store, graph.everything()
    nodes = {node.id: node for node in store.nodes(ids).values()}
    for node in nodes.values():
        node.names.sort(key=lambda name: name.path)
    hosts = {
        host.name: ([*holes(host)], sorted((it.writer.source, it.first, it.last, it.blind) for it in host.runs))
        for host in load_hosts(store).values()
    }
    return {
        "nodes": nodes,
        "edges": graph.edges(ids),
        "hosts": hosts,
        "programs": store.summary.totals(Topic.PROGRAM, Scope(), Order.COMMONEST, 100),
        "found": [store.scan(Scan(text="/tmp/y"), 100), store.lookup(Key.DNS, ["other.example"], 100)],
    }


def written(graph, contents):
    return [graph.write(content, f"log{number}") for number, content in enumerate(contents)]


def split(events, count, rng):
    cuts = [0, *sorted(rng.sample(range(1, len(events)), count - 1)), len(events)]
    return [events[start:end] for start, end in pairwise(cuts)]


SEEDS = range(int(os.environ.get("CHECKPOINT_SEEDS", "3")))


@pytest.mark.parametrize("seed", SEEDS)
def test_imports_and_deletions_in_any_order(any_store, new_graph, tmp_path, monkeypatch, seed):
    if seed and isinstance(any_store, Neo4jStore) and len(SEEDS) <= 3:
        pytest.skip("one seed is enough for the slower store")
    rng = random.Random(seed)
    events, others = history([*RULES.values()][seed % 3], seed)
    piecemeal, at_once = Graph(any_store, tmp_path), new_graph()
    paths = written(piecemeal, [*split(events, 5, rng), *others])
    order = paths[:5]
    order.insert(rng.randrange(3, 5), order.pop(rng.randrange(1, 4)))  # one file comes late
    for path in paths[5:]:
        order.insert(rng.randrange(len(order) + 1), path)
    for path in order:
        piecemeal.load(path, dataset=path.name)
    assert any(layer.has_state for layer in Layers(any_store))
    unwanted = rng.choice(paths[3:])
    delete_dataset(any_store, unwanted.name)
    monkeypatch.setattr(resume, "SHORT_REPLAY", 10**9)
    at_once.load(*(path for path in paths if path != unwanted))
    assert answers(piecemeal) == answers(at_once)


@pytest.fixture
def days(graph):
    """Four files of a log, of which three have been imported one by one."""
    events, others = history(RULES["exec only"], seed=1)
    size = len(events) // 4 + 1
    paths = written(graph, [*(events[start : start + size] for start in range(0, len(events), size)), *others])
    for path in paths[:3]:
        graph.load(path, dataset=path.name)
    return paths


def test_later_evidence_and_services_replay_no_earlier_file(graph, new_graph, days):
    assert [graph.load(path, dataset=path.name).earlier_files for path in days[3:5]] == [0, 0]
    (whole := new_graph()).load(*days[:5])
    assert answers(graph) == answers(whole)
    assert sum(dataset.flows for dataset in datasets(graph.store)) == datasets(whole.store)[0].flows


def test_earlier_evidence_replays_only_the_files_after_it(graph, days):
    delete_dataset(graph.store, days[2].name)
    graph.load(days[3], dataset="last")
    assert graph.load(days[2], dataset="missing").earlier_files == 1


def test_deleting_everything_leaves_no_layer(graph, days):
    for path in days[:3]:
        delete_dataset(graph.store, path.name)
    assert (graph.everything(), graph.store.runs(), [*Layers(graph.store)]) == ((set(), set()), [], [])
    assert graph.store._rows("SELECT text FROM chunks") == []


@pytest.mark.parametrize("ticks", [0, 3, 8])
def test_a_replay_that_was_cut_off_is_taken_back(graph, new_graph, days, ticks):
    def stop(progress, left=iter(range(ticks))):  # noqa: B008
        if progress.phase == "building" and next(left, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ImportJob(sources_of(days[3:4]), Options(), Progress(stop)).into_store(graph.store, "cut")
    delete_dataset(graph.store, "cut")
    (whole := new_graph()).load(*days[:3])
    assert answers(graph) == answers(whole)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("hostile", [False, True])
def test_a_state_that_is_not_a_replays_is_not_run(graph, new_graph, days, tmp_path, hostile):
    content = zstandard.compress(pickle.dumps(Touch(tmp_path / "made"))) if hostile else b"damaged"
    for layer in Layers(graph.store):
        graph.store.metadata.remove_chunks(f"state after {layer.name}")
        graph.store.metadata.put_chunks(f"state after {layer.name}", [Chunk(1, content)])
    assert graph.load(days[3]).earlier_files == 3
    (whole := new_graph()).load(*days[:4])
    assert answers(graph) == answers(whole)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("beneath", ["recording", LIVE])
def test_what_logs_said_of_a_collectors_nodes_goes_with_them(any_store, tmp_path, log, lines, beneath):
    graph, scene = Graph(any_store, tmp_path), Scene("web1")
    sshd = scene.process("/usr/sbin/sshd", pid=200)
    socket, file = scene.accept(sshd, ("10.0.0.5", 22), ("203.0.113.5", 40000)), scene.create(sshd, "/tmp/x")
    scene.wait(1)
    scene.into(any_store, beneath)
    before = any_store.nodes(ids := [scene.id(it) for it in (socket, file, sshd)])
    log.open(task := Task(200, exe="/usr/sbin/sshd"), "/tmp/x", 3, 0x241)
    log.rename(task, "/tmp/x", "/tmp/y")
    graph.load(lines, dataset="audit", host="web1")
    graph.load(conn_log((0, "203.0.113.5", 40000, "10.0.0.5", 22, "tcp", 1, 100, 2000, "SF")), dataset="zeek")
    graph.load(syslog(accepted(0, 200, "ann", "203.0.113.5")), dataset="auth")
    facts = any_store.nodes(ids)[ids[0]].facts
    assert (facts.account, facts.bytes_sent, facts.basis.count("has this connection")) == (b"ann", 2000, 1)
    assert [node.id for node in graph.find("file:/tmp/y")] == [ids[1]]
    scene.describe(sshd, exit_code=3)  # the collector goes on meanwhile
    scene.into(any_store, beneath)
    before[ids[2]].facts.exit_code = 3
    for name in ("zeek", "auth", "audit"):
        delete_dataset(any_store, name)
    after = any_store.nodes(ids)
    assert [(after[it].facts, after[it].names) for it in ids] == [(before[it].facts, before[it].names) for it in ids]
    assert any_store.scan(Scan(text="/tmp/y"), 9) == []
