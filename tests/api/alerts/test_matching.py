from zoneinfo import ZoneInfo

import pytest

from backtrail_api.alerts.parser import read_alerts
from backtrail_graph.model.five_tuple import FiveTuple
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND
from backtrail_graph.tracking.reader import Reader
from backtrail_query.alerts.resolver import Resolver
from tests.api.support import eve, falco, fast, lines, notice, wazuh
from tests.support.scene import MS, Scene, reached

CLIENT, SERVER = ("10.0.0.5", 50000), ("198.51.100.23", 443)
CURL = {"proc__exepath": "/usr/bin/curl", "proc__name": "curl", "proc__cmdline": "curl -s a b"}


def match(store, record, patient=True, **aliases):
    (reading,) = read_alerts(lines(record).encode())
    return Resolver(Reader(store), aliases).resolve(reading.alert.subject, patient=patient)


def outcome(store, record, **options):
    found = match(store, record, **options)
    return found.quality, found.node


def ran(scene, shell, *command, **facts):
    """A run of curl that lasts 50 ms, and the time at which it began."""
    process, began = scene.spawn(shell, *(command or ("/usr/bin/curl", "-s", "a b")), **facts), scene.now
    scene.wait(0.05)
    scene.exit(process)
    return process, began


def close(scene, store):
    scene.wait(60)
    scene.process("/bin/true")
    scene.into(store)


def test_two_runs_of_one_command_are_told_apart_by_time_or_by_pid(any_store):
    scene = Scene()
    shell = scene.process("/bin/bash")
    first, first_at = ran(scene, shell)
    scene.wait(1)
    second, second_at = ran(scene, shell)
    close(scene, any_store)
    assert outcome(any_store, falco(first_at + MS, **CURL)) == ("probable", scene.id(first))
    assert outcome(any_store, falco(second_at - MS, evt__type="execve", **CURL)) == ("probable", scene.id(second))
    assert outcome(any_store, falco(first_at, proc__pid=second.pid, **CURL)) == ("exact", scene.id(second))
    between = match(any_store, falco((first_at + second_at) // 2, **CURL))
    assert (between.quality, len(between.candidates)) == ("ambiguous", 2)
    assert outcome(any_store, falco(second_at + 10 * SECOND, **CURL)) == ("unmatched", None)
    assert outcome(any_store, falco(first_at, **CURL | {"proc__cmdline": "curl -s c"})) == ("unmatched", None)


def test_a_pid_means_the_image_that_ran_then_and_not_an_earlier_holder(store):
    scene = Scene()
    shell = scene.process("/bin/bash")
    old = scene.process("/usr/bin/curl", pid=500)
    scene.wait(30)
    copy, forked = scene.process("/bin/bash", pid=500), scene.flow("signal", shell, shell)
    scene.wait(1)
    new = scene.exec(copy, "/usr/bin/curl")
    close(scene, store)
    assert outcome(store, falco(forked - 20 * SECOND, proc__pid=500, proc__name="curl")) == ("exact", scene.id(old))
    assert outcome(store, falco(forked + 10 * MS, proc__pid=500)) == ("exact", scene.id(copy))
    assert outcome(store, falco(forked + 20 * SECOND, proc__pid=500, proc__name="curl")) == ("exact", scene.id(new))
    assert outcome(store, falco(forked + 2 * SECOND, proc__pid=500, proc__name="wget")) == ("unmatched", None)


def test_a_shells_forked_copies_are_no_rivals_to_it(store):
    scene = Scene()
    shell, began = scene.spawn(scene.process("/usr/sbin/nginx"), "/usr/bin/dash", "-c", "id; id"), scene.now
    ran(scene, shell, "/usr/bin/id")
    close(scene, store)
    assert outcome(store, falco(began + MS, proc__cmdline="dash -c id; id")) == ("probable", scene.id(shell))


def test_the_container_or_the_file_tells_like_processes_apart(store):
    scene = Scene()
    one, other = (scene.process("/usr/sbin/php-fpm", container=letter * 64) for letter in "ab")
    scene.read(one, scene.file("/etc/hosts"))
    at = scene.read(other, scene.file("/etc/shadow"))
    close(scene, store)
    php = {"proc__exepath": "/usr/sbin/php-fpm"}
    assert match(store, falco(at, **php)).quality == "ambiguous"
    assert outcome(store, falco(at, host="falco-x7", container__id="a" * 12, **php)) == ("probable", scene.id(one))
    assert outcome(store, falco(at, fd__name="/etc/shadow", **php)) == ("probable", scene.id(other))


def test_a_script_is_found_by_its_own_name(store):
    scene = Scene()
    script = scene.process("/usr/bin/python3.11", "/opt/jobs/backup.py", "--all")
    at = scene.now
    close(scene, store)
    assert outcome(store, falco(at, proc__cmdline="backup.py /opt/jobs/backup.py --all")) == (
        "probable",
        scene.id(script),
    )


def test_a_host_may_go_by_another_name(store):
    scenes = Scene("web1.example.org"), Scene("web2")
    runs = [ran(scene, scene.process("/bin/bash")) for scene in scenes]
    ids, at = [scene.id(process) for scene, (process, _) in zip(scenes, runs, strict=True)], runs[0][1]
    for scene in scenes:
        close(scene, store)
    known = CURL | {"proc__pid": runs[0][0].pid}
    assert outcome(store, falco(at, host="WEB1", **known)) == ("exact", ids[0])
    assert outcome(store, falco(at, host="web2.internal", **known)) == ("exact", ids[1])
    assert outcome(store, falco(at, host="node7", **known), node7="web2") == ("exact", ids[1])
    assert match(store, falco(at, host="node7", **known)).quality == "ambiguous"
    assert outcome(store, falco(at, host="node7", proc__pid=runs[0][0].pid), patient=False) == ("unmatched", None)


def test_an_earlier_run_is_not_taken_while_the_hosts_events_lag(store):
    scene = Scene()
    shell = scene.process("/bin/bash")
    ran(scene, shell)
    scene.into(store, LIVE)
    scene.wait(1)
    second, at = ran(scene, shell)
    waiting = match(store, falco(at, **CURL))
    assert (waiting.quality, waiting.reasons[-1]) == ("pending", "the events of web1 have not arrived up to that time")
    scene.into(store, LIVE)
    assert outcome(store, falco(at, **CURL)) == ("probable", scene.id(second))


def test_a_tuple_matches_in_either_direction_and_by_time_when_it_is_reused(any_store):
    scene = Scene()
    curl = scene.process("/usr/bin/curl")
    first, at = scene.connect(curl, CLIENT, SERVER), scene.now
    scene.wait(3)
    second = scene.connect(curl, CLIENT, SERVER)
    close(scene, any_store)
    for record in (eve(at, CLIENT, SERVER), eve(at + 300 * MS, SERVER, CLIENT), notice(at, CLIENT, SERVER)):
        assert outcome(any_store, record) == ("exact", scene.id(first))
    assert outcome(any_store, fast(at + 3 * SECOND, SERVER, CLIENT)) == ("exact", scene.id(second))
    only_id = {"rule": "x", "time": at, "flow": {"community_id": FiveTuple("tcp", *CLIENT, *SERVER).community_id()}}
    assert outcome(any_store, only_id) == ("exact", scene.id(first))
    assert outcome(any_store, eve(at, ("10.0.0.5", 50001), SERVER)) == ("unmatched", None)
    assert outcome(any_store, eve(at, ("10.0.0.6", 50001), SERVER)) == ("unmatched", None)
    assert outcome(any_store, eve(at, CLIENT, SERVER, proto="UDP")) == ("unmatched", None)


@pytest.mark.parametrize(
    ("local", "record", "reason"),
    [
        ((None, None), lambda at: eve(at, CLIENT, SERVER), "only part"),
        (CLIENT, lambda at: {"ts": at, "note": "Scan", "src": "10.0.0.5", "dst": SERVER[0], "p": 443}, "only part"),
        (CLIENT, lambda at: {"ts": at, "note": "Scan", "src": SERVER[0]}, "only part"),
        (CLIENT, lambda at: eve(at, ("10.9.9.9", 50000), SERVER), "as behind NAT"),
        (CLIENT, lambda at: eve(at, ("192.0.2.1", 61000), SERVER), "as behind NAT"),
        (CLIENT, lambda at: eve(at + 30 * SECOND, CLIENT, SERVER), "30 s from"),
        (CLIENT, lambda at: fast(at, CLIENT, SERVER, ZoneInfo("Asia/Kathmandu")), "UTC+5.75"),
        (CLIENT, lambda at: fast(at, CLIENT, SERVER, ZoneInfo("America/Denver")), "UTC-7"),
    ],
)
def test_half_a_tuple_nat_or_a_wrong_clock_make_a_match_probable(store, local, record, reason):
    scene = Scene()
    curl = scene.process("/usr/bin/curl")
    socket, at = scene.connect(curl, local, SERVER), scene.now
    close(scene, store)
    found = match(store, record(at))
    assert (found.quality, found.node) == ("probable", scene.id(socket))
    assert reason in "; ".join(found.reasons)
    assert scene.id(curl) in reached(store, "backward", f"id:{found.node}", at=found.at)


def test_the_two_ends_of_a_connection_are_one_match(store):
    client, server = Scene("web1"), Scene("db1")
    opened = client.connect(client.process("/usr/bin/psql"), CLIENT, ("10.0.0.6", 5432))
    accepted, at = server.accept(server.process("/usr/bin/postgres"), ("10.0.0.6", 5432), CLIENT), server.now
    close(client, store)
    close(server, store)
    found = match(store, eve(at, ("10.0.0.6", 5432), CLIENT))
    assert (found.quality, [node.id for node in found.candidates]) == (
        "exact",
        [client.id(opened), server.id(accepted)],
    )
    assert outcome(store, wazuh(at, "db1", data=eve(at, CLIENT, ("10.0.0.6", 5432)))) == ("exact", server.id(accepted))


def test_a_sensor_whose_clock_is_early_still_gets_the_cause(store):
    scene = Scene()
    curl = scene.process("/usr/bin/curl")
    scene.wait(10)
    scene.write(curl, scene.connect(curl, CLIENT, SERVER))
    at = scene.now
    close(scene, store)
    found = match(store, eve(at - 3 * SECOND, CLIENT, SERVER))
    assert scene.id(curl) in reached(store, "backward", f"id:{found.node}", at=found.at)


def test_a_path_means_the_file_that_bore_it_then(any_store):
    scene = Scene()
    editor = scene.process("/usr/bin/vim")
    old, written = scene.create(editor, "/etc/passwd"), scene.now
    scene.wait(100)
    new = scene.create(editor, "/etc/.passwd.swp", sha256="ab" * 32)
    scene.unlink(editor, old, "/etc/passwd")
    scene.rename(editor, new, "/etc/.passwd.swp", "/etc/passwd")
    replaced = scene.now
    close(scene, any_store)
    change = {"syscheck": {"path": "/etc/passwd", "event": "modified"}}
    assert outcome(any_store, wazuh(written + 3 * SECOND, **change)) == ("exact", scene.id(old))
    assert outcome(any_store, wazuh(replaced + 3 * SECOND, **change)) == ("exact", scene.id(new))
    assert outcome(any_store, wazuh(replaced + 3600 * SECOND, **change)) == ("probable", scene.id(new))
    assert outcome(any_store, {"rule": "x", "file": {"sha256": "AB" * 32}}) == ("probable", scene.id(new))
    assert outcome(any_store, wazuh(replaced + 50 * SECOND, "db1", **change)) == ("pending", None)


def test_the_effects_of_a_change_count_from_the_change_and_not_from_a_late_scan(store):
    scene = Scene()
    script, readers = scene.create(scene.process("/usr/bin/curl"), "/tmp/run.sh"), []
    for _ in range(2):
        readers.append(scene.process("/bin/sh"))
        scene.read(readers[-1], script)
        scene.wait(600)
    close(scene, store)
    found = match(store, wazuh(scene.now, syscheck={"path": "/tmp/run.sh"}))
    assert scene.id(readers[0]) in reached(store, "forward", f"id:{found.node}", at=found.since)


def test_an_alert_about_nothing_on_a_host_is_unmatched_at_once(store):
    found = match(store, falco(0, ka__verb="patch"))
    assert (found.quality, found.reasons) == ("unmatched", ["the alert names no process, file or connection"])
