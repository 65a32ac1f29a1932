import time

import pytest

from backtrail_graph.errors import RefusedError
from backtrail_graph.model.types import SECOND
from backtrail_graph.stores.sqlite.store import SqliteStore
from backtrail_ingest.kafka import consumer, liveness
from backtrail_ingest.kafka.dead_letters import DeadLetters
from backtrail_ingest.stream.frames import encode_frame
from bench.workload import BusyHost
from tests.support.commands import eventually
from tests.support.fleet import flows, stream  # noqa: F401
from tests.support.scene import Scene, ask

# ruff: noqa: F811


def creating(scene, *names):
    """A batch for each file, of two flows."""
    shell = scene.process("/bin/sh")
    return [(scene.create(shell, f"/tmp/{name}"), scene.cut())[1] for name in names]


class Picky(SqliteStore):
    """A real store that keeps a list of its transactions, and refuses some as a server past a limit would."""

    def __init__(self, path, refuses=lambda update: False):
        super().__init__(path)
        self.refuses, self.transactions = refuses, []

    def apply(self, updates, dataset):
        if any(map(self.refuses, updates)):
            raise RefusedError("too much")
        self.transactions.append([(update.writer.name, update.seq) for update in updates])
        return super().apply(updates, dataset)


def test_redelivered_frames_change_nothing(stream, store):
    a, b, c = creating(Scene(), *"abc")
    for batches, total in (([a, b, a], 4), ([b, c], 6)):
        stream.send(*batches)
        with stream.ingesting(store):
            eventually(lambda total=total: flows(store) == total)

    edges = ask(store, "forward", "exe:/bin/sh", exact=True).edges
    assert [(edge.op, edge.count) for edge in edges] == [("create", 1), ("write", 1)] * 3


def test_a_poisoned_frame_is_a_dead_letter_and_a_named_hole(stream, store, backtrail):
    batches = creating(Scene(), *"abc")
    first, second, third = map(encode_frame, batches)
    stream.send_raw(batches[0].envelope.host, first, second[:-1] + bytes([second[-1] ^ 1]), b"\x1b[2J", None, third)
    with stream.ingesting(store):
        eventually(lambda: flows(store) == 4 and len(list(DeadLetters(stream.kafka).waiting())) == 3)

    (hole,) = (it for it in ask(store, "forward", "exe:/bin/sh").omitted if it.reason == "missing_batches")
    assert (hole.count, hole.first, hole.last) == (1, batches[1].envelope.base, batches[1].envelope.until)
    assert f"offset 1, {len(second)} bytes: the frame's checksum is wrong" in backtrail("dead-letters").stdout


def test_a_frame_that_the_store_refuses_blocks_nobody_and_can_be_replayed(stream, tmp_path, backtrail):
    with Picky(tmp_path / "graph.db", lambda update: (update.writer.name, update.seq) == (b"bad", 0)) as store:
        stream.send(*creating(Scene("bad"), *"ab"))
        neighbour = iter(creating(Scene("good"), *range(1000)))
        with stream.ingesting(store):
            eventually(lambda: stream.send(next(neighbour)) or any(it.writer.name == b"bad" for it in store.runs()))
            store.refuses = lambda update: False
            assert "bytes: too much" in backtrail("dead-letters", "--replay").stdout
            eventually(lambda: any(run.writer.name == b"bad" and run.flows == 4 for run in store.runs()))
    assert not list(DeadLetters(stream.kafka).waiting())


def test_a_store_that_refuses_everything_makes_no_dead_letter(stream, tmp_path):
    with Picky(tmp_path / "graph.db", lambda update: True) as store:
        stream.send(*creating(Scene("one"), "a"), *creating(Scene("two"), "a"))
        with stream.ingesting(store) as status:
            eventually(lambda: status.page("/readyz") == (503, b"too much\n"))
            assert status.page("/healthz")[0] == 200
        store.refuses = lambda update: False
        with stream.ingesting(store):
            eventually(lambda: flows(store) == 4)
    assert not list(DeadLetters(stream.kafka).waiting())


@pytest.mark.parametrize("room", [consumer.BACKLOG_BYTES, 1])
def test_a_quiet_host_overtakes_a_noisy_one_in_its_partition(stream, tmp_path, monkeypatch, room):
    monkeypatch.setattr(consumer, "BACKLOG_BYTES", room)
    noisy = BusyHost("noisy")
    stream.send(*noisy.batches(60_000))
    stream.send(*creating(Scene("quiet"), "a"))
    with Picky(tmp_path / "graph.db") as store, stream.ingesting(store):
        eventually(lambda: flows(store) == noisy.flows + 2)

    order = [batch for transaction in store.transactions for batch in transaction]
    own = [seq for name, seq in order if name == b"noisy"]
    assert own == list(range(len(own)))
    if room > 1:  # with none, the partition is paused and resumed, and must still lose nothing
        assert order.index((b"quiet", 0)) < len(own) * 2 / 3


PATIENCE = 600


@pytest.fixture
def an_hour_passed(monkeypatch):
    """Makes what was heard before a moment an hour older. No stall is as long as the patience."""
    heard_at = liveness.heard_at
    monkeypatch.setattr(liveness, "_CHECKS_PER_TIMEOUT", 10 * PATIENCE)
    return lambda moment: monkeypatch.setattr(
        liveness, "heard_at", lambda host: heard_at(host) - (3600 * SECOND if heard_at(host) < moment else 0)
    )


def test_a_host_that_falls_silent_is_one_finding(stream, store, an_hour_passed, monkeypatch):
    monkeypatch.setattr(liveness, "_RECONNECT_SECONDS", 0)
    healthy = Scene("healthy")
    stream.send(*creating(Scene("cut off"), "a"), Scene("stopped").cut(final=True), healthy.cut())

    def found():
        return {(finding.host, finding.rule) for _, finding in store.findings(0)}

    with stream.ingesting(store, silent_after=PATIENCE):
        eventually(lambda: len(store.runs()) == 3)
        moment = time.time_ns()
        stream.send(healthy.cut())
        eventually(lambda: any(run.has(1) for run in store.runs()))
        an_hour_passed(moment)
        eventually(lambda: len(found()) >= 2)
    ids = {run.writer.name: run.writer.host for run in store.runs()}
    assert found() == {(ids[b"cut off"], "host_silent"), (ids[b"stopped"], "collector_stopped")}


def test_a_host_is_not_silent_while_ingest_is_away(stream, store, an_hour_passed, monkeypatch):
    monkeypatch.setattr(liveness, "_RECONNECT_SECONDS", PATIENCE)
    scene = Scene()
    stream.send(scene.cut())
    with stream.ingesting(store):
        eventually(store.runs)
    an_hour_passed(time.time_ns())
    with stream.ingesting(store, silent_after=PATIENCE) as status:
        eventually(lambda: status.page("/readyz")[0] == 200)  # it has looked for silent hosts
        stream.send(scene.cut())
        eventually(lambda: store.runs()[0].has(1))
    assert not store.findings(0)
