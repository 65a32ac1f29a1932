"""Random streams of events, and brute-force taint over them: the truth to which the product is held."""

from typing import NamedTuple

from hypothesis import strategies as st

from backtrail_ingest.stream.events import Object, ObjectKind
from tests.support.scene import EPOCH, MS

PROCESSES = [Object(ObjectKind.PROCESS, b"p%d" % n, pid=n + 1) for n in range(3)]
FILES = [Object(ObjectKind.FILE, b"f%d" % n) for n in range(3)]


class Call(NamedTuple):
    op: str
    source: Object
    target: Object
    first: int
    last: int
    thread: int


@st.composite
def streams(draw, longest=60):
    """Few nodes and many events, so that repeats, cycles and shared mappings are common."""
    process, file = st.sampled_from(PROCESSES), st.sampled_from(FILES)
    shapes = st.one_of(
        st.tuples(st.just("read"), file, process),
        st.tuples(st.just("write"), process, file),
        st.tuples(st.sampled_from(["read", "read", "map"]), file, process),
        st.tuples(st.sampled_from(["write", "write", "chmod", "map"]), process, file),
        st.tuples(st.just("signal"), process, process),
    )
    calls = []
    for tick, (op, source, target) in enumerate(draw(st.lists(shapes, min_size=1, max_size=longest)), 1):
        first = EPOCH + tick * MS
        span = draw(st.integers(0, 8)) * MS + MS // 2 if op == "map" else 0
        calls.append(Call(op, source, target, first, first + span, draw(st.integers(1, 2))))
    return calls


def feed(calls, reducer, cut_every=1000):
    """A mapping is reported when it begins and again when it ends."""
    reports = [(call.last, call, call.last) for call in calls]
    reports += [(call.first, call, None) for call in calls if call.op == "map"]
    for index, (_, call, last) in enumerate(sorted(reports, key=lambda report: report[0]), 1):
        reducer.flow(call.op, call.source, call.target, call.first, last, thread=call.thread)
        if index % cut_every == 0:
            reducer.batcher.flush()
    reducer.batcher.flush(final=True)


def tainted(calls, start, direction, at):
    """Plays every moment in turn, and lets the taint spread over the flows that are open in it."""
    backward = direction == "backward"
    moments = {time for call in calls for time in (call.first, call.last)} | {at}
    found = {start}
    for moment in sorted((m for m in moments if (m <= at if backward else m >= at)), reverse=backward):
        open_now = [call for call in calls if call.first <= moment <= call.last]
        for _ in open_now:
            found |= {
                c.source if backward else c.target for c in open_now if (c.target if backward else c.source) in found
            }
    return found
