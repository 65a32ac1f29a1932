import random

import pytest

from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.logs.audit.ordering import WINDOW
from backtrail_query.serializers import node_view
from bench.logs.workload import Workload
from bench.logs.writer import Task


@pytest.mark.parametrize("seed", range(3))
def test_late_and_interleaved_records_change_nothing(new_graph, log, lines, seed):
    workload, rng = Workload(log), random.Random(seed)
    while len(lines) < 3 * WINDOW:
        workload.step()
    records = "".join(lines).splitlines(keepends=True)
    shuffled = [record for _, record in sorted((i + rng.uniform(0, 60), r) for i, r in enumerate(records))]
    tidy, untidy = new_graph(), new_graph()
    tidy.load(records)
    assert not untidy.load(shuffled).skipped
    assert untidy.everything() == tidy.everything()


def test_missing_serials_are_counted_and_traces_say_so(graph, log, lines):
    for pid in range(200, 206):
        log.spawn(Task(100), pid, "/usr/bin/id")
    assert graph.load(lines[:3] + lines[7:]).lost == 4
    assert {omitted.reason: omitted.count for omitted in graph.trace("forward", "pid:100").omitted}["lost_events"] == 4


@pytest.mark.parametrize("step", [0, 1])
def test_the_serial_may_wrap(graph, log, lines, step):
    log.serial, log.step = 2**32 - 3, step
    sudo = log.spawn(Task(100), 200, "/usr/bin/sudo")
    log.serial = -1
    log.spawn(sudo, 201, "/usr/bin/id")
    assert graph.load(lines).lost == 0
    assert "/usr/bin/sudo" in graph.causes("pid:201")


@pytest.mark.parametrize("sign", ["serial", "record"])
def test_a_reboot_ends_every_process(graph, log, lines, sign):
    log.spawn(Task(100), 200, "/usr/bin/sudo")
    log.time += 600_000
    if sign == "serial":
        log.serial = 1000
    else:
        log.records(("SYSTEM_BOOT", "pid=273 uid=0 auid=4294967295 ses=4294967295 msg='comm=\"utmp\" res=success'"))
    log.spawn(Task(200, 100, "/usr/bin/sudo"), 201, "/usr/bin/id")
    graph.load(lines)
    assert [node.facts.started for node in graph.trace("backward", "pid:201").nodes if node.facts.pid == 200] == [None]


def test_a_clock_that_is_set_back_breaks_no_path_and_shows_as_it_was(graph, log, lines):
    log.rules = {"execve"}
    sudo = log.spawn(Task(100), 200, "/usr/bin/sudo")
    log.time -= 3_600_000
    log.spawn(sudo, 201, "/usr/bin/id")
    graph.load(lines)
    assert "/usr/bin/sudo" in graph.causes("pid:201")
    assert node_view(Reader(graph.store), graph.find("pid:201")[0]).started.startswith("2026-01-21T09:34:00")


def test_hosts_in_one_file_are_kept_apart(graph, log, lines):
    log.spawn(log.spawn(Task(100), 200, "/usr/bin/sudo"), 201, "/usr/bin/id")
    records = "".join(lines).splitlines(keepends=True)
    report = graph.load([f"node={node} {record}" for record in records for node in ("a", "b")])
    assert (report.hosts, report.warnings) == (["a", "b"], [])
    assert len({node.host for node in graph.trace("backward", "pid:201", host="a").nodes}) == 1
