"""What two sensors of one host both saw has one node."""

import pytest

from backtrail_graph.model.types import Direction
from backtrail_graph.store import Window
from bench.logs.writer import Task
from tests.support.scene import Scene

ORDERS = pytest.mark.parametrize("order", [1, -1], ids=["audit first", "audit last"])


def tetragon_exec(pid, exe, parent, seconds):
    def process(pid, exe):
        return {"exec_id": f"{pid}", "pid": pid, "uid": 1000, "binary": exe, "flags": "execve clone"}

    started = {"process": process(pid, exe), "parent": process(*parent)}
    return {"process_exec": started, "node_name": "web1", "time": f"2026-01-21T10:34:{seconds:06.3f}Z"}


@ORDERS
def test_two_logs_share_their_processes(graph, log, lines, order):
    shell = log.spawn(Task(100), 200, "/usr/bin/dash")
    log.connect(log.spawn(shell, 201, "/usr/bin/curl"), 3, "192.0.2.7", 80)
    log.time += 30_000
    log.spawn(shell, 201, "/usr/bin/curl")
    seen = [
        tetragon_exec(200, "/usr/bin/dash", (100, "/usr/bin/bash"), 0.02),
        tetragon_exec(201, "/usr/bin/curl", (200, "/usr/bin/dash"), 0.03),
        tetragon_exec(202, "/usr/bin/id", (201, "/usr/bin/curl"), 0.5),
    ]
    for number, content in enumerate([lines, seen][::order]):
        graph.load(content, host="web1", dataset=f"import {number}")
    assert (len(graph.find("pid:100")), len(graph.find("exe:/usr/bin/curl"))) == (1, 2)
    assert "id 202" in graph.effects("ip:192.0.2.7")
    curls = graph.store.edges(Direction.BACKWARD, [Window(node.id) for node in graph.find("exe:/usr/bin/curl")], 99)
    assert [sum(edge.op in ("fork", "exec") for edge in inflows) for inflows in curls] == [1, 1]


@ORDERS
def test_a_log_adds_to_the_collectors_nodes(graph, log, lines, tmp_path, order):
    scene = Scene()
    curl = scene.spawn(scene.process("/usr/bin/bash", pid=100), "/usr/bin/curl", started=scene.now, user=b"ann")
    scene.create(curl, "/tmp/x.sh")
    scene.wait(1)
    scene.exit(curl)
    task = log.spawn(Task(100), curl.pid, "/usr/bin/curl")
    log.connect(task, 3, "192.0.2.7", 80)
    log.read(task, 3)
    log.open(task, "/tmp/x.sh", 4, 0x241)
    log.write(task, 4)
    for number, content in enumerate([lines, scene.recording(tmp_path / "web1.btr")][::order]):
        graph.load(content, host="web1", dataset=f"import {number}")
    (process,), (file,) = graph.find("exe:/usr/bin/curl"), graph.find("file:/tmp/x.sh")
    assert (process.id, process.facts.user, process.facts.session) == (scene.id(curl), b"ann", 1)
    assert "192.0.2.7:80" in graph.causes(f"id:{process.id}")
    (writes,) = graph.store.edges(Direction.BACKWARD, [Window(file.id)], 99)
    assert [edge.op for edge in writes] == ["write", "create"]
