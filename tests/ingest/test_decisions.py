import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail_graph.model.runs import Run
from backtrail_graph.model.types import SECOND
from backtrail_ingest.builder import build
from backtrail_ingest.stream.events import Batch, LevelChange, Loss
from backtrail_ingest.stream.frames import decode_frame, encode_frame
from tests.support.scene import EPOCH, Scene, ask, envelope, reached


class Attempts(Scene):
    """A shell that came in over the network is denied a write, a connection and a signal."""

    def __init__(self):
        super().__init__()
        server = self.process("/usr/sbin/nginx")
        self.entry = self.accept(server, ("10.0.0.5", 80), ("203.0.113.66", 40000))
        self.shell = self.spawn(server, "/usr/bin/dash")
        self.table, self.daemon = self.file("/etc/crontab"), self.process("/usr/sbin/cron")
        self.peer = self.socket((None, None), ("192.0.2.7", 443))
        self.decide(self.shell, self.table, "strays", "write")
        self.decide(self.shell, self.peer, "pivots", "connect", "192.0.2.7:443")
        self.decide(self.shell, self.daemon, "keep-cron", "signal", "SIGKILL")
        self.read(self.daemon, self.table)
        self.read(self.daemon, self.file("/etc/shadow"))
        self.job = self.spawn(self.daemon, "/usr/bin/backup")


@pytest.mark.parametrize("exact", [True, False])
def test_an_attempt_is_an_effect_that_leads_no_further(any_store, exact):
    host = Attempts()
    host.into(any_store)
    trace = ask(any_store, "forward", f"id:{host.id(host.shell)}", exact=exact)
    assert {node.id for node in trace.nodes} == set(map(host.id, (host.shell, host.table, host.peer, host.daemon)))
    assert [(edge.op, edge.detail) for edge in trace.edges] == [
        ("denied", "strays: write"),
        ("denied", "pivots: connect 192.0.2.7:443"),
        ("denied", "keep-cron: signal SIGKILL"),
    ]
    assert trace.omitted == []
    assert exact or [item.category for item in trace.impact] == ["process_alive"]


@pytest.mark.parametrize("exact", [True, False])
def test_the_target_of_an_attempt_leads_back_to_why_it_was_tried(store, exact):
    host = Attempts()
    host.into(store)
    for selector in ("file:/etc/crontab", "ip:192.0.2.7"):
        assert host.id(host.entry) in {node.id for node in ask(store, "backward", selector, exact=exact).nodes}
    assert host.id(host.shell) not in {it.id for it in ask(store, "backward", "exe:/usr/bin/backup", exact=exact).nodes}


def test_a_flow_beside_a_decision_still_counts(store):
    host = Attempts()
    host.decide(host.shell, host.table, "watch-cron", "write", outcome="alert")
    host.write(host.shell, host.table)
    reader = host.process("/usr/bin/cat")
    host.read(reader, host.table)
    host.into(store)
    assert host.id(reader) in reached(store, "forward", "exe:/usr/bin/dash")
    assert host.id(host.shell) in reached(store, "backward", "exe:/usr/bin/cat")
    impact = ask(store, "forward", "exe:/usr/bin/dash").impact
    assert [item.node.path for item in impact if item.category == "persistence"] == [b"/etc/crontab"]


def test_a_burst_keeps_every_edge_and_folds_its_findings():
    host = Scene()
    process, folder = host.process("/usr/bin/touch"), host.file("/tmp")
    for number in range(2000):
        host.decide(process, folder, "unsafe-modes", "create", f"{number} 0666")
    host.decide(process, folder, "audit", "chmod", outcome="recorded")
    host.decide(process, folder, "newer", "chmod", outcome="quarantined")
    update = build(decode_frame(encode_frame(host.cut())))
    assert len({edge.key for edge in update.edges}) == 2001
    assert [it.message for it in update.findings[-2:]] == [
        "Denied: create 8 0666",
        "Denied (and 1,990 more): create 9 0666",
    ]
    assert len(update.findings) == 10
    assert [(gap.reason, gap.count) for gap in update.gaps] == [("unknown_events", 1)]


def test_an_escalation_is_something_that_the_process_did():
    host = Scene()
    host.process("/usr/bin/dash")
    batch = host.cut()
    batch.events += [
        LevelChange(0, 5, "full", 300 * SECOND, "rule:strays"),
        LevelChange(None, 6, "vital", None, "budget"),
    ]
    (edge,) = build(decode_frame(encode_frame(batch))).edges
    assert (edge.source, edge.op, edge.detail) == (edge.target, "level", "full for 300 s, by the rule strays")


def test_a_trace_lists_what_was_hidden_while_it_matters(any_store):
    host = Scene()
    shell = host.process("/usr/bin/dash")
    early = host.create(shell, "/tmp/early")
    host.wait(60)
    for _ in range(3):
        host.cut().envelope.hidden = [
            Loss(cause, 5, host.now, host.now + 1) for cause in ("level", "rule:noise", "budget")
        ]
        host.wait(1)
    host.create(shell, "/tmp/late")
    host.into(any_store)
    host.into(any_store, "a second import")
    assert ask(any_store, "backward", f"id:{host.id(early)}", at=EPOCH + SECOND).omitted == []
    assert [(it.reason, it.count, it.message) for it in ask(any_store, "backward", "file:/tmp/late").omitted] == [
        ("cpu_budget", 15, "the CPU budget hid operations"),
        ("rules", 15, "a level below full hid operations"),
        ("rules", 15, "the rule noise hid operations"),
    ]


@given(
    st.lists(st.tuples(st.sampled_from(["level", "budget", "rule:a"]), st.integers(0, 9000)), min_size=40, max_size=90)
)
def test_a_run_keeps_few_stretches_and_forgets_nothing_hidden(reports):
    moments = [Loss(cause, 1, EPOCH + at * SECOND, EPOCH + at * SECOND) for cause, at in reports]
    updates = [build(Batch(envelope(hidden=[moment]))) for moment in moments]
    run = Run(updates[0].writer, "")
    for update in updates:
        run.add(update, 0)
    assert len(run.hidden) <= 32
    assert sum(gap.count for gap in run.hidden) == len(moments)
    assert all(any(gap.first <= moment.first <= gap.last for gap in run.hidden) for moment in moments)
