from collections import Counter
from itertools import groupby
from pathlib import PurePath

import msgspec
import pytest

pytestmark = pytest.mark.guest


def events_in(sent):
    data, events = bytes.fromhex(sent), []
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        events += msgspec.msgpack.decode(data[4:end])
        data = data[end:]
    return events


def opened(sent):
    """The names of the files that were opened, among the other events' own."""
    return [PurePath(it["path"].decode()).name if "path" in it else it["event"] for it in events_in(sent)[1:]]


def test_a_command_is_seen_whatever_the_hosts_level(ruled):
    ready, *events = events_in(ruled.notes("monitored_command")["everything"])
    file, shell = b"/srv/monitored_command/file", b"/opt/busybox-shell"
    assert (ready["event"], ready["data"]) == ("ready", 4)
    # Linux 6.1 asks twice whether sendfile may read.
    assert [event for event, _ in groupby(it for it in events if it.get("path") == file)] == [
        {"event": "create", "path": file},
        {"event": "open", "path": file, "detail": "rw"},
        {"event": "write", "path": file, "size": 10, "data": b"0123"},
        {"event": "read", "path": file, "size": 6, "data": b"123"},
        {"event": "read", "path": file},
        {"event": "rename", "path": file},
    ]
    assert {"event": "connect", "detail": "127.0.0.1:7009"} in events
    assert [event["event"] for event in events if event.get("path") == shell] == ["load", "exec"]
    assert [event["detail"] for event in events if event["event"] == "exit"] == ["exit 3", "exit 0"]
    assert sum(event["event"] == "fork" for event in events) == 1


def test_an_orphan_stays_watched(ruled):
    assert events_in(ruled.notes("monitored_command")["orphan"])[1:] == [
        {"event": "open", "rule": "here", "path": b"/srv/monitored_command/secret"}
    ]


def test_privileged_and_foreign_processes_are_dark(ruled):
    assert opened(ruled.notes("dark_processes")) == ["plain", "dark", "dark", "dark", "dark", "visible", "back"]


def test_a_command_cannot_hide_by_making_itself_undumpable(ruled):
    assert opened(ruled.notes("hiding_command")["undumpable"]) == ["undumpable", "child"]


def test_a_setuid_program_is_dark_until_it_drops_its_rights_or_exits(ruled):
    notes = ruled.notes("hiding_command")
    assert opened(notes["dropping"]) == ["dark", "visible", "dropped"]
    dark, ended = events_in(notes["staying_root"])[1:]
    assert (dark["event"], ended) == ("dark", {"event": "exit", "detail": "exit 0"})


def test_root_can_monitor_anyone(ruled):
    notes = ruled.notes("roots_monitors")
    assert (opened(notes["command"]), opened(notes["workers"])) == (["page", "secret"], ["secret"])


def test_processes_wait_for_a_monitor_that_is_behind_until_it_catches_up_or_leaves(ruled):
    notes = ruled.notes("waiting_monitors")
    counts = Counter(opened(notes["caught_up"]))
    if not ruled.has_lsm:
        del counts["skipped"]  # for whichever process
    assert counts == {"open": 60_000}
    assert notes["released"] == 0


@pytest.mark.parametrize(("choice", "said", "failures"), [("lose", "lost", set()), ("refuse", "refused", {"EAGAIN"})])
def test_a_slow_monitor_can_account_for_every_operation(ruled, choice, said, failures):
    sent, endings = ruled.notes("slow_monitors")[choice]
    counts = Counter()
    for event in events_in(sent)[1:]:
        counts[event["event"]] += event.get("count", 1)
    assert (set(counts), set(endings)) == ({"open", said}, {"ok"} | failures)
    assert counts["open"] + counts["lost"] == endings["ok"]
    assert counts["refused"] == endings.get("EAGAIN", 0)


def test_the_newer_monitor_is_blind_where_it_would_close_a_cycle(ruled):
    notes = ruled.notes("monitors_of_monitors")
    assert (opened(notes["older"]), opened(notes["newer"])) == (["newer", "other"], ["other"])


def test_bad_requests_and_the_admins_limits(ruled):
    answers = {name: events_in(sent) for name, sent in ruled.notes("refused_monitors").items()}
    assert answers["narrowed"] == [{"event": "ready", "data": 256, "events": ["exit"]}]
    assert [event["event"] for event in answers["through_a_link"]] == ["ready"]
    assert {name: first["message"] for name, (first,) in answers.items() if first["event"] == "error"} == {
        "bad_field": "request:1: there is no field called colour",
        "deny": "request:1: a monitor's rule takes then: record, and no unknown_code, refused or sign_in",
        "dots": "/root/../etc must not go through ..",
        "long": "a request is one line of at most 8192 bytes",
        "foreign_pid": "user 1000 may not see process 1: it is another user's, privileged or not dumpable",
        "no_pid": "there is no process 4000000",
        "wait_for_all": "when_behind: wait needs a pid or a command",
        "no_user": "request:1: /etc/passwd has no user called nemo",
        "forbidden_event": "this host lets monitors see none of those events",
        "third": "user 1000 has as many monitors as this host allows",
        "other_user": "this host does not let user 1002 monitor",
    }
