"""What was tried: refusals, sign-ins and failed sign-ins."""

from collections import defaultdict

import pytest

from backtrail_graph.model.operations import SIGN_INS
from backtrail_graph.stores import open_store
from backtrail_graph.tracking.reader import Reader
from backtrail_query.overview.schemas import OverviewQuery
from backtrail_query.overview.service import overview
from tests.collector.test_rules import decided, was_read

pytestmark = pytest.mark.guest


def refusals_of(recording, pid):
    edges = [edge for edge in recording.edges_from(recording.images(pid)[0]) if edge.op == "refused"]
    with open_store(recording.folder) as store:
        targets = store.nodes({edge.target for edge in edges})
    return [(targets[edge.target].path.decode(), edge.detail) for edge in edges]


def page_of(recording, user):
    with open_store(recording.folder) as store:
        return overview(Reader(store), OverviewQuery(user=user, limit=1000), None)


def test_each_refusal_is_one_attempt_with_its_target_and_error(ruled, judged):
    folder = "/srv/refusals"
    assert {name: refusals_of(judged, pid) for name, pid in ruled.notes("refusals").items()} == {
        "read": [(f"{folder}/secret", "EACCES: read")],
        "write": [(f"{folder}/file", "EACCES: write")],
        "exec": [(f"{folder}/program", "EACCES: exec")],
        "create": [(folder, "EACCES: create new")],
        "search": [(f"{folder}/closed", "EACCES: read closed/deep/key")],
        "read-only": [(f"{folder}/point", "EROFS: create point/new")],
        "mkdir": [(folder, "EACCES: create folder")],
        "mknod": [(folder, "EACCES: create fifo")],
        "symlink": [(folder, "EACCES: create link")],
        "link": [(folder, "EACCES: link link")],
        "unlink": [(f"{folder}/file", "EACCES: unlink")],
        "rmdir": [(f"{folder}/closed", "EACCES: unlink")],
        "rename": [(f"{folder}/file", "EACCES: rename")],
        "truncate": [(f"{folder}/file", "EACCES: truncate")],
        "chmod": [(f"{folder}/file", "EPERM: chmod")],
        "chown": [(f"{folder}/file", "EPERM: chown")],
        "setxattr": [(f"{folder}/file", "EPERM: setxattr")],
        "mount": [(f"{folder}/open", "EPERM: mount")],
        "open under a module": [(f"{folder}/file", "EACCES: read")],
        "unlink under a module": [(f"{folder}/open/own", "EACCES: unlink")],
        "missing": [],
        "only asking": [],
    }


def test_a_refusal_is_no_flow(ruled, judged):
    reader = judged.images(ruled.notes("refusals")["read"])[0]
    assert reader.id not in {node.id for node in judged.trace("forward", "file:/srv/refusals/secret").nodes}
    assert reader.id in {node.id for node in judged.trace("backward", "file:/srv/refusals/secret").nodes}


def test_a_flood_of_refusals_is_bounded_and_counted_and_hides_no_other_users(ruled, judged):
    notes = ruled.notes("flood_of_refusals")
    recorded = len(refusals_of(judged, notes["pid"]))
    counted = sum(it.count for batch in judged.batches for it in batch.envelope.hidden if it.reason == "refusal_rate")
    assert 256 <= recorded <= 257 + 4 * notes["seconds"]
    assert recorded + counted == notes["tried"]
    assert "EACCES: exec" in {
        edge.detail for edge in judged.edges_into(judged.node("file:/srv/flood_of_refusals/secret"))
    }


def test_a_rule_escalates_on_a_refusal_whatever_the_rate(judged):
    assert decided(judged, "peeks") == [("escalated", "read", "EACCES")]
    assert [was_read(judged, f"/srv/flood_of_refusals/{name}") for name in ("before", "after")] == [False, True]


def test_each_sign_in_and_each_failure_is_recorded_once(ruled, judged):
    assert ruled.notes("sign_ins") == [0, 0, 255, 0]
    edges = sorted((edge for edge in judged.edges if edge.op in SIGN_INS), key=lambda edge: edge.first)
    with open_store(judged.folder) as store:
        sources = store.nodes({edge.source for edge in edges})
    seen = defaultdict(list)
    for edge in edges:
        facts = sources[edge.source].facts
        seen[facts.remote_ip or facts.comm.decode()].append((edge.op, edge.detail))
    seen.pop("198.51.100.1", None)  # the profiles' scene
    wrong, right = ("login_failed", "ann by password"), ("login", "ann by password")
    assert seen == {
        "127.0.0.2": [wrong, wrong, right],
        "127.0.0.3": [("login", "ann")],
        "127.0.0.4": [("login_failed", "ann")],
        "127.0.0.5": [wrong, right],
        "login": [wrong, right],
        "su": [wrong],
        "192.0.2.8": [wrong],
        "2001:db8::8": [("login", "ann")],
    }


def test_a_sign_in_is_on_the_connection_that_sshd_accepted(judged):
    (socket,) = [node for node in judged.find("ip:127.0.0.3") if node.facts.role == "server"]
    assert [edge.op for edge in judged.edges_from(socket) if edge.op != "receive"] == ["accept", "login"]
    assert any(node.facts.user == b"ann" for node in judged.trace("forward", f"id:{socket.id}").nodes)


def test_rules_act_on_sign_ins(judged):
    assert set(decided(judged, "guesses")) == {("escalated", "login_failed", "")}
    assert was_read(judged, "/srv/sign_ins/secret")
    assert decided(judged, "sessions") == [("alert", "login", "")]


def test_both_show_on_a_users_page(judged):
    ann = page_of(judged, "ann")
    assert ("ann from 127.0.0.2", "password") in {(row.title, row.detail) for row in ann.logins}
    assert ("127.0.0.2", 2) in {(row.title, row.count) for row in ann.failures}
    (row,) = page_of(judged, "1004").refusals
    assert (row.title, row.detail.split()[0], row.detail.split()[-1]) == (
        "/srv/flood_of_refusals/secret",
        "exec,",
        "EACCES",
    )
