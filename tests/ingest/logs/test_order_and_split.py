"""The graph follows from the evidence, and not from its order, its split or its route."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from backtrail_graph.stores import open_store
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.logs import parsed_file, spool
from backtrail_ingest.logs.datasets import datasets, delete_dataset
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.progress import Progress
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import sources_of
from bench.logs.workload import Workload
from bench.logs.writer import AuditWriter, Task
from tests.ingest.logs.conftest import Graph
from tests.ingest.logs.packing import CONTAINERS, ENVELOPES, packed, tar, with_node

HOUR = 3_600_000


def two_boots(log, steps):
    """Writes ordinary work with a call that blocks for minutes, a reboot, and a clock that is set back."""
    workload = Workload(log)
    for step in range(steps):
        workload.step()
        log.time += 20_000
        if step == steps // 4:
            log.read(Task(90), 0, began=log.time - 90_000)
        elif step == steps // 2:
            log.time, log.serial = log.time + 600_000, 900
        elif step == 3 * steps // 4:
            log.time -= 70_000


def whole_graph(graph):
    ids, edges = graph.everything()
    nodes = graph.store.nodes(ids).values()
    return {node.id: (node.facts, node.first_seen, node.last_seen) for node in nodes}, edges


@pytest.mark.parametrize("seed", range(4))
def test_split_shuffled_repeated_and_wrapped(any_store, new_graph, tmp_path, log, lines, monkeypatch, seed):
    monkeypatch.setattr(spool, "EVENTS_IN_MEMORY", 100)
    monkeypatch.setattr(spool, "_BLOCK", 32)
    monkeypatch.setattr(parsed_file, "_SORTED_TOGETHER", 50)
    two_boots(log, 16)
    rng, records = random.Random(seed), "".join(lines).splitlines()
    tidy, untidy = new_graph(), Graph(any_store, tmp_path)
    tidy.load(with_node(records))
    cuts = [0, *sorted(rng.sample(range(1, len(records)), 3)), len(records)]
    pieces = [records[max(start - rng.choice([0, 40]), 0) : end] for start, end in pairwise(cuts)]
    pieces.append(rng.choice(pieces))
    arrangements = [list, lambda piece: piece[::-1], lambda piece: rng.sample(piece, len(piece))]
    files = [packed(rng.choice(arrangements)(it), rng.choice([*ENVELOPES]), rng.choice([*CONTAINERS])) for it in pieces]
    rng.shuffle(files)
    for name, some in enumerate([files[:1], files[1:3], files[3:4], files[4:]]):
        untidy.load(*some, dataset=str(name))
    assert whole_graph(untidy) == whole_graph(tidy)
    assert len({run.writer.boot for run in untidy.store.runs()}) == 2


@pytest.fixture
def halves(log, lines):
    """A shell that starts in the first half reads a secret there, and sends it in the second."""
    shell = log.spawn(Task(100), 200, "/usr/bin/dash")
    log.open(shell, "/etc/shadow", 3)
    cut = len(lines)
    log.time += 1000
    log.open(shell, "/tmp/loot", 4, 0x241)
    return lines[:cut], lines[cut:]


def test_an_id_from_before_earlier_evidence_arrived_still_resolves(graph, halves):
    graph.load(halves[1], dataset="later")
    (before,) = graph.find("pid:200")
    graph.load(halves[0], dataset="earlier")
    assert not graph.store.nodes([before.id])
    assert Reader(graph.store).node(before.id).facts.argv == [b"dash"]
    assert "/etc/shadow" in graph.causes(f"id:{before.id}")


def test_deleting_a_dataset_leaves_what_the_others_alone_give(any_store, new_graph, tmp_path, halves):
    both, alone = Graph(any_store, tmp_path), new_graph()
    alone.load(halves[1])
    for name, half in zip(["earlier", "later"], halves, strict=True):
        both.load(half, dataset=name)
    delete_dataset(any_store, "earlier")
    assert whole_graph(both) == whole_graph(alone)
    delete_dataset(any_store, "later")
    assert (both.everything(), any_store.runs(), datasets(any_store)) == ((set(), set()), [], [])


def test_a_missing_day_is_reported(graph, log, lines):
    shell = log.spawn(Task(100), 200, "/usr/bin/dash")
    cut = len(lines)
    log.time, log.serial = log.time + 48 * HOUR, log.serial + 5000
    log.spawn(shell, 201, "/usr/bin/id")
    graph.load(lines[:cut], host="web1", dataset="monday")
    (warning,) = graph.load(lines[cut:], host="web1", dataset="wednesday").warnings
    assert "no audit log covers 2026-01-21T10:34:00Z to 2026-01-23T10:34:00Z" in warning
    assert "missing_logs" in {omitted.reason for omitted in graph.trace("backward", "pid:201").omitted}


def machine(program, serial=1000, later=0):
    lines = []
    log = AuditWriter(lines.append)
    log.serial, log.time = serial, log.time + later
    log.open(log.spawn(Task(100), 200, program), "/tmp/x", 3, 0x241)
    return "".join(lines)


@pytest.mark.parametrize("other", [{}, {"serial": 5000}, {"later": 5000}, {"serial": 10, "later": HOUR}], ids=str)
@pytest.mark.parametrize("together", [True, False])
def test_unrelated_logs_that_name_no_host_stay_apart(graph, other, together):
    logs = [machine("/usr/bin/curl"), machine("/usr/bin/vim", **other)]
    for some in [logs] if together else [logs[:1], logs[1:]]:
        graph.load(*some)
    assert {run.writer.name for run in graph.store.runs()} == {b"unknown", b"unknown-2"}


def test_a_nameless_log_takes_the_name_of_the_one_that_it_continues(graph, halves):
    graph.load(halves[0], dataset="nameless")
    (before,) = graph.find("exe:/usr/bin/dash")
    assert graph.load(with_node("".join(halves[1]).splitlines())).hosts == ["web1"]
    assert {run.writer.name for run in graph.store.runs()} == {b"web1"}
    assert "/tmp/loot" in graph.effects(f"id:{before.id}")


def test_a_default_host_fills_only_missing_names(graph):
    named = with_node(machine("/usr/bin/vim").splitlines(), "db1")
    assert graph.load(named, machine("/usr/bin/curl"), default_host="web1").hosts == ["db1", "web1"]


def test_importing_again_with_a_name_moves_the_log(graph):
    path = graph.write(machine("/usr/bin/curl"))
    graph.load(path)
    graph.load(path, host="web1")
    assert [dataset.hosts for dataset in datasets(graph.store)] == [["web1"]]
    assert len(graph.find("exe:/usr/bin/curl")) == 1


def login(host, time="Jan 21 10:34:00", pid=200):
    return f"{time} {host} sshd[{pid}]: Accepted password for ann from 203.0.113.5 port 4000 ssh2\n"


def test_each_folder_of_a_bundle_is_named_by_its_own_logs(graph):
    files = {f"{host}/audit/audit.log": machine(f"/usr/bin/{host}") for host in ("web1", "db1")}
    graph.load(tar(files | {f"{host}/auth.log": login(host) for host in ("web1", "db1")}))
    hosts = {run.writer.host: run.writer.name for run in graph.store.runs()}
    assert [hosts[graph.find(f"exe:/usr/bin/{host}")[0].host] for host in ("web1", "db1")] == [b"web1", b"db1"]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_zone_and_a_year_are_settled_from_other_evidence(graph, log, lines, order):
    log.time -= 3 * 365 * 24 * HOUR + 24 * HOUR
    log.spawn(Task(100), 200, "/usr/sbin/sshd")
    logs = [with_node("".join(lines).splitlines(), "web1.example.com"), login("web1", "Jan 21 16:04:00")]
    reports = [graph.load(logs[index], dataset=str(index)) for index in order]
    assert (reports[1].warnings, reports[1].hosts) == ([], ["web1.example.com"])
    assert graph.find("ip:203.0.113.5")[0].first_seen // 10**9 == log.time // 1000


def test_an_access_log_gives_its_hosts_zone(graph):
    request = '198.51.100.9 - - [21/Jan/2026:19:00:00 +0900] "GET / HTTP/1.1" 200 5\n'
    assert not graph.load(request, login("web1", "Jan 21 19:34:00")).warnings
    assert graph.find("ip:203.0.113.5")[0].first_seen // 10**9 == 1_768_991_640


def test_a_host_with_no_dated_log_takes_the_year_of_its_bundle(graph):
    old = with_node(machine("/usr/bin/curl", later=-1096 * 24 * HOUR).splitlines(), "db1")
    graph.load(tar({"db1/audit.log": old, "web1/auth.log": login("web1")}), timezone="UTC")
    assert graph.find("ip:203.0.113.5")[0].first_seen // 10**9 == graph.find("exe:curl")[0].first_seen // 10**9


def test_what_was_assumed_of_a_time_is_said_until_it_is_given(graph):
    path = graph.write(login("web1", "Jan 21 2026 19:34:00"))
    (warning,) = graph.load(path).warnings
    assert "have no zone" in warning
    assert warning in [omitted.message for omitted in graph.trace("forward", "ip:203.0.113.5").omitted]
    assert not graph.load(path, timezone="Asia/Tokyo").warnings
    assert [node.first_seen // 10**9 for node in graph.find("ip:203.0.113.5")] == [1_768_991_640]


def test_a_rebuild_that_was_cut_off_is_repaired_by_the_next(graph, halves, tmp_path):
    graph.load(halves[0], dataset="earlier")
    path = graph.write(halves[1])

    def stop(progress):
        if progress.phase == "building":
            raise KeyboardInterrupt

    with open_store(tmp_path / "data") as store, pytest.raises(KeyboardInterrupt):
        ImportJob(sources_of([path]), Options(), Progress(stop)).into_store(store, "later")
    assert [dataset.complete for dataset in datasets(graph.store)] == [False, False]
    graph.load(path, dataset="later")
    assert [dataset.complete for dataset in datasets(graph.store)] == [True, True]
    assert "/etc/shadow" in graph.causes("file:/tmp/loot")


def test_imports_at_the_same_time_take_turns(graph, halves):
    paths = [graph.write(half) for half in halves]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda path: graph.load(path, dataset=path.name), paths))
    assert len(graph.find("exe:/usr/bin/dash")) == 1
    assert "/etc/shadow" in graph.causes("file:/tmp/loot")


def test_a_short_name_and_a_full_one_in_a_bundle_are_one_host(graph):
    logs = {"secure": login("web1"), "journal.txt": login("web1.example.com"), "audit.log": machine("/usr/bin/curl")}
    assert graph.load(tar(logs)).hosts == ["web1.example.com"]


def test_a_nameless_log_of_a_renamed_machine_gets_the_name_of_its_time(graph):
    names = [("localhost", "09:00:00"), ("web1", "09:30:00"), ("web1", "11:00:00")]
    auth = "".join(login(host, f"2026-01-21T{time}Z") for host, time in names)
    graph.load(tar({"auth.log": auth, "audit/audit.log": machine("/usr/bin/curl")}))
    assert [run.writer.name for run in graph.store.runs() if run.writer.source == "audit"] == [b"web1"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_a_nameless_log_takes_the_name_of_the_syslog_that_has_its_processes(graph, log, lines, order):
    for pid in (200, 210, 220):
        log.spawn(Task(100), pid, "/usr/sbin/sshd")
    own = "".join(login("web1", "Jan 21 2026 19:34:00", pid) for pid in (200, 210, 220))
    other = "".join(login("db1", "Jan 21 2026 19:40:00", pid) for pid in (200, 210, 220))
    for index in order:
        graph.load([lines, own, other][index], dataset=str(index))
    assert [run.writer.name for run in graph.store.runs() if run.writer.source == "audit"] == [b"web1"]
    assert {run.writer.name for run in graph.store.runs()} == {b"web1", b"db1"}
