"""A real-time loop is recorded, learnt, and recorded again under its templates, with a deviation now and then."""

from collections import Counter

import pytest
import yaml

from bench.loops.running import frames_of, run
from tests.collector.guest import Recording, paths_in

pytestmark = pytest.mark.guest

ITERATIONS, DEVIATIONS = 600, 6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("loops")


@pytest.fixture(scope="module")
def results(folder):
    return run(folder, ["-i", "-a", "transparent_hugepage=never"], 1000, ITERATIONS, ["real-time"], log_every=10)


@pytest.fixture(scope="module")
def recordings(folder, results):
    return {
        name: Recording(folder / name, [it.batch for it in frames_of(folder / f"{name}.btr")])
        for name in ("learning", *results)
    }


def test_both_threads_loops_are_learnt(folder, results):
    loops = yaml.safe_load((folder / "loops.yaml").read_text())["loops"]
    assert sorted([f"{step['op']} {step['object']}" for step in loop["steps"]] for loop in loops) == [
        ["read /srv/loop/actuator", "receive socket", "write /srv/loop/sensor", "write /srv/loop/log"],
        ["read /srv/loop/sensor", "write /srv/loop/actuator", "send socket"],
    ]


def test_each_deviation_is_named_and_nothing_else(results, recordings):
    assert [results["real-time"][key] for key in ("unreported", "others", "lost")] == [0, 0, 0]
    details = [edge.detail.partition(": ")[2] for edge in recordings["real-time"].edges if edge.op == "recorded"]
    kinds = ["send in place of step 2", "read in place of step 1", "write late for step 2"]
    assert [detail.partition(",")[0] for detail in details] == kinds * 2


def test_runs_account_for_every_operation_and_a_deviating_iteration_stands_alone(recordings):
    recording = recordings["real-time"]
    late = next(edge for edge in recording.edges if "late" in edge.detail)
    own = [edge for edge in recording.edges if edge.thread == late.thread]
    sensor, counts = recording.node("file:/srv/loop/sensor"), Counter()
    for edge in own:
        counts["sensor" if edge.source == sensor.id else edge.op] += edge.count
    assert [counts[key] for key in ("sensor", "send", "transfer")] == [ITERATIONS - 2, ITERATIONS, ITERATIONS]
    assert len(own) < 12 * DEVIATIONS + 30
    alone = [edge.op for edge in sorted(own, key=lambda edge: edge.first) if abs(edge.first - late.first) < 500_000]
    assert [op for op in alone if op not in ("recorded", "transfer")] == ["read", "write", "send"]


@pytest.mark.parametrize(
    ("direction", "file"), [("backward", "report"), ("forward", "calibration"), ("forward", "secret")]
)
def test_traces_stay_the_same(recordings, direction, file):
    whole, templated = (
        recordings[name].trace(direction, f"file:/srv/loop/{file}") for name in ("learning", "real-time")
    )
    in_work = [{path for path in paths_in(it) if path.startswith(b"/srv/loop/")} for it in (whole, templated)]
    assert in_work[0] == in_work[1] >= {b"/srv/loop/report", b"/srv/loop/sensor"}
    assert Counter(node.kind for node in whole.nodes) == Counter(node.kind for node in templated.nodes)


def test_the_reader_has_its_priority(results):
    assert results["real-time"]["reader"][0] == 50
