"""Both stores keep intervals, causes and relays, and remove them with their dataset or by retention."""

import pytest
from msgspec.structs import replace

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import TIME_MAX, Direction, Relay
from backtrail_graph.retention import expire
from backtrail_graph.store import Window
from backtrail_ingest.builder import build
from backtrail_ingest.stream.events import Batch, Flow, Interval, Object, ObjectKind, RelayedSend
from tests.support.scene import EPOCH, MS, ask, envelope

OBJECTS = [Object(ObjectKind.PROCESS, b"proxy"), *(Object(ObjectKind.SOCKET, it) for it in (b"client", b"upstream"))]
ROUTINE = Flow("send", 0, 2, 5 * MS, MS, 2, interval=Interval.OPEN)
FIRST = build(
    Batch(
        envelope(),
        OBJECTS,
        [
            Flow("receive", 1, 0, MS, 0, position=2**32 - 1),
            Flow("send", 0, 2, 2 * MS, 0, cause=MS, cause_guessed=True),
            ROUTINE,
            RelayedSend(0, 6 * MS, 2, 7, 100, 1, MS, 8, 200),
            RelayedSend(0, 7 * MS, 2, 7, 300),
        ],
    )
)
CLOSING = build(Batch(replace(envelope(), seq=1), OBJECTS, [replace(ROUTINE, span=9 * MS, interval=Interval.CLOSED)]))
PROXY, CLIENT, UPSTREAM = (node.id for node in FIRST.nodes)


def relays(store):
    return [relay for pack in store.relays(PROXY, 0, TIME_MAX, 10) for relay in pack.relays()]


def test_edges_keep_their_causes_and_are_found_by_them(any_store):
    any_store.apply([FIRST])
    assert any_store.edges(Direction.BACKWARD, [Window(PROXY)], 10) == [FIRST.edges[:1]]
    assert any_store.caused(PROXY, [EPOCH + MS, EPOCH], 10) == FIRST.edges[1:2]
    assert any_store.caused(PROXY, [EPOCH + 2 * MS], 10) == []


def test_an_interval_is_taken_at_any_later_time_until_it_is_closed(any_store):
    later = [Window(PROXY, EPOCH + 20 * MS)]
    any_store.apply([FIRST])
    assert [(it.interval, it.last) for it in any_store.edges(Direction.FORWARD, later, 10)[0]] == [(True, TIME_MAX)]
    any_store.apply([CLOSING])
    assert any_store.edges(Direction.FORWARD, later, 10) == [[]]


def test_relays_are_stored_once_and_go_with_their_dataset_or_by_retention(any_store):
    for dataset in LIVE, LIVE, "copy":
        any_store.apply([FIRST], dataset)
    any_store.delete_dataset("copy")
    assert relays(any_store) == [
        Relay(PROXY, EPOCH + 6 * MS, UPSTREAM, 7, 100, CLIENT, EPOCH + 5 * MS, 8, 200),
        Relay(PROXY, EPOCH + 7 * MS, UPSTREAM, 7, 300, "", EPOCH + 7 * MS),
    ]
    expire(any_store.pruner(), any_store.runs(), EPOCH + 8 * MS)
    assert relays(any_store) == []


@pytest.mark.parametrize(("op", "boot", "reaches"), [("read", b"b", False), ("map", b"b", True), ("map", b"c", False)])
def test_what_a_killed_collector_left_open_ends_when_it_no_longer_can_go_on(store, op, boot, reaches):
    server, writer = Object(ObjectKind.PROCESS, b"server"), Object(ObjectKind.PROCESS, b"writer")
    file = Object(ObjectKind.FILE, b"settings", durable=True)
    lasting = Flow("read", 0, 1, MS, MS, interval=Interval.OPEN) if op == "read" else Flow("map", 0, 1, MS, None)
    before = replace(envelope(), boot=b"b" * 16, run=b"1" * 16, base=EPOCH, until=EPOCH + 5 * MS)
    after = replace(before, boot=boot * 16, run=b"2" * 16, base=EPOCH + 10 * MS, until=EPOCH + 20 * MS)
    killed = build(Batch(before, [file, server], [lasting]))
    restarted = build(Batch(after, [file, writer], [Flow("write", 1, 0, MS, 0)]))
    store.apply([killed, restarted])
    reader, changer = killed.nodes[1].id, restarted.nodes[1].id
    for direction, start, other in (("forward", changer, reader), ("backward", reader, changer)):
        assert (other in {node.id for node in ask(store, direction, f"id:{start}", exact=True).nodes}) == reaches
