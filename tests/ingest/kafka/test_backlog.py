from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from backtrail_ingest.kafka.backlog import Backlog, PendingFrame

arrivals = st.lists(st.tuples(st.integers(0, 2), st.sampled_from([b"a", b"b", b"c"]), st.integers(0, 5000)))


def filled(arriving, capacity=2**30):
    backlog = Backlog(capacity)
    frames = [PendingFrame(part, offset, key, bytes(size), 0) for offset, (part, key, size) in enumerate(arriving)]
    for frame in frames:
        backlog.add(frame)
    return backlog, frames


@given(arrivals, st.lists(st.integers(1, 5)))
def test_no_offset_is_committed_past_a_frame_that_waits(arriving, turns):
    backlog, waiting = filled(arriving)
    ends = {frame.partition: frame.offset + 1 for frame in waiting}
    for turn in turns:
        for frame in list(islice(backlog.in_fair_order(), turn)):
            assert frame is next(it for it in waiting if (it.partition, it.key) == (frame.partition, frame.key))
            backlog.remove(frame)
            waiting.remove(frame)
        lowest = {frame.partition: frame.offset for frame in reversed(waiting)}
        assert backlog.resume_points() == ends | lowest


def test_many_small_frames_count_as_one_large_one():
    backlog, _ = filled([(0, b"noisy", 100_000)] * 50 + [(0, b"quiet", 700)] * 50)
    assert [frame.key for frame in islice(backlog.in_fair_order(), 52)] == [b"noisy", *[b"quiet"] * 50, b"noisy"]


def test_only_the_partition_that_fills_the_backlog_is_paused():
    backlog, _ = filled([(0, b"noisy", 100_000)] * 10 + [(1, b"quiet", 700)] * 50, capacity=1_000_000)
    assert backlog.overfull() == {0}
    backlog.forget({0})
    assert (backlog.overfull(), backlog.resume_points()) == (set(), {1: 10})
