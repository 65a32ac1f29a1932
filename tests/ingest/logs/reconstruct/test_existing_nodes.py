"""Imports that overlap, or follow on each other, make one graph."""

import pytest

from backtrail_ingest.loading import Loader
from backtrail_ingest.logs.datasets import delete_dataset
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import sources_of
from bench.logs.workload import Workload
from bench.logs.writer import Task


@pytest.fixture
def day(log, lines):
    """Returns the places at which no job is under way."""
    workload, pauses = Workload(log), []
    for _ in range(60):
        workload.step()
        pauses.append(len(lines))
    return pauses


def test_importing_again_adds_nothing(graph, lines, day):
    graph.load(lines)
    before = graph.everything()
    graph.load(lines)
    graph.load(lines, dataset="copy")
    assert graph.everything() == before
    delete_dataset(graph.store, "logs")
    assert graph.everything() == before


@pytest.mark.parametrize("order", ["head whole", "whole head", "whole tail", "tail whole", "head tail whole whole"])
def test_a_part_and_the_whole_give_the_nodes_of_the_whole(new_graph, lines, day, order):
    parts = {"whole": lines, "head": lines[: day[40]], "tail": lines[day[20] :]}
    whole, both = new_graph(), new_graph()
    whole.load(lines)
    for name in order.split():
        both.load(parts[name], dataset=name)
    assert len(both.everything()[0]) == len(whole.everything()[0])


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_trace_crosses_rotated_files_that_were_imported_apart(graph, log, lines, order):
    curl = log.spawn(Task(100), 200, "/usr/bin/curl")
    log.open(curl, "/tmp/tool", 3, 0x241)
    shell = log.spawn(Task(100), 300, "/usr/bin/dash")
    cut = len(lines)
    log.spawn(shell, 400, "/tmp/tool")
    for index in order:
        graph.load((lines[:cut], lines[cut:])[index], dataset=str(index))
    assert {"curl 200", "bash 100", "/usr/bin/dash"} < graph.causes("pid:400")


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_log_whose_lines_were_not_kept_shares_its_nodes(graph, log, lines, order):
    shell = log.spawn(Task(100), 300, "/usr/bin/dash")
    cut = len(lines)
    log.spawn(shell, 400, "/usr/bin/id")
    streamed, kept = ((lines[:cut], lines[cut:])[index] for index in order)
    loader = Loader(graph.store, "streamed")
    ImportJob(sources_of([graph.write(streamed)]), Options(host="web1")).into_stream(loader.add)
    loader.flush()
    graph.load(kept, host="web1")
    assert {"bash 100", "dash 300"} < graph.causes("pid:400")


def test_a_pid_in_a_log_of_another_boot_is_another_process(graph, log, lines):
    log.open(Task(100), "/tmp/monday", 3)
    log.time, log.serial = log.time + 86_400_000, 10
    log.open(Task(100), "/tmp/tuesday", 3)
    graph.load(lines[:1], host="web1")
    graph.load(lines[1:], host="web1")
    assert "/tmp/monday" not in graph.causes("pid:100")


def test_files_of_one_import_may_overlap_come_in_any_order_and_split_an_event(new_graph, lines, day):
    records = "".join(lines).splitlines(keepends=True)
    cut = next(index for index in range(900, len(records)) if records[index].startswith("type=PATH"))
    whole, pieces = new_graph(), new_graph()
    whole.load(lines)
    pieces.load(records[cut:], records[300:1500], records[:cut])
    assert pieces.everything() == whole.everything()
