import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_graph.stores import open_store
from backtrail_ingest import reduction
from backtrail_ingest.builder import build, node_id
from backtrail_ingest.reduction import Reducer
from backtrail_ingest.stream.events import Flow, Object, ObjectKind
from tests.support.scene import EPOCH, MS, envelope, reached
from tests.support.taint import FILES, PROCESSES, feed, streams, tainted

HOST = envelope()
P, F, G = PROCESSES[0], FILES[0], FILES[1]


def ids(objects):
    return {node_id(HOST.host, HOST.boot, named) for named in objects}


@pytest.fixture
def reduced(tmp_path):
    """Puts a stream through reduction into a store that held nothing."""
    with open_store(tmp_path) as store:

        def load(calls, cut_every):
            store.delete_dataset("stream")
            batches = []
            feed(calls, Reducer(HOST, batches.append), cut_every)
            store.apply([build(batch) for batch in batches], "stream")
            return store

        yield load


def assert_true_to_taint(store, calls, at):
    for start in {named for call in calls for named in (call.source, call.target)}:
        (start_id,) = ids([start])
        selector = f"id:{start_id}"
        assert reached(store, "backward", selector, at=at) == ids(tainted(calls, start, "backward", at))
        assert reached(store, "forward", selector) == ids(tainted(calls, start, "forward", 0))
        assert reached(store, "forward", selector, at=at) >= ids(tainted(calls, start, "forward", at))


@settings(max_examples=250)
@given(streams(), st.integers(0, 280), st.integers(1, 70))
def test_traces_over_reduced_events_reach_what_taint_reaches(reduced, calls, quarter, cut_every):
    assert_true_to_taint(reduced(calls, cut_every), calls, EPOCH + quarter * MS // 4)


@settings(max_examples=40)
@given(streams(), st.integers(0, 280))
def test_forgetting_causes_extra_reports_and_never_silence(reduced, monkeypatch, calls, quarter):
    monkeypatch.setattr(reduction, "_MAX_REMEMBERED", 3)
    assert_true_to_taint(reduced(calls, 1000), calls, EPOCH + quarter * MS // 4)


def reports(*calls, step=MS):
    batches = []
    reducer = Reducer(HOST, batches.append)
    for tick, (op, source, target) in enumerate(calls):
        reducer.flow(op, source, target, EPOCH + tick * step, EPOCH + tick * step)
    reducer.batcher.flush()
    return [(event.op, event.count) for batch in batches for event in batch.events if isinstance(event, Flow)]


def test_a_copy_loop_is_two_edges():
    assert reports(*[("read", F, P), ("write", P, G)] * 500) == [("read", 500), ("write", 500)]


def test_reading_back_ones_own_writes_is_no_news():
    assert reports(*[("read", F, P), ("write", P, F)] * 500) == [("read", 500), ("write", 500)]


def test_a_change_of_mode_never_repeats():
    assert reports(("chmod", P, F), ("chmod", P, F)) == [("chmod", 1), ("chmod", 1)]


def test_a_socket_is_news_again_every_second():
    socket = Object(ObjectKind.SOCKET, b"s")
    assert reports(*[("receive", socket, P)] * 25, step=100 * MS) == [("receive", 10), ("receive", 10), ("receive", 5)]
