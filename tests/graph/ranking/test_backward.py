"""Cutting backward through long-lived processes."""

import pytest

from tests.support.scene import Scene

HERE = ("192.0.2.1", 80)


def client(number):
    return f"198.51.{number // 200}.{number % 200 + 1}", 10_000 + number


def serve(scene, server, numbers, thread=0, only_accept=False):
    for number in numbers:
        connection = scene.accept(server, HERE, client(number), thread)
        if not only_accept:
            scene.read(server, connection, thread=thread)
            scene.write(server, connection, thread=thread)
        scene.wait(0.02)
    return connection


@pytest.mark.parametrize("only_accept", [False, True])
@pytest.mark.parametrize("earlier", [3, 3500])
def test_the_connection_being_served_ranks_first(view, only_accept, earlier):
    scene = Scene()
    server = scene.process("/usr/sbin/httpd")
    before = serve(scene, server, range(earlier), only_accept=only_accept)
    attack = scene.accept(server, HERE, ("203.0.113.9", 4444))
    shell = scene.spawn(server, "/bin/sh")
    after = serve(scene, server, range(earlier, earlier + 200), only_accept=only_accept)
    story = view(scene, "backward", shell)
    assert story.is_first_entry(attack)
    assert story.is_likely(attack)
    assert before not in story
    (others,) = story.groups.values()
    members = set(story.members(others))
    assert len(members) == earlier
    assert scene.id(before) in members
    assert scene.id(after) not in members


def test_another_threads_newer_connection_does_not_win(view):
    scene = Scene()
    server = scene.process("/usr/bin/java")
    serve(scene, server, range(20), thread=7)
    attack = scene.accept(server, HERE, ("203.0.113.9", 4444), thread=1)
    scene.read(server, attack, thread=7)
    newer = serve(scene, server, range(20, 100), thread=8)
    story = view(scene, "backward", scene.spawn(server, "/bin/sh", thread=7))
    assert story.is_first_entry(attack)
    assert newer not in story


def test_an_event_loop_was_serving_the_connection_that_is_still_open(view):
    scene = Scene()
    server = scene.process("/usr/bin/node")
    attack = scene.accept(server, HERE, ("203.0.113.9", 4444))
    scene.read(server, attack)
    quick = scene.accept(server, HERE, client(1))
    scene.write(server, quick)
    shell = scene.spawn(server, "/bin/sh")
    scene.write(server, attack)
    assert view(scene, "backward", shell).is_first_entry(attack)


def test_one_worker_is_followed_at_two_moments(view):
    scene = Scene()
    worker = scene.process("/usr/sbin/php-fpm")
    serve(scene, worker, range(300))
    upload = scene.accept(worker, HERE, ("203.0.113.9", 1))
    script = scene.create(worker, "/srv/uploads/x.php")
    serve(scene, worker, range(300, 600))
    use = scene.accept(worker, HERE, ("203.0.113.9", 2))
    scene.read(worker, script)
    story = view(scene, "backward", scene.spawn(worker, "/bin/sh"))
    assert {entry.node for entry in story.trace.entry_points[:2]} == {scene.id(upload), scene.id(use)}
    assert script in story
    assert len(story) < 10


def log_in(scene, sshd, local, remote, session):
    connection = scene.accept(sshd, local, remote)
    own = scene.fork(sshd)
    scene.read(own, connection)
    return connection, scene.spawn(own, "/bin/bash", login_uid=1000, session=session)


def test_lateral_movement_leads_to_the_first_hop(view):
    gate, database = Scene("gate"), Scene("database")
    gate_sshd, database_sshd = gate.process("/usr/sbin/sshd"), database.process("/usr/sbin/sshd")
    colleague, _ = log_in(gate, gate_sshd, ("10.0.0.1", 22), client(1), 1)
    gate.wait(5)
    way_in, shell = log_in(gate, gate_sshd, ("10.0.0.1", 22), ("203.0.113.9", 4444), 2)
    ssh = gate.spawn(shell, "/usr/bin/ssh", "database")
    gate.write(ssh, gate.connect(ssh, ("10.0.0.1", 5000), ("10.0.0.2", 22)))
    database.now = gate.now
    hop, far_shell = log_in(database, database_sshd, ("10.0.0.2", 22), ("10.0.0.1", 5000), 9)
    story = view(database, "backward", database.spawn(far_shell, "/usr/bin/pg_dump"), gate)
    first, second = story.trace.entry_points[:2]
    assert (first.node, second.node) == (gate.id(way_in), database.id(hop))
    assert "logged in" in first.reason
    assert gate.id(colleague) not in {node.id for node in story.trace.nodes}


def test_a_cron_job_leads_to_the_download_that_a_package_manager_unpacked(view):
    scene = Scene()
    cron = scene.process("/usr/sbin/cron")
    npm = scene.process("/usr/bin/npm", "install")
    for number in range(60):
        download = scene.connect(npm, ("192.0.2.1", 5000 + number), ("198.51.100.1", 443))
        scene.read(npm, download)
        file = scene.create(npm, f"/app/node_modules/p{number}/index.js")
        scene.wait(0.05)
        if number == 20:
            poisoned, hook = download, file
    installer = scene.spawn(npm, "/usr/bin/node", "index.js")
    scene.read(installer, hook)
    crontab = scene.create(installer, "/var/spool/cron/crontabs/app")
    scene.read(cron, crontab)
    for _ in range(500):
        scene.wait(60)
        job = scene.spawn(cron, "/usr/bin/curl", "beacon")
    story = view(scene, "backward", job)
    assert all(step in story for step in (cron, crontab, installer, hook, npm, poisoned))
    assert scene.id(poisoned) in [entry.node for entry in story.trace.entry_points[:2]]
    assert len(story) < 12


def test_the_odd_writer_of_a_busy_file_is_shown(view):
    scene = Scene()
    log = scene.file("/var/log/auth.log")
    loggers = [scene.process("/usr/bin/logger", f"note-{number}") for number in range(200)]
    for logger in loggers[:100]:
        scene.write(logger, log)
    wiper = scene.process("/usr/bin/shred", "/var/log/auth.log")
    scene.write(wiper, log)
    for logger in loggers[100:]:
        scene.write(logger, log)
    story = view(scene, "backward", log)
    assert wiper in story
    assert len(story) < 10


def test_a_shared_history_file_does_not_bring_in_other_logins(view):
    scene = Scene()
    sshd = scene.process("/usr/sbin/sshd")
    colleague, earlier_shell = log_in(scene, sshd, ("10.0.0.1", 22), client(1), 1)
    history = scene.create(earlier_shell, "/home/app/.bash_history")
    scene.wait(60)
    way_in, shell = log_in(scene, sshd, ("10.0.0.1", 22), ("203.0.113.9", 4444), 2)
    scene.read(shell, history)
    story = view(scene, "backward", scene.spawn(shell, "/usr/bin/id"))
    assert story.is_first_entry(way_in)
    assert (earlier_shell in story, colleague in story) == (False, False)


def test_the_first_of_a_chain_of_downloads_leads(view):
    scene = Scene()
    java = scene.process("/usr/bin/java")
    lookup = scene.connect(java, ("192.0.2.1", 5000), ("203.0.113.9", 1389))
    scene.read(java, lookup)
    shell = scene.spawn(java, "/bin/bash", "-i")
    scene.read(shell, scene.connect(shell, ("192.0.2.1", 5001), ("203.0.113.9", 443)))
    assert view(scene, "backward", scene.spawn(shell, "/usr/bin/whoami")).is_first_entry(lookup)


def test_a_login_shells_start_up_is_no_cause_but_a_changed_profile_is(view):
    scene = Scene()
    profile = scene.create(scene.process("/usr/bin/tee"), "/home/app/.bashrc")
    shell, pipe = scene.process("/bin/bash"), scene.pipe()
    scene.read(shell, profile)
    colours = scene.spawn(shell, "/usr/bin/dircolors")
    scene.write(colours, pipe)
    scene.read(shell, pipe)
    scene.wait(600)
    story = view(scene, "backward", scene.spawn(shell, "/usr/bin/scp"))
    assert (profile in story, colours in story) == (True, False)


def test_whoever_emptied_a_log_outranks_the_server_that_keeps_it(view):
    scene = Scene()
    server, log = scene.process("/usr/sbin/httpd"), scene.file("/var/log/access.log")
    way_in, shell = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), ("203.0.113.9", 4444), 2)
    for number in range(40):
        serve(scene, server, [number])
        scene.write(server, log)
        if number == 30:
            scene.flow("truncate", scene.spawn(shell, "/usr/bin/truncate"), log)
    assert view(scene, "backward", log).is_first_entry(way_in)


def test_a_server_that_logs_no_requests_outranks_the_admin_who_started_it(view):
    scene = Scene()
    _, shell = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), client(1), 1)
    worker = scene.fork(scene.spawn(shell, "/usr/sbin/apache2"))
    scene.wait(3600)
    story = view(scene, "backward", scene.spawn(worker, "/bin/sh", "-c", "id"))
    assert story.is_first_entry(worker)
    assert "apache2 forked apache2" in next(node.why for node in story.trace.nodes if node.id == scene.id(worker))


def test_of_an_addresses_connections_the_one_that_led_to_the_others_is_the_entry_point(view):
    scene = Scene()
    java = scene.process("/usr/bin/java")
    lookup = scene.connect(java, ("192.0.2.1", 5000), ("203.0.113.9", 1389))
    scene.read(java, lookup)
    shell = scene.spawn(java, "/bin/bash", "-i")
    scene.read(shell, scene.connect(shell, ("192.0.2.1", 5001), ("203.0.113.9", 443)))
    assert view(scene, "backward", "ip:203.0.113.9").is_first_entry(lookup)


def test_a_tool_from_a_package_mirror_is_down_to_the_login_that_ran_it(view):
    scene = Scene()
    way_in, shell = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), ("203.0.113.9", 4444), 2)
    apt = scene.spawn(shell, "/usr/bin/apt-get", "install", "nmap")
    scene.read(apt, scene.connect(apt, ("10.0.0.1", 5000), ("198.51.100.1", 80)))
    tool = scene.create(apt, "/usr/bin/nmap")
    scan = scene.spawn(shell, "/usr/bin/nmap")
    scene.flow("load", tool, scan)
    assert view(scene, "backward", scan).is_first_entry(way_in)


def test_whoever_last_added_an_account_does_not_outrank_a_download(view):
    scene = Scene()
    _, admin = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), client(1), 1)
    shadow = scene.file("/etc/shadow")
    scene.write(scene.spawn(admin, "/usr/sbin/useradd"), shadow)
    implant = scene.process("/tmp/implant")
    scene.read(implant, orders := scene.connect(implant, ("10.0.0.1", 5000), ("203.0.113.9", 443)))
    sudo = scene.spawn(implant, "/usr/bin/sudo")
    scene.read(sudo, shadow)
    assert view(scene, "backward", scene.spawn(sudo, "/bin/bash")).is_first_entry(orders)


def test_an_addresses_login_ranks_above_its_failures(view):
    scene = Scene()
    sshd = scene.process("/usr/sbin/sshd")
    for port, op in enumerate(["login_failed"] * 5 + ["login", "login_failed"]):
        scene.flow(op, scene.socket(("10.0.0.1", 22), ("203.0.113.9", port), role="server", account=b"ann"), sshd)
    reasons = [entry.reason for entry in view(scene, "backward", "ip:203.0.113.9").trace.entry_points]
    assert reasons[0] == "203.0.113.9:5 logged in as ann"
