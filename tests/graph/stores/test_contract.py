"""What every store must do. Each test runs on SQLite and on a real Neo4j."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_graph.model.index_keys import Key, opened_at
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import TIME_MAX, Direction, Facts
from backtrail_graph.store import Scan, Window
from backtrail_graph.stores import open_store
from backtrail_ingest.builder import build, node_id
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Loss
from tests.support.scene import EPOCH, MS, Scene, ask, envelope, reached
from tests.support.taint import feed, streams

BACKWARD, FORWARD = Direction
HOSTILE = b"/tmp/'\"}) DETACH DELETE n; --\n\x00\xff$x%_"


def in_edges(store, node):
    return store.edges(BACKWARD, [Window(node)], 100)[0]


def test_a_node_comes_back_as_it_went_in(any_store):
    scene = Scene()
    process = scene.process(HOSTILE, b"", b"\xfe", uid=0, preexisting=False, started=2**62, container="c" * 64)
    file = scene.create(process, HOSTILE)
    scene.into(any_store)
    expected = {node.id: node for node in build(scene.batches[0]).nodes}
    assert any_store.nodes([scene.id(process), scene.id(file), "absent"]) == expected


def test_a_later_description_overrides_key_by_key(any_store):
    scene = Scene()
    process = scene.process("/bin/sh", uid=1000, pid=7)
    scene.into(any_store)
    scene.describe(process, uid=0, exit_code=3)
    scene.into(any_store)
    (node,) = any_store.nodes([scene.id(process)]).values()
    assert node.facts == Facts(pid=7, exe=b"/bin/sh", argv=[b"sh"], uid=0, exit_code=3)


def test_a_batch_applied_again_changes_nothing(any_store):
    scene = Scene()
    file = scene.create(scene.process("/bin/sh"), "/tmp/a")
    assert scene.into(any_store) == 1
    before = in_edges(any_store, scene.id(file)), any_store.runs()
    assert any_store.apply([build(scene.batches[0])] * 2, "scene") == 0
    assert (in_edges(any_store, scene.id(file)), any_store.runs()) == before


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_reports_of_one_flow_make_one_edge_in_any_order(any_store, order):
    scene = Scene()
    process, file = scene.process("/bin/sh"), scene.file("/tmp/a")
    for count, (read_until, mapped_until) in enumerate([(EPOCH, None), (EPOCH + 5, None), (EPOCH + 9, EPOCH + 7)], 1):
        scene.batcher.flow("read", file, process, EPOCH, read_until, count)
        scene.batcher.flow("map", file, process, EPOCH, mapped_until)
        scene.cut()
    for index in order:
        any_store.apply([build(scene.batches[index])])
    found = {(edge.op, edge.last, edge.count) for edge in in_edges(any_store, scene.id(process))}
    assert found == {("read", EPOCH + 9, 3), ("map", EPOCH + 7, 1)}


def test_edges_come_nearest_first_within_the_window(any_store):
    scene = Scene()
    process, file = scene.process("/bin/sh"), scene.file("/tmp/a")
    times = [scene.write(process, file) for _ in range(10)]
    scene.into(any_store)

    def firsts(direction, window, **how):
        return [edge.first for edge in any_store.edges(direction, [window], 3, **how)[0]]

    assert firsts(BACKWARD, Window(scene.id(file), high=times[5])) == times[5:2:-1]
    assert firsts(BACKWARD, Window(scene.id(file), low=times[1]), farthest=True) == times[1:4]
    assert firsts(FORWARD, Window(scene.id(process), low=times[5])) == times[5:8]
    assert firsts(FORWARD, Window(scene.id(process)), farthest=True) == times[:6:-1]
    windows = [Window(scene.id(file)), Window(scene.id(process)), Window(scene.id(file), high=times[1])]
    assert any_store.degrees(BACKWARD, windows, 5) == [5, 0, 2]
    assert [len(page) for page in any_store.edges(BACKWARD, windows, 5)] == [5, 0, 2]


def test_look_ups_page_by_last_activity(any_store):
    scene, other = Scene(), Scene("db1")
    runs = []
    for _ in range(5):
        scene.wait(1)
        runs.append(scene.process("/usr/bin/curl"))
    other.process("/usr/bin/curl")
    scene.into(any_store)
    other.into(any_store)
    web1 = [scene.batcher.envelope.host.hex()]
    first = any_store.lookup(Key.EXE, [b"/usr/bin/curl"], 3, hosts=web1)
    rest = any_store.lookup(Key.EXE, [b"/usr/bin/curl"], 3, hosts=web1, after=first[-1])
    assert [match.id for match in first + rest] == [scene.id(run) for run in reversed(runs)]
    assert len(any_store.lookup(Key.EXE, [b"/usr/bin/curl"], 9, born_by=EPOCH + 1000 * MS)) == 2
    assert any_store.occurrences(Key.EXE, [b"/bin/none", b"/usr/bin/curl"], 9) == [(0, TIME_MAX), (6, EPOCH)]
    assert any_store.occurrences(Key.EXE, [b"/usr/bin/curl"], 4)[0].nodes == 4
    assert sorted(row.nodes for row in any_store.prevalence(Key.EXE, [b"/usr/bin/curl"])) == [1, 5]


def test_search_takes_its_text_literally(any_store):
    scene = Scene()
    hostile, plain = scene.file(HOSTILE), scene.process("/usr/bin/Curl", "-O")
    scene.into(any_store)
    assert [match.id for match in any_store.scan(Scan(text="%_"), 9)] == [scene.id(hostile)]
    assert [match.id for match in any_store.scan(Scan(text="curl -o"), 9)] == [scene.id(plain)]
    assert any_store.scan(Scan(text="' or ''='"), 9) == []


def test_gaps_findings_and_moves_are_kept(any_store):
    scene = Scene()
    process = scene.process("/bin/sh")
    scene.batcher.lose(Loss("ring", 4, EPOCH, EPOCH + 10))
    scene.batcher.notice(process, EPOCH, "pivots", "denied")
    scene.batcher.move(EPOCH, b"/old", b"/new")
    scene.into(any_store)
    hosts = [scene.batcher.envelope.host.hex()]
    assert [gap.count for gap in any_store.gaps(hosts, EPOCH + 10, TIME_MAX)] == [4]
    assert any_store.gaps(hosts, EPOCH + 11, TIME_MAX) == []
    ((noted, finding),) = any_store.findings(0)
    assert (finding.node, finding.rule) == (scene.id(process), "pivots")
    assert any_store.findings(noted + 1) == []
    assert [move.old for move in any_store.moves([b"/new"])] == [b"/old"]


def test_deleting_a_dataset_keeps_what_another_also_reported(any_store):
    scene = Scene()
    process = scene.process("/bin/sh")
    shared = scene.create(process, "/tmp/shared")
    scene.into(any_store, "first")
    own = scene.create(process, "/tmp/own")
    scene.into(any_store, "second")
    any_store.delete_dataset("second")
    assert reached(any_store, "forward", "exe:/bin/sh") == {scene.id(process), scene.id(shared)}
    assert any_store.lookup(Key.PATH, [b"/tmp/own"], 9) == []
    any_store.delete_dataset("first")
    assert any_store.nodes(map(scene.id, [process, shared, own])) == {}
    assert any_store.runs() == []


def test_nodes_and_edges_are_restored_with_their_indexes(any_store):
    scene = Scene()
    process = scene.process("/bin/sh")
    file = scene.create(process, "/tmp/old")
    scene.into(any_store, "first")
    ids = [scene.id(process), scene.id(file)]
    nodes, edges = any_store.nodes(ids), in_edges(any_store, ids[1])
    scene.describe(process, exe=b"/bin/dash", exit_code=3, container="c" * 12)
    scene.rename(process, file, "/tmp/old", "/tmp/new")
    scene.batcher.flow(edges[0].op, process, file, edges[0].first, scene.now, 5)
    scene.into(any_store, "second")
    any_store.delete_dataset("second")
    any_store.restore(list(nodes.values()), edges)
    assert (any_store.nodes(ids), in_edges(any_store, ids[1])) == (nodes, edges)
    assert [len(any_store.lookup(Key.EXE, [exe], 9)) for exe in (b"/bin/sh", b"/bin/dash")] == [1, 0]
    assert [len(any_store.scan(Scan(text=text), 9)) for text in ("tmp/old", "tmp/new", "dash")] == [1, 0, 0]
    any_store.delete_dataset("first")
    assert any_store.nodes(ids) == {}


def test_traces_work_while_batches_arrive(any_store):
    scene = Scene()
    process = scene.process("/bin/sh")
    scene.into(any_store, LIVE)
    for number in range(30):
        scene.create(process, f"/tmp/{number}")
        scene.cut()
    writer = threading.Thread(target=lambda: [any_store.apply([build(batch)]) for batch in scene.batches])
    writer.start()
    sizes = []
    while writer.is_alive():
        sizes.append(len(reached(any_store, "forward", "exe:/bin/sh")))
    sizes.append(len(reached(any_store, "forward", "exe:/bin/sh")))
    assert sizes == sorted(sizes)
    assert sizes[-1] == 31


@settings(max_examples=20)
@given(streams(), st.integers(0, 70), st.integers(5, 70))
def test_both_stores_give_the_same_answers(neo4j_server, tmp_path, calls, tick, cut_every):
    host, batches = envelope(), []
    feed(calls, Reducer(host, batches.append), cut_every)
    neo4j_server.empty()
    answers = []
    for url in (None, neo4j_server.url):
        with open_store(tmp_path, url) as store:
            store.delete_dataset("stream")
            for batch in batches:
                store.apply([build(batch)], "stream")
            selector = f"id:{node_id(host.host, host.boot, calls[0].target)}"
            traces = [ask(store, way, selector, at=EPOCH + tick * MS, exact=True) for way in Direction]
            answers.append([({node.id: node for node in found.nodes}, found.edges) for found in traces])
    assert answers[0] == answers[1]


def test_a_limit_counts_only_the_edges_of_the_wanted_operations(any_store):
    scene = Scene()
    process, file = scene.process("/bin/sh"), scene.file("/tmp/a")
    for op in ("link", "unlink", "write", "write"):
        scene.flow(op, process, file)
    scene.into(any_store)

    (page,) = any_store.edges(BACKWARD, [Window(scene.id(file))], 1, ops=["link", "chmod"])
    assert [edge.op for edge in page] == ["link"]


@pytest.mark.parametrize("reports", [(True,), (True, False), (False, True)])
def test_a_flow_stays_attempted_until_any_report_confirms_it(any_store, reports):
    scene = Scene()
    process, file = scene.process("/bin/cp"), scene.file("/tmp/a")
    for attempted in reports:
        scene.batcher.flow("write", process, file, EPOCH, EPOCH, inferred=True, from_command=True, attempted=attempted)
        scene.into(any_store)
    (edge,) = in_edges(any_store, scene.id(file))
    assert (edge.from_command, edge.attempted) == (True, all(reports))


def test_sockets_are_found_by_the_minute_in_which_they_opened(any_store):
    scene = Scene()
    process = scene.process("/bin/ssh")
    socket = scene.connect(process, ("10.0.0.1", 5000), ("10.0.0.2", 22))
    scene.connect(process, ("127.0.0.1", 5000), ("127.0.0.1", 22))
    scene.into(any_store)
    assert [it.id for it in any_store.lookup(Key.OPENED, [opened_at("client", EPOCH)], 10)] == [scene.id(socket)]
