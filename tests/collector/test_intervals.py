"""The daemon's intervals and relays, from the kernel's records to the graph. No kernel is needed."""

import io
import struct
import subprocess
from random import Random

import pytest

from backtrail_graph.model.relays import pack_relays
from backtrail_graph.model.types import SECOND, TIME_MAX
from backtrail_graph.stores.changes import Changes
from backtrail_ingest.builder import build, node_id
from backtrail_ingest.stream.events import Object
from backtrail_ingest.stream.frames import encode_frame, read_frames
from tests.collector.guest import ROOT, make

pytestmark = pytest.mark.slow

MS = 1_000_000
OPS = {"read": 4, "write": 5, "send": 8, "receive": 10}
TENTATIVE, STREAM, SERVED = 1, 1 << 10, 1 << 11
SERVER, LOG, UPSTREAM = (0, 1), (1, 1), (2, 100)


@pytest.fixture(scope="module", autouse=True)
def _built():
    make("build/unit/replay_flows")


class Played:
    """Each flow is (time, op, source, target), and may go on with its flags and its position."""

    def __init__(self, flows):
        lines = [self._line(*flow) for flow in flows]
        recording = subprocess.check_output(ROOT / "build/unit/replay_flows", input="".join(lines).encode())
        self.frames = list(read_frames(io.BytesIO(recording)))
        self.updates = [build(frame.batch) for frame in self.frames]
        self.edges = self.edges_of(self.updates)

    @staticmethod
    def _line(time, op, source, target, flags=0, position=0):
        flags |= TENTATIVE * (op in ("write", "send"))
        return " ".join(map(str, (OPS[op], flags, 7, time, 1, position, *source, *target))) + "\n"

    @staticmethod
    def edges_of(updates):
        return sorted(Changes.of(updates, "", {}).edges.values(), key=lambda edge: edge.first)

    def id(self, named):
        envelope = self.frames[0].batch.envelope
        return node_id(envelope.host, envelope.boot, Object(named[0], struct.pack("<QQI", named[1], 0, 0)))


def writes(*seconds):
    return [(round(second * SECOND), "write", SERVER, LOG) for second in seconds]


@pytest.mark.parametrize("seed", range(5))
def test_every_flow_lies_within_an_edge_and_only_a_marked_edge_spans_more(seed):
    random, now, flows = Random(seed), SECOND, []
    for _ in range(3000):
        now += random.choices([MS, 40 * MS, SECOND, 12 * SECOND], [60, 30, 3, 0.3])[0]
        process, file = (0, random.randrange(3)), (1, int(random.expovariate(0.7)))
        flows.append((now, "read", file, process) if random.random() < 0.5 else (now, "write", process, file))
    played = Played(flows)
    spans = {}
    for edge in played.edges:
        spans.setdefault((edge.op, edge.source, edge.target), []).append((edge.first, edge.last))
    for time, op, source, target in flows:
        assert any(first <= time <= last for first, last in spans[op, played.id(source), played.id(target)])
    assert all(edge.interval or edge.first == edge.last for edge in played.edges)
    assert all(edge.last < TIME_MAX for edge in played.edges)
    assert sum(edge.count for edge in played.edges) == len(flows) > 1.5 * len(played.edges)


def test_a_short_burst_keeps_its_exact_times():
    assert not any(edge.interval for edge in Played(writes(*(1 + n / 100 for n in range(30)))).edges)


def test_a_pause_ends_an_interval_at_its_last_flow():
    played = Played(writes(1, 2, 3, 4, 5, 6, 30))
    assert [(edge.last, edge.count) for edge in played.edges if edge.interval] == [(6 * SECOND, 3)]
    assert played.edges[-1].first == 30 * SECOND


def test_an_interval_is_open_until_its_close_arrives_and_is_reported_ever_more_rarely():
    played = Played(writes(*range(1, 600)))
    assert [edge.last for edge in played.edges_of(played.updates[:-1]) if edge.interval] == [TIME_MAX]
    assert [edge.last for edge in played.edges_of(played.updates[::-1]) if edge.interval] == [599 * SECOND]
    cuts = [update.last for update in played.updates[:-1]]
    assert len(cuts) < 25
    assert cuts[-1] - cuts[-2] == 64 * SECOND


def test_only_a_frame_with_an_interval_has_the_second_version():
    for frame in (frames := Played(writes(1, 2, 3, 4, 5, 6)).frames):
        expected = 2 if any(event.interval for event in frame.batch.events) else 1
        assert [raw[4] for raw in (frame.raw, encode_frame(frame.batch))] == [expected] * 2
    assert {frame.raw[4] for frame in frames} == {1, 2}


def test_no_interval_hides_who_asked_for_a_new_file_or_where_it_went():
    client, secret, flows = (2, 1), (1, 2), []
    for number in range(20):
        at = SECOND + number * 10 * MS
        flows += [
            (at, "receive", client, SERVER, STREAM | SERVED, 1),
            *([(at + MS, "read", secret, SERVER)] if number == 15 else []),
            (at + 2 * MS, "send", SERVER, client, STREAM | SERVED, 1),
        ]
    late = [(edge.op, edge.first) for edge in Played(flows).edges if edge.first > 1100 * MS]
    assert late == [("receive", 1150 * MS), ("read", 1151 * MS), ("send", 1152 * MS)]


def test_a_proxy_keeps_the_client_of_every_request_as_an_edge_or_a_relay():
    flows, expected = [], set()
    for number in range(1, 200):
        at, client = SECOND + number * 10 * MS, (2, number % 5)
        flows += [
            (at, "receive", client, SERVER, STREAM | SERVED, 1000 + number),
            (at + MS, "send", SERVER, UPSTREAM, STREAM, 5000 + number),
            (at + 2 * MS, "receive", UPSTREAM, SERVER, STREAM, 9000 + number),
            (at + 3 * MS, "send", SERVER, client, STREAM | SERVED, 1),
        ]
        expected.add((at, client, 5000 + number))
    played = Played(flows)
    clients = {edge.first: edge.source for edge in played.edges if edge.op == "receive"}
    single = {(edge.cause, clients[edge.cause], edge.position) for edge in played.edges if edge.cause}
    packs = [pack for update in played.updates for pack in pack_relays(update.relays)]
    relayed = {(it.heard, it.client, it.position) for pack in packs for it in pack.relays()}
    assert single | relayed == {(at, played.id(client), position) for at, client, position in expected}
    assert len(played.edges) < 40
    assert sum(len(pack.packed) for pack in packs) < 40 * len(relayed)
