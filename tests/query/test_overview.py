import pytest

from backtrail_graph.errors import NoMatchError
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.times import format_time
from backtrail_graph.retention import expire
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.builder import build
from backtrail_query.overview.schemas import OverviewQuery
from backtrail_query.overview.service import overview
from tests.support.scene import EPOCH, SECOND, Scene, ask

WEB, DB, OUTSIDER = "10.0.0.1", "10.0.0.2", "203.0.113.66"
ROOT = {"uid": 0, "euid": 0, "user": b"root"}
ANN = {"uid": 1000, "euid": 1000, "user": b"ann"}


def sign_in(scene, sshd, local, remote, account, session, user):
    socket = scene.accept(sshd, local, remote, account=account, auth_method="password")
    scene.read(sshd, socket, inferred=True)  # as from an audit log, which shows no reads
    child = scene.fork(sshd)
    scene.flow("login", socket, child)
    scene.cut()
    return scene.spawn(child, "/usr/bin/bash", session=session, login_uid=user["uid"], **user)


def story():
    """Someone guesses ann's password on web1, becomes root, runs a download, and goes on to db1."""
    web, db = Scene("web1"), Scene("db1")
    sshd, cron = (web.process(f"/usr/sbin/{name}", **ROOT) for name in ("sshd", "cron"))
    for _ in range(12):
        web.spawn(cron, "/usr/bin/backup", **ROOT)
    web.connect(cron, ("127.0.0.1", 4000), ("127.0.0.1", 25))
    for port, account in enumerate((b"root", b"admin", b"ann"), 5000):
        web.flow("login_failed", web.socket((WEB, 22), (OUTSIDER, port), role="server", account=account), sshd)
    web.wait(7200)
    login = {"session": 7, "login_uid": 1000}
    bash = sign_in(web, sshd, (WEB, 22), (OUTSIDER, 5003), b"ann", 7, ANN)
    web.decide(bash, web.file("/etc/shadow"), "EACCES", "read", outcome="refused")
    curl = web.spawn(bash, "/usr/bin/curl", **ANN, **login)
    web.connect(curl, (WEB, 40000), ("198.51.100.7", 443))
    dropped, job = web.create(curl, "/tmp/x"), web.file("/etc/cron.d/job")
    web.cut()
    sudo = web.spawn(bash, "/usr/bin/sudo", "/tmp/x", **ANN | {"euid": 0}, **login)
    malware = web.spawn(sudo, "/tmp/x", **ROOT, **login)
    web.flow("load", dropped, malware)
    web.cut()
    web.write(malware, job)
    web.connect(web.spawn(malware, "/usr/bin/ssh", "db1", **ROOT, **login), (WEB, 40001), (DB, 22))

    listener = db.process("/usr/sbin/sshd", **ROOT)
    db.now = web.now - 3 * SECOND  # its clock is behind
    db.spawn(sign_in(db, listener, (DB, 22), (WEB, 40001), b"root", 3, ROOT), "/usr/bin/pg_dump", session=3, **ROOT)
    db.spawn(sign_in(db, listener, (DB, 22), ("10.0.0.9", 1), b"root", 4, ROOT), "/usr/bin/top", session=4, **ROOT)
    web.wait(1)
    web.spawn(bash, "/usr/bin/rm", "/tmp/x", **ANN, **login)
    return web, db


def load(store, dataset="scene"):
    """Stores each batch by itself, so that most flows name nodes that an earlier transaction described."""
    for scene in story():
        scene.cut()
        for batch in scene.batches:
            store.apply([build(batch)], dataset)


def view(store, **query):
    return overview(Reader(store), OverviewQuery(**query), None)


def rows(found):
    return [(row.title, row.detail, row.count) for row in found]


def test_the_lists_tell_the_story_and_every_row_opens_a_trace(any_store):
    load(any_store)
    found = view(any_store, host="web1")
    assert rows(found.logins) == [(f"ann from {OUTSIDER}", "password", 1)]
    assert rows(found.failures) == [(OUTSIDER, "as 3 accounts", 3)]
    assert rows(found.refusals) == [("/etc/shadow", "read, by /usr/bin/bash: EACCES", 1)]
    assert rows(found.privilege_changes) == [("ann → root", "/usr/bin/sudo", 1)]
    assert rows(found.peers) == [
        ("198.51.100.7:443", "outbound, from /usr/bin/curl", 1),
        (OUTSIDER, "inbound, to /usr/sbin/sshd on port 22", 1),
    ]
    assert found.rare_programs[0].title == "/tmp/x"
    assert "/usr/bin/backup" not in [row.title for row in found.rare_programs]
    assert {row.title for row in found.rare_pairs[:2]} == {"/usr/bin/sudo → /tmp/x", "/tmp/x → /usr/bin/ssh"}
    assert rows(found.new_executables) == [("/tmp/x", "written and then run", 1)]
    assert rows(found.startup_files) == [("/etc/cron.d/job", "cron runs it", 1)]
    assert rows(found.sessions) == [("session 7", "ann", 6)]
    assert sum(bucket.programs for bucket in found.activity.buckets) == found.hosts[0].count == 18
    listed = [row for name, value in found if isinstance(value, list) and name != "more" for row in value]
    assert all(ask(any_store, row.direction, row.selector).nodes for row in listed)

    user = view(any_store, user="ann")
    assert rows(user.startup_files) == rows(found.startup_files), "what ann did as root is hers"
    assert (user.refusals, view(any_store, user="root").refusals) == (found.refusals, [])
    assert (user.hosts[0].count, user.failures[0].count) == (6, 1)
    assert view(any_store, user="1000") == user

    session = view(any_store, session=found.sessions[0].selector)
    assert [f"{it.host} {it.name}" for it in session.commands] == [
        *("web1 bash", "web1 curl", "web1 sudo", "web1 x", "web1 ssh", "db1 bash", "db1 pg_dump", "web1 rm")
    ]
    assert [(row.title, row.count) for row in session.hosts] == [("web1", 6), ("db1", 2)]


def test_evidence_counts_once_and_goes_with_its_dataset_or_its_retention(any_store):
    load(any_store, "first")
    once = view(any_store)
    load(any_store, "first")
    load(any_store, LIVE)
    assert view(any_store) == once
    any_store.delete_dataset("first")
    assert view(any_store) == once
    expire(any_store.pruner(), any_store.runs(), EPOCH + 3600 * SECOND)
    assert view(any_store).failures == []
    assert view(any_store).logins == once.logins


def test_a_span_and_a_limit_narrow_it(store):
    load(store)
    later = view(store, since=format_time(EPOCH + 60 * SECOND), limit=1)
    assert (later.failures, later.activity.step_seconds) == ([], 10)
    assert len(later.rare_programs) == 1
    assert "rare_programs" in later.more
    assert view(store, until=format_time(EPOCH + 60 * SECOND)).logins == []
    with pytest.raises(NoMatchError, match="no user called 'bob'"):
        view(store, user="bob")


def test_a_log_of_execs_alone_has_its_programs_counted(store):
    scene = Scene(source="audit")
    bash = scene.process("/usr/bin/bash", **ANN)
    scene.fork(bash)
    scene.flow("fork", bash, scene.process("/usr/bin/sudo", "id", **ANN | {"euid": 0}), inferred=True)
    scene.into(store)
    assert rows(view(store).rare_pairs) == [("/usr/bin/bash → /usr/bin/sudo", None, 1)]
    assert rows(view(store).privilege_changes) == [("ann → root", "/usr/bin/sudo", 1)]


@pytest.mark.parametrize("utc_offset", [0, 2**63 - 1, -(2**63)])
def test_a_hosts_numbers_and_names_cannot_stop_ingest(store, utc_offset):
    scene = Scene(utc_offset=utc_offset)
    sshd = scene.spawn(scene.process("/sbin/init"), b"/tmp/\xff\x1f\x1b[2J")
    for port in (1, 2):
        scene.flow("login_failed", scene.socket((WEB, 22), (OUTSIDER, port)), sshd, count=2**63 - 1)
    scene.into(store)
    assert [row.title for row in view(store).rare_programs] == ([] if utc_offset else [r"/tmp/\xff\x1f\x1b[2J"])


def test_the_command_and_the_route_agree(backtrail, store):
    assert "No activity is recorded" in backtrail("overview").stdout
    load(store)
    with backtrail.serving() as client:
        assert client.get("overview", params={"session": "7"}).json() == backtrail.json("overview", "--session", "7")
    assert f"as 3 accounts, on web1  trace forward ip:{OUTSIDER}" in backtrail("overview").stdout
