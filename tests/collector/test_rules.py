"""Rules in the kernel. An attempt whose name starts with ok must succeed, and every other must be refused."""

import hashlib
from collections import Counter
from itertools import groupby
from signal import SIGINT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from backtrail_graph.model.types import SECOND
from backtrail_ingest.stream.events import Decision, Description, LevelChange
from tests.collector.guest import leak_in

pytestmark = pytest.mark.guest

VITAL = {"fork", "connect", "accept", "setuid"}
CHANGES = {"create", "write", "rename", "unlink"}


def assert_refused(endings, error):
    assert endings == {name: "ok" if name.startswith("ok") else error for name in endings}


def skip_without_lsm(boot):
    if not boot.has_lsm:
        assert "unknown_code needs BPF-LSM" in boot.log
        pytest.skip("rules about unknown code are refused without BPF-LSM")


def decided(recording, rule):
    return [(event.outcome, event.op, event.detail) for event in recording.events(Decision) if event.rule == rule]


def edges_of(recording, pid):
    """Those that the process caused, but for what it inherited and what it said to the scene."""
    (image,) = recording.images(pid)
    return [edge for edge in recording.edges_into(image) + recording.edges_from(image) if edge.op != "map"]


def was_read(recording, path):
    return any(edge.op == "read" for node in recording.find(f"file:{path}") for edge in recording.edges_from(node))


@pytest.mark.parametrize(
    ("scene", "error"),
    [
        ("modes", "EPERM"),
        ("setuid_programs", "EPERM"),
        ("connecting", "EPERM"),
        ("signalling", "EPERM"),
        ("protected_process", "EPERM"),
        ("folders", "EROFS"),
        ("who", "EPERM"),
        ("known_code", "EPERM"),
        ("earlier_module", "EACCES"),
    ],
)
def test_there_is_no_way_around(ruled, scene, error):
    if scene == "known_code":
        skip_without_lsm(ruled)
    assert_refused(ruled.notes(scene), error)


def test_the_manuals_rule_keeps_the_collector_through_every_signal(ruled):
    assert ruled.notes("every_signal") == [SIGINT, SIGKILL, SIGTERM, SIGSTOP]


def test_listening(ruled):
    notes = ruled.notes("listening")
    assert notes["ssh"] == ["nc: listen: Operation not permitted\n"] * 2
    assert_refused(notes["ports"], "EACCES")


def test_each_refusal_says_what_was_tried(judged):
    assert [(op, detail) for _, op, detail in decided(judged, "unsafe-modes")] == [
        ("chmod", "4755"),
        ("chmod", "0666"),
        ("setxattr", "0646"),
        ("setxattr", "0756"),
        ("create", "new 0666"),
        ("create", "new 4755"),
        ("create", "new 0666"),
        ("create", "new 0777"),
        ("create", "new 0666"),
        ("create", "4700"),
    ]
    assert Counter(decided(judged, "pivots")) == {
        ("denied", "connect", "192.0.2.7:7000"): 4,
        ("denied", "connect", "[2001:db8::7]:7000"): 1,
        ("denied", "send", "192.0.2.7:7000"): 3,
        ("denied", "send", "[2001:db8::7]:7000"): 1,
    }
    assert decided(judged, "ssh-tunnels") == [("denied", "listen", "port 7002")] * 2
    signals = [detail for _, _, detail in decided(judged, "keep-collector")]
    # Closing the pipe may make it ready once more.
    assert signals[:7] == ["SIGKILL", "SIGTERM", "SIGSTOP", "SIGKILL", "SIGKILL", "", "SIGKILL"]


def test_a_refusal_leads_to_its_target_and_is_no_flow(judged):
    ops = Counter(edge.op for edge in judged.edges_into(judged.node("file:/srv/modes/own")))
    assert (ops["denied"], ops["chmod"]) == (3, 1)
    assert not [edge for edge in judged.edges if edge.op == "signal" and edge.detail == "SIGSTOP"]
    assert judged.avoidably_lost() == []


def test_a_reload_leaves_no_gap_and_a_bad_file_changes_nothing(ruled, judged):
    notes = ruled.notes("reloading")
    assert set(notes["endings"]) == {"EPERM"}
    rules = [event.rule for event in judged.events(Decision) if event.rule in ("before", "after")]
    assert ([rule for rule, _ in groupby(rules)], len(rules)) == (["before", "after"], len(notes["endings"]))
    refusal = "/etc/collector.yaml:4: a port is a number from 1 to 65535, not 99999"
    assert refusal in notes["said"]
    assert refusal in {batch.envelope.rules.refused for batch in judged.batches if batch.envelope.rules}


def test_the_service_manager_can_stop_a_protected_collector(judged):
    assert decided(judged, "keep") == [("denied", "signal", "SIGTERM")]
    assert judged.batches[-1].envelope.final


def test_without_enforce_a_rule_only_reports(ruled, judged):
    assert ruled.notes("reloading")["reported"] == "ok"
    assert decided(judged, "reports") == [("would_deny", "chmod", "4600")]
    code = [("would_deny", "exec", ""), ("denied", "exec", "")]
    assert decided(judged, "known-code")[:2] == (code if ruled.has_lsm else [])


def test_an_unknown_script_is_refused_once_the_kernel_can_hash_it(ruled):
    skip_without_lsm(ruled)
    notes = ruled.notes("known_scripts")
    assert notes["first_run"] == (not notes["kernel_waits"])
    assert notes["ran"] == {name: name.startswith("ok") for name in notes["ran"]}


def test_only_a_known_module_loads(ruled, judged):
    skip_without_lsm(ruled)
    assert decided(judged, "known-modules") == [("denied", "module", "")] * 2
    assert {edge.detail for edge in judged.edges if edge.op == "module"} & {"ts_bm", "ts_kmp"} == {"ts_bm"}


def test_each_level_adds_to_the_one_below(ruled, judged):
    ops = {level: {edge.op for edge in edges_of(judged, pid)} for level, pid in ruled.notes("levels").items()}
    assert ops == {"vital": VITAL, "standard": VITAL | CHANGES, "full": VITAL | CHANGES | {"read", "send", "receive"}}


def test_record_and_ignore(ruled, judged):
    names = {judged.node(f"file:/srv/choosing/{name}").id: name for name in ("secret", "other", "cache/keep/a")}
    seen = {}
    for uid, pid in ruled.notes("choosing").items():
        edges = edges_of(judged, pid)
        seen[uid] = sorted(names[edge.source] for edge in edges if edge.op == "read")
        seen[uid] += [edge.op for edge in edges if edge.op == "send"]
    assert seen == {
        "6": ["cache/keep/a", "secret", "send"],
        "7": ["cache/keep/a", "secret"],
        "8": ["cache/keep/a", "other", "secret", "send"],
    }
    assert decided(judged, "modes") == [("recorded", "chmod", "2644")]
    hidden = Counter()
    for loss in (loss for batch in judged.batches for loss in batch.envelope.hidden):
        hidden[loss.reason] += loss.count
    assert hidden["rule:probes"] == 3
    assert set(hidden) == {"level", "budget", "rule:quiet-user", "rule:cache", "rule:probes", "refusal_rate"}


def test_a_precursor_raises_its_tree_for_a_time(judged):
    names = "before", "secret", "child", "orphan", "bystander", "late"
    assert [name for name in names if was_read(judged, f"/srv/escalation/{name}")] == ["secret", "child", "orphan"]
    assert decided(judged, "strays")[0] == ("escalated", "read", "")
    assert {(it.cause, it.level, it.span) for it in judged.events(LevelChange) if it.cause.startswith("rule:")} == {
        ("rule:strays", "full", 3600 * SECOND),
        ("rule:reads", "full", 300 * SECOND),
        ("rule:briefly", "full", SECOND),
        ("rule:peeks", "full", 60 * SECOND),
        ("rule:guesses", "full", 60 * SECOND),
    }
    assert decided(judged, "shells") == [("alert", "exec", "")]


def test_a_flow_that_was_hidden_is_recorded_as_soon_as_the_rules_want_it(ruled, judged):
    ruled.notes("hidden_no_longer")
    names = "hidden", "escalated", "other_user", "moved", "kept/linked", "reloaded"
    assert [name for name in names if not was_read(judged, f"/srv/hidden_no_longer/{name}")] == ["hidden"]


def test_alerts_about_changes_are_the_same_with_and_without_hooks_of_their_own(ruled, judged):
    for pids in ruled.notes("alerting").values():
        alerted = {name for name, pid in pids.items() if any(edge.op == "alert" for edge in edges_of(judged, pid))}
        assert alerted == {name for name in pids if not name.startswith("ok")}


def test_an_escalation_covers_a_shared_mapping_that_is_older(ruled, judged):
    ruled.notes("escalated_with_a_mapping")
    assert {"read", "map"} <= leak_in(judged, "escalated_with_a_mapping")[1]


def test_a_rule_has_each_version_of_a_file_hashed(judged):
    hashes = {event.facts.sha256 for event in judged.events(Description)}
    one, two, unread = (hashlib.sha256(text).hexdigest() for text in (b"one\n", b"two\n", b"other\n"))
    assert (one in hashes, two in hashes, unread in hashes) == (True, True, False)
    assert judged.node(f"sha256:{two}").id == judged.node("file:/srv/measuring/conf/site").id


def test_the_budget_lowers_the_level_and_says_so(judged):
    assert [event.level for event in judged.events(LevelChange) if event.cause == "budget"][:2] == ["standard", "vital"]
