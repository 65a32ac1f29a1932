"""What enters the impact list, and under which category."""

import pytest

from tests.graph.ranking.test_backward import HERE, serve
from tests.support.scene import Scene

AWAY = ("192.0.2.1", 5000), ("203.0.113.9", 443)


def impact(story):
    return {(item.category, item.name) for item in story.trace.impact}


@pytest.mark.parametrize(
    "path", ["/var/log/a.log", "/run/a.pid", "/usr/lib/a.so", "/dev/.a", "/root/.bash_history", "/var/lib/dpkg/status"]
)
def test_no_name_hides_a_file_that_the_story_made(view, path):
    scene = Scene()
    shell = scene.process("/bin/sh")
    scene.create(scene.spawn(shell, "/bin/cp"), path)
    assert ("file_left", path) in impact(view(scene, "forward", shell))


def test_a_programs_own_notes_and_a_services_files_are_shared_state(view):
    scene = Scene()
    server, journal = scene.process("/usr/bin/postgres", preexisting=True), scene.file("/srv/db/wal")
    serve(scene, server, range(3))
    scene.write(server, journal)
    attack = scene.accept(server, HERE, ("203.0.113.9", 4444))
    scene.write(server, journal)
    scene.create(server, "/srv/db/planted")
    wget = scene.spawn(server, "/usr/bin/wget")
    scene.create(wget, "/srv/db/.wget-hsts")
    scene.exit(wget)
    assert impact(view(scene, "forward", attack)) == {
        ("file_left", "/srv/db/planted"),
        ("shared_state", "/srv/db/wal"),
        ("shared_state", "/srv/db/.wget-hsts"),
        ("shared_state", "postgres"),
    }


def test_a_download_is_not_data_sent_but_an_upload_is(view):
    scene = Scene()
    shell = scene.process("/bin/sh")
    for upload, port in ((False, 80), (True, 81)):
        curl = scene.spawn(shell, "/usr/bin/curl")
        if upload:
            scene.read(curl, scene.file("/srv/customers.csv"))
        socket = scene.connect(curl, AWAY[0], ("203.0.113.9", port))
        scene.write(curl, socket)
        scene.read(curl, socket)
        scene.create(curl, f"/tmp/{port}")
    found = {item for item in impact(view(scene, "forward", shell)) if item[0] in ("downloaded", "data_sent")}
    assert found == {("downloaded", "203.0.113.9:80"), ("downloaded", "/tmp/80"), ("data_sent", "203.0.113.9:81")}


def test_encrypted_copies_are_damage_and_are_counted_in_groups(view):
    scene = Scene()
    locker = scene.process("/tmp/locker")
    for number in range(1700):
        original = scene.file(path := f"/srv/share/d{number % 3}/{number}.doc")
        scene.create(locker, f"{path}.locked")
        scene.unlink(locker, original, path)
    scene.create(locker, "/srv/share/README")
    story = view(scene, "forward", locker)
    damaged = [item for item in story.trace.impact if item.category == "damaged"]
    assert len(damaged) <= 100
    assert sum(item.count or 1 for item in damaged) == 3400
    assert {name for category, name in impact(story) if category == "file_left"} == {"/srv/share/README"}
    each = view(scene, "forward", locker, exact=True).trace.impact
    assert sum(item.category == "damaged" for item in each) == 3400


def test_privilege_is_gained_by_the_command_and_not_by_a_setuid_tool(view):
    scene = Scene()
    shell = scene.process("/bin/sh", uid=33, euid=33)
    scene.spawn(shell, "/usr/bin/passwd", uid=33, euid=0)
    scene.spawn(scene.spawn(shell, "/usr/bin/sudo", uid=33, euid=0), "/usr/bin/id", uid=0, euid=0)
    scene.spawn(scene.spawn(shell, "/tmp/rootbash", uid=33, euid=0), "/usr/bin/cat", uid=33, euid=0)
    gained = {name for category, name in impact(view(scene, "forward", shell)) if category == "privilege_gained"}
    assert gained == {"id", "rootbash"}


def test_a_backup_that_reads_the_storys_file_leaves_nothing_of_the_storys(view):
    scene = Scene()
    shell = scene.process("/bin/sh", ppid=7)
    planted = scene.create(shell, "/srv/www/x.php")
    tar = scene.process("/bin/tar", "cf", "/backup/www.tar", "/srv", ppid=1)
    scene.read(tar, planted)
    scene.create(tar, "/backup/www.tar")
    assert ("file_left", "/backup/www.tar") not in impact(view(scene, "forward", shell))
    assert ("shared_state", "/backup/www.tar") in impact(view(scene, "forward", shell, exact=True))


def test_the_one_request_that_mattered_is_found_among_a_scanners(view):
    scene = Scene()
    server = scene.process("/usr/sbin/httpd")
    for number in range(400):
        scene.write(server, scene.accept(server, HERE, ("203.0.113.9", 2000 + number)))
        if number == 123:
            shell = scene.spawn(server, "/bin/sh")
        serve(scene, server, [number])
        if number == 200:
            innocent = scene.spawn(server, "/usr/bin/convert")
    story = view(scene, "forward", "ip:203.0.113.9")
    assert (shell in story, innocent in story) == (True, False)
    assert len(story.trace.starts) == 400
    assert len(story) < 15


def test_what_every_login_runs_is_not_the_intruders(view):
    scene = Scene()
    sshd = scene.process("/usr/sbin/sshd")
    attack = scene.accept(sshd, HERE, AWAY[1])
    greeting = scene.spawn(sshd, "/bin/sh", "-c", "run-parts --lsbsysinit /etc/update-motd.d >/run/motd.dynamic.new")
    scene.create(scene.spawn(greeting, "/usr/bin/landscape-sysinfo"), "/var/lib/landscape/sysinfo.cache")
    shell = scene.spawn(sshd, "/bin/bash")
    scene.describe(shell, argv=[b"-bash"])
    colours = scene.spawn(shell, "/usr/bin/dircolors")
    scene.wait(5)
    typed = scene.spawn(shell, "/usr/bin/id")
    story = view(scene, "forward", attack)
    assert (greeting in story, colours in story, typed in story) == (False, False, True)
    assert "file_left" not in {category for category, _ in impact(story)}


def test_a_new_account_does_not_make_later_sudo_the_intruders(view):
    scene = Scene()
    shell, shadow = scene.process("/bin/sh"), scene.file("/etc/shadow")
    scene.write(scene.spawn(shell, "/usr/sbin/useradd", "support"), shadow)
    sudo = scene.process("/usr/bin/sudo", "vi", uid=1000, euid=0)
    scene.read(sudo, shadow)
    editor = scene.spawn(sudo, "/usr/bin/vi", uid=0, euid=0)
    scene.create(editor, "/etc/app.conf")
    assert {name for _, name in impact(view(scene, "forward", shell))} == {"/etc/shadow", "sh", "useradd"}


def test_a_young_server_that_reads_the_storys_file_is_still_a_service(view):
    scene = Scene()
    server = scene.process("/usr/bin/python3")
    serve(scene, server, range(3))
    attack = scene.accept(server, HERE, AWAY[1])
    page = scene.create(server, "/srv/page")
    serve(scene, server, range(3, 6))
    scene.read(server, page)
    serve(scene, server, range(6, 9))
    assert ("shared_state", "python3") in impact(view(scene, "forward", attack))
    assert ("shared_state", "python3") in impact(view(scene, "forward", page))


def test_a_file_that_another_deleted_is_not_damaged_by_a_change_of_its_mode(view):
    scene = Scene()
    shell, beat, note = scene.process("/bin/sh"), scene.file("/tmp/beat"), scene.file("/tmp/note")
    for file in beat, note:
        scene.flow("chmod", shell, file)
    scene.unlink(scene.process("/usr/bin/janitor"), beat, "/tmp/beat")
    scene.unlink(shell, note, "/tmp/note")
    assert {name for category, name in impact(view(scene, "forward", shell)) if category == "damaged"} == {"/tmp/note"}


def test_a_librarys_name_does_not_hide_a_script_that_the_story_ran(view):
    scene = Scene()
    shell = scene.process("/bin/sh")
    job = scene.spawn(shell, "/bin/sh", "/usr/lib/x86_64-linux-gnu/libsync.so.1")
    scene.flow("load", scene.file("/usr/lib/x86_64-linux-gnu/libc.so.6"), job)
    scene.flow("load", scene.file("/usr/lib/x86_64-linux-gnu/libsync.so.1"), job, inferred=True, from_command=True)
    ran = {name for category, name in impact(view(scene, "forward", shell)) if category == "code_run"}
    assert ran == {"/usr/lib/x86_64-linux-gnu/libsync.so.1"}
