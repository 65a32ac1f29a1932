from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND
from backtrail_ingest.builder import build
from backtrail_ingest.stream.events import Loss
from tests.support.scene import EPOCH, Scene, ask


def reasons(store, direction="backward", **question):
    found = ask(store, direction, "exe:/bin/sh", exact=True, **question)
    return {omitted.reason: omitted.count for omitted in found.omitted}


def test_a_whole_recording_leaves_nothing_out(store):
    scene = Scene()
    scene.process("/bin/sh")
    scene.into(store)
    assert reasons(store) == {}


def test_lost_events_show_in_traces_over_their_span_only(store):
    scene = Scene()
    scene.process("/bin/sh")
    scene.batcher.lose(Loss("ring", 7, EPOCH + 10 * SECOND, EPOCH + 11 * SECOND))
    scene.into(store)
    assert reasons(store) == reasons(store, "forward") == {"lost_events": 7}
    assert reasons(store, at=EPOCH + SECOND) == reasons(store, "forward", at=EPOCH + 20 * SECOND) == {}


def test_a_hole_in_the_sequence_is_known_until_it_is_filled(store):
    scene = Scene()
    scene.process("/bin/sh")
    first, middle, last = (build(scene.cut(final)) for final in (False, False, True))
    store.apply([first, last], "scene")
    assert reasons(store) == {"missing_batches": 1}
    store.apply([middle], "scene")
    assert reasons(store) == {}


def test_the_time_between_two_runs_is_a_gap(store):
    scene = Scene()
    scene.process("/bin/sh")
    scene.into(store)
    Scene(run="2", start=EPOCH + 60 * SECOND).into(store)
    assert reasons(store) == {"collector_down": 1}


def test_a_silent_live_host_is_behind(store):
    scene = Scene()
    scene.process("/bin/sh")
    scene.into(store, LIVE)
    assert reasons(store, "forward") == {"ingest_lag": 1}
