"""The collector's reduction, held to taint on random concurrent workloads.

Calls overlap, so their true order is not known. An exact trace must reach every worker whose data really arrived, and
none that brute-force taint does not reach when each call may have happened at any moment between its start and its end,
unless it passes an edge that is marked as an interval.
"""

import pytest

from tests.collector.guest import Boot
from tests.support.taint import Call, tainted

pytestmark = [pytest.mark.guest, pytest.mark.long]

END = 2**63


@pytest.fixture(scope="module")
def boot(tmp_path_factory):
    return Boot(tmp_path_factory.mktemp("workloads"), ["concurrent_work.py"]).finish()


def calls_of(workers):
    return [
        Call(op, *((worker["pid"], channel) if op == "write" else (channel, worker["pid"])), first, last, 0)
        for worker in workers
        for op, channel, first, last in worker["calls"]
    ]


def really_flowed(workers):
    """Returns the pairs of pids from the first of which data arrived at the second."""
    return {(a["pid"], b["pid"]) for bit, a in enumerate(workers) for b in workers if b["known"] >> bit & 1}


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_an_exact_trace_reaches_what_really_flowed_and_nothing_that_could_not(boot, direction):
    recording = boot.recording("workloads")
    flows = impossible = 0
    for workers in boot.notes("random_workloads"):
        pids, calls, pairs = {worker["pid"] for worker in workers}, calls_of(workers), really_flowed(workers)
        for pid in pids:
            trace = recording.trace(direction, f"pid:{pid}")
            reached = {node.facts.pid for node in trace.nodes} & pids
            real = {other for other in pids if ((other, pid) if direction == "backward" else (pid, other)) in pairs}
            possible = tainted(calls, pid, direction, END if direction == "backward" else 0) & pids
            assert real <= reached
            assert reached <= possible or any(edge.interval for edge in trace.edges)
            flows += len(real) - 1
            impossible += len(pids - possible)
    assert min(flows, impossible) >= 10, "the workloads put neither bound to the test"
