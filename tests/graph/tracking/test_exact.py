from itertools import pairwise

from backtrail_graph.model.types import Direction
from backtrail_graph.trace import Question, trace
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.reader import Deadline, Reader
from backtrail_graph.tracking.selectors import parse_selector
from tests.support.scene import EPOCH, Scene, ask, reached


def test_a_write_after_the_read_is_no_cause(store):
    scene = Scene()
    early, late, reader = (scene.process(f"/bin/{name}") for name in ("early", "late", "reader"))
    file = scene.create(early, "/tmp/a")
    scene.read(reader, file)
    scene.write(late, file)
    scene.into(store)
    assert reached(store, "backward", "exe:/bin/reader") == set(map(scene.id, [reader, file, early]))
    assert reached(store, "forward", "exe:/bin/late") == set(map(scene.id, [late, file]))


def test_a_node_is_expanded_again_when_a_longer_path_raises_its_bound(store):
    scene = Scene()
    source, hub, detour, end = (scene.process(f"/bin/{name}") for name in ("source", "hub", "detour", "end"))
    for step in [(hub, end), (source, hub), (hub, detour), (detour, end)]:
        scene.flow("signal", *step)
    scene.into(store)
    assert scene.id(source) in reached(store, "backward", "exe:/bin/end")


def test_an_open_mapping_carries_later_writes(store):
    scene = Scene()
    reader, writer, file = scene.process("/bin/reader"), scene.process("/bin/writer"), scene.file("/dev/shm/a")
    scene.flow("map", file, reader, lasts=True)
    scene.write(writer, file)
    scene.into(store)
    assert scene.id(reader) in reached(store, "forward", "exe:/bin/writer")


def test_what_a_process_sends_does_not_come_back_from_its_own_end(store):
    scene = Scene()
    parent = scene.process("/bin/parent")
    socket = scene.connect(parent, ("192.0.2.1", 5000), ("192.0.2.7", 443))
    sibling = scene.process("/bin/sibling")
    scene.write(parent, socket)
    scene.read(sibling, socket)
    scene.into(store)
    assert reached(store, "forward", "exe:/bin/parent") == {scene.id(parent), scene.id(socket)}
    assert reached(store, "backward", "exe:/bin/sibling") == {scene.id(sibling), scene.id(socket)}


def test_more_edges_at_one_instant_than_a_page_holds(store):
    scene = Scene()
    process = scene.process("/bin/sh")
    for _ in range(12_000):
        scene.batcher.flow("read", scene.pipe(), process, EPOCH, EPOCH)
    scene.into(store)
    assert len(reached(store, "backward", "exe:/bin/sh")) == 12_001


def chain(store):
    scene = Scene()
    processes = [scene.process(f"/bin/p{number}") for number in range(4)]
    times = [scene.flow("signal", source, target) for source, target in pairwise(processes)]
    scene.into(store)
    return times


def test_filters_cut_the_trace_and_say_so(store):
    times = chain(store)
    for filters in (Filters(depth=1), Filters(exclude=["*/p2"]), Filters(until=times[0])):
        found = ask(store, "forward", "exe:/bin/p0", exact=True, filters=filters)
        assert [node.facts.exe for node in found.nodes] == [b"/bin/p0", b"/bin/p1"]
        assert [(omitted.reason, omitted.count) for omitted in found.omitted] == [("filter", 1)]


def test_a_trace_past_its_deadline_says_what_it_cut(store):
    chain(store)
    deadline = Deadline()
    deadline.cancelled.set()
    found = trace(Reader(store, deadline), Question(parse_selector("exe:/bin/p0"), Direction.FORWARD, exact=True))
    assert len(found.nodes) == 1
    assert {omitted.reason for omitted in found.omitted} == {"budget"}
