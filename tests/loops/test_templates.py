import random
import subprocess

import pytest

from backtrail_ingest.loops.learn import as_templates, learn_loops
from backtrail_ingest.rules.replay import Replay
from tests.collector.guest import COLLECTOR, make
from tests.support.scene import MS, Scene


def periodic(steps, *, iterations=100, period=100, stray_every=0, count=1, program="/opt/control"):
    """Each step is an op and a path, and takes 1 ms."""
    host, jitter = Scene(), random.Random(1)
    process, stray = host.process(program), host.file("/etc/localtime")
    files = {path: host.file(path) for _, path in steps}
    for number in range(iterations):
        began = host.now
        for op, path in steps:
            getattr(host, op)(process, files[path], thread=7, count=count)
        if stray_every and number % stray_every == 0:
            host.read(process, stray, thread=7)
        host.now = began + period * MS + jitter.randrange(MS)
    host.cut(final=True)
    return host


@pytest.mark.parametrize(
    "steps",
    [
        [("read", "/in")],
        [("read", "/in"), ("write", "/out")],
        [("write", "/out")] * 3,
        [("read", "/a"), ("write", "/b"), ("read", "/a"), ("write", "/c")],
        [("read", "/a")] * 15 + [("write", "/b")],
    ],
    ids=len,
)
@pytest.mark.parametrize("stray_every", [0, 40])
def test_a_loop_begins_after_its_pause(store, steps, stray_every):
    (loop,) = learn_loops(Replay(periodic(steps, stray_every=stray_every).batches, store), 0.1)
    assert [step[:2] for step in loop.steps] == steps
    assert 89_000 < loop.steps[0].least < 100_000 < 101_000 < loop.steps[0].most < 112_000
    assert all(step.least == 0 and 11_000 <= step.most < 11_200 for step in loop.steps[1:])


@pytest.mark.parametrize("every", [2, 3, 6, 10, 25])
@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("usually_logs", [False, True])
def test_a_step_that_only_some_iterations_take_is_learnt(store, every, place, usually_logs):
    host = Scene()
    process = host.process("/opt/control")
    sensor, actuator, state, log = map(host.file, ("/sensor", "/actuator", "/state", "/log"))
    for number in range(200):
        began, steps = host.now, [(host.read, sensor), (host.write, actuator), (host.write, state)]
        if (number % every == 0) != usually_logs:
            steps.insert(place, (host.write, log))
        for act, file in steps:
            act(process, file, thread=7)
        host.now = began + 100 * MS
    host.cut(final=True)
    (loop,) = learn_loops(Replay(host.batches, store), 0.1)
    assert loop.coverage > 0.99
    assert {step.object for step in loop.steps} == {"/sensor", "/actuator", "/state", "/log"}
    assert {step.object for step in loop.steps if step.optional} <= {"/log"}


def test_the_share_that_a_template_covers_is_stated(store):
    loops = learn_loops(Replay(periodic([("read", "/in"), ("write", "/out")], stray_every=25).batches, store), 0.1)
    assert f"covers {200 / 204:.1%} of" in "".join(as_templates(loops))


@pytest.mark.parametrize("flaw", [{"iterations": 15}, {"count": 5}, {"program": b"/opt/\xff"}])
def test_nothing_is_learnt_from_a_short_or_reduced_record(store, flaw):
    assert learn_loops(Replay(periodic([("read", "/in"), ("write", "/out")], **flaw).batches, store), 0.1) == []


def refusal(tmp_path, text):
    """The templates are read before the kernel is touched, and the bad address after them stops the start."""
    make("collector")
    (tmp_path / "loops.yaml").write_text(text)
    settings = {"LOOPS_FILE": "loops.yaml", "STATE_DIR": "state", "LISTEN": "no port"}
    env = {f"BACKTRAIL_COLLECTOR_{key}": value for key, value in settings.items()}
    done = subprocess.run([COLLECTOR, "--output", "out"], env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("", "", "listen"),
        ("op: read", "op: open", "loops.yaml:8: op must be"),
        ('object: "/', 'object: "', "loops.yaml:8: object must be"),
        ("least: ", "least: 9", "loops.yaml:8: most is less than least"),
        ("us}", "}", "loops.yaml:8: a time is"),
        ("us}", "us, optional: true}", "loops.yaml:8: the first step cannot be optional"),
        ("    then: record\n", "", "loops.yaml:4: a loop needs then"),
    ],
)
def test_the_collector_reads_what_is_learnt_and_names_a_bad_line(store, tmp_path, old, new, cause):
    loops = learn_loops(Replay(periodic([("read", '/a "b" #é, {c}')], program="/opt/a b").batches, store), 0.1)
    assert cause in refusal(tmp_path, "\n".join(as_templates(loops)).replace(old, new))
