import pytest

from backtrail_graph.model.blind_spots import NO_FILES, NO_PROGRAM_STARTS, SOME_FILES
from bench.logs.writer import Task


def change_rules(log, how):
    log.time += 600_000
    if how == "reboot":
        log.serial = 1000
    for _ in range(0 if how == "reboot" else 3):
        log.records(("CONFIG_CHANGE", f"auid=1000 ses=1 op={how} key=(null) list=4 res=1"))


def lacks(graph, note):
    """Whether each run, in order, has the blind spot."""
    runs = sorted(graph.store.runs(), key=lambda run: run.first)
    return [any(it.startswith(note) for it in run.blind) for run in runs]


@pytest.mark.parametrize("how", ["reboot", "add_rule"])
def test_blind_spots_hold_only_for_as_long_as_the_rules(graph, log, lines, how):
    log.open(Task(100), "/etc/passwd", 3)
    change_rules(log, how)
    log.execute(Task(200, 100), "/usr/bin/id")
    graph.load(lines)
    assert (lacks(graph, NO_PROGRAM_STARTS), lacks(graph, NO_FILES)) == ([True, False], [False, True])


@pytest.mark.parametrize(("how", "infers"), [("remove_rule", True), ("reboot", True), ("updated_rules", False)])
def test_command_lines_count_again_once_opens_are_no_longer_logged(graph, log, lines, how, infers):
    log.open(Task(100), "/lib/libc.so.6", 3)
    change_rules(log, how)
    log.execute(Task(200, 100), "/usr/bin/cp", "/tmp/a", "/tmp/b")
    graph.load(lines)
    assert bool(graph.find("file:/tmp/b")) == infers


def test_processes_outlive_a_change_of_rules(graph, log, lines):
    shell = log.spawn(Task(100), 200, "/usr/bin/bash")
    change_rules(log, "add_rule")
    log.spawn(shell, 201, "/usr/bin/id")
    graph.load(lines)
    assert "id 201" in graph.effects("pid:100")


@pytest.mark.parametrize(("path", "is_watch"), [("/etc/passwd", True), ("/lib/libc.so.6", False)])
def test_a_log_of_watched_files_says_that_it_lacks_the_others(graph, log, lines, path, is_watch):
    log.open(Task(100), path, 3)
    graph.load(lines)
    assert lacks(graph, SOME_FILES) == [is_watch]
