"""Which of two explanations wins, and which effects belong to someone else."""

from backtrail_ingest.integrity.hash_sets import add_hashes
from backtrail_ingest.integrity.hash_sources import Hashed
from tests.graph.ranking.test_backward import HERE, client, log_in
from tests.support.scene import Scene

OUT, ATTACKER = ("192.0.2.1", 5000), ("203.0.113.9", 443)


def fetch(scene, process, peer=ATTACKER):
    socket = scene.connect(process, OUT, peer)
    scene.read(process, socket)
    return socket


def left(story):
    return {item.name for item in story.trace.impact if item.category == "file_left"}


def test_a_programs_own_callback_ranks_below_the_server_that_started_it(view):
    scene = Scene()
    server = scene.process("/usr/sbin/nginx")
    implant = scene.spawn(server, "/tmp/implant")
    callback = fetch(scene, implant)
    scene.read(implant, callback)
    story = view(scene, "backward", implant)
    assert story.is_first_entry(server)
    assert next(it.score for it in story.trace.entry_points if it.node == scene.id(callback)) < 0.25


def test_a_download_that_ran_outranks_one_that_did_not_and_a_silent_server(view):
    scene = Scene()
    shell = scene.spawn(scene.process("/usr/sbin/nginx"), "/bin/sh")
    fetch(scene, early := scene.spawn(shell, "/usr/bin/curl"), ("198.51.100.1", 80))
    data = scene.create(early, "/tmp/rates")
    payload = fetch(scene, late := scene.spawn(shell, "/usr/bin/curl"))
    program = scene.create(late, "/tmp/x")
    implant = scene.spawn(shell, "/tmp/x")
    scene.flow("load", program, implant)
    scene.read(implant, data)
    assert view(scene, "backward", scene.create(implant, "/tmp/out")).is_first_entry(payload)


def test_a_download_outranks_a_login_from_nowhere(view):
    scene = Scene()
    shell = scene.spawn(scene.process("/bin/login"), "/bin/bash", login_uid=1000, session=3)
    payload = fetch(scene, shell)
    assert view(scene, "backward", scene.spawn(shell, "/usr/bin/id")).is_first_entry(payload)


def test_a_request_outranks_the_login_that_once_wrote_the_script(view):
    scene = Scene()
    _, admin = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), client(1), 1)
    script = scene.create(admin, "/srv/report.sh")
    proxy, pipe = scene.process("/usr/bin/proxy"), scene.pipe()
    attack = scene.accept(proxy, HERE, ATTACKER)
    scene.write(proxy, pipe)
    worker = scene.process("/usr/bin/worker")
    scene.read(worker, pipe)
    shell = scene.spawn(worker, "/bin/sh", "/srv/report.sh")
    scene.read(shell, script)
    assert view(scene, "backward", shell).is_first_entry(attack)


def test_neither_an_upgrade_nor_a_signal_makes_an_admin_the_cause(view):
    scene = Scene()
    _, admin = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), client(1), 1)
    library = scene.create(scene.spawn(admin, "/usr/bin/install"), "/usr/lib/libssl.so.3")
    for _ in range(40):
        scene.flow("load", library, scene.process("/usr/bin/job"))
    implant = scene.process("/tmp/implant")
    scene.flow("load", library, implant)
    scene.flow("signal", admin, implant)
    orders = fetch(scene, implant)
    assert view(scene, "backward", scene.spawn(implant, "/bin/sh")).is_first_entry(orders)


def test_what_a_signalled_process_does_next_is_not_the_storys(view):
    scene = Scene()
    shell, daemon = scene.process("/bin/sh"), scene.process("/usr/sbin/backupd")
    scene.flow("signal", shell, daemon)
    scene.create(daemon, "/backup/today")
    assert left(view(scene, "forward", shell)) == set()


def test_a_colleague_who_reads_a_file_that_the_story_added_to_is_not_the_story(view):
    scene = Scene()
    notes = scene.file("/srv/notes.txt")
    scene.wait(60)
    shell = scene.process("/bin/bash", session=1)
    scene.write(shell, notes)
    colleague = scene.process("/bin/cp", "/srv/notes.txt", "/home/ann/copy", session=2)
    scene.read(colleague, notes)
    scene.create(colleague, "/home/ann/copy")
    assert left(view(scene, "forward", shell)) == {"/srv/notes.txt"}


def test_a_schedulers_own_files_and_unproven_jobs_are_not_the_storys(view):
    scene = Scene()
    cron, shell = scene.process("/usr/sbin/cron", preexisting=True), scene.process("/bin/sh")
    scene.read(cron, scene.create(shell, "/etc/cron.d/x"))
    scene.create(cron, "/run/crond.lock")
    scene.create(scene.fork(cron), "/var/spool/mail/root")
    for name in ("find", "gzip", "wc"):
        scene.create(scene.spawn(cron, f"/usr/bin/{name}"), f"/var/tmp/{name}")
    assert left(view(scene, "forward", shell)) == set()


def test_not_every_reader_of_a_widely_read_file_is_the_story(view):
    scene = Scene()
    settings = scene.file("/srv/settings")
    for number in range(60):
        scene.read(job := scene.process("/usr/bin/job", f"run-{'x' * number}"), settings)
        scene.create(job, f"/srv/out/{number}")
    scene.read(odd := scene.process("/usr/bin/cp"), settings)
    scene.create(odd, "/tmp/copy")
    assert left(view(scene, "forward", settings)) == {"/tmp/copy"}


def test_no_end_is_believed_where_several_could_be_a_connections_other_end(view):
    scene = Scene()
    near, far = ("10.0.0.1", 5000), ("10.0.0.1", 80)
    sender = scene.process("/bin/nc")
    scene.write(sender, scene.connect(sender, near, far))
    for number in range(3):
        scene.accept(receiver := scene.process("/usr/bin/worker"), far, near)
        scene.create(receiver, f"/srv/{number}")
    assert left(view(scene, "forward", sender)) == set()


def test_whoever_started_a_helper_is_not_the_cause_of_its_reply(view):
    scene = Scene()
    _, admin = log_in(scene, scene.process("/usr/sbin/sshd"), ("10.0.0.1", 22), client(1), 1)
    near, far = ("10.0.0.1", 5000), ("10.0.0.1", 9000)
    helper, implant = scene.spawn(admin, "/usr/bin/helper"), scene.process("/tmp/implant")
    orders = fetch(scene, implant)
    question = scene.connect(implant, near, far)
    scene.write(helper, scene.socket(far, near, role="server"))
    scene.read(implant, question)
    assert view(scene, "backward", scene.spawn(implant, "/bin/sh")).is_first_entry(orders)


def test_a_request_that_had_ended_is_not_drawn_beside_one_that_was_open(view):
    scene = Scene()
    server = scene.process("/usr/bin/node")
    attack = scene.accept(server, HERE, ATTACKER)
    scene.wait(0.025)
    answered = scene.accept(server, HERE, client(1))
    scene.write(server, answered)
    shell = scene.spawn(server, "/bin/sh")
    scene.write(server, attack)
    assert answered not in view(scene, "backward", shell)


def two_logins(scene):
    sshd = scene.process("/usr/sbin/sshd")
    return [log_in(scene, sshd, ("10.0.0.1", 22), client(number), number) for number in (1, 2)]


def test_whoever_planted_a_script_outranks_the_login_that_set_it_off(view):
    scene = Scene()
    (intrusion, intruder), (_, colleague) = two_logins(scene)
    script = scene.create(scene.spawn(intruder, "/usr/bin/tee"), "/usr/local/bin/ls")
    scene.read(run := scene.spawn(colleague, "/bin/sh", "/usr/local/bin/ls"), script)
    report = scene.connect(scene.spawn(run, "/usr/bin/curl"), OUT, ATTACKER)
    assert view(scene, "backward", report).is_first_entry(intrusion)


def test_whoever_tells_a_script_where_to_send_outranks_its_author(view):
    scene = Scene()
    (_, admin), (intrusion, intruder) = two_logins(scene)
    script = scene.create(scene.spawn(admin, "/usr/bin/tee"), "/usr/local/bin/send")
    scene.read(run := scene.spawn(intruder, "/bin/sh", "/usr/local/bin/send", ATTACKER[0]), script)
    theft = scene.connect(scene.spawn(run, "/usr/bin/curl"), OUT, ATTACKER)
    assert view(scene, "backward", theft).is_first_entry(intrusion)


def test_whoever_runs_a_program_outranks_the_admin_who_installed_it(view):
    scene = Scene()
    (_, admin), (intrusion, intruder) = two_logins(scene)
    program = scene.create(scene.spawn(admin, "/usr/bin/install"), "/usr/local/bin/rclone")
    scene.flow("load", program, run := scene.spawn(intruder, "/usr/local/bin/rclone"))
    assert view(scene, "backward", scene.connect(run, OUT, ATTACKER)).is_first_entry(intrusion)


def test_a_thief_outranks_the_customer_whose_data_was_taken(view):
    scene = Scene()
    shop = scene.process("/usr/bin/node")
    scene.accept(shop, HERE, client(5))
    orders = scene.create(shop, "/srv/orders.csv")
    (intrusion, intruder), _ = two_logins(scene)
    scene.read(curl := scene.spawn(intruder, "/usr/bin/curl", "-T", "/srv/orders.csv"), orders)
    scene.write(curl, theft := scene.connect(curl, OUT, ATTACKER))
    assert view(scene, "backward", theft).is_first_entry(intrusion)


def test_without_threads_the_request_that_waited_for_the_child_is_its_cause(view):
    scene = Scene()
    server = scene.process("/usr/bin/node")
    attack = scene.accept(server, HERE, ATTACKER)
    innocent = scene.accept(server, HERE, client(1))
    shell = scene.spawn(server, "/bin/sh")
    scene.write(server, innocent)
    scene.wait(1)
    scene.exit(shell)
    scene.write(server, attack)
    assert view(scene, "backward", shell).is_first_entry(attack)


def test_a_program_that_loads_a_planted_library_does_not_make_its_own_output_the_intruders(view):
    scene = Scene()
    library = scene.create(intruder := scene.process("/tmp/implant"), "/usr/local/lib/libx.so")
    job = scene.spawn(scene.process("/bin/sh", "-c", "wc -l /srv/a >/srv/hits"), "/usr/bin/wc", "-l", "/srv/a")
    scene.read(job, library)
    scene.flow("load", library, job)
    scene.write(job, scene.file("/srv/hits"))
    assert left(view(scene, "forward", intruder)) == {"/usr/local/lib/libx.so"}


def test_a_proxy_on_the_same_host_is_no_entry_point(view):
    scene = Scene()
    proxy, near, far = scene.process("/usr/sbin/nginx"), ("127.0.0.1", 5000), ("127.0.0.1", 8080)
    scene.write(proxy, scene.connect(proxy, near, far))
    scene.accept(server := scene.process("/usr/bin/node"), far, near)
    payload = fetch(scene, shell := scene.spawn(server, "/bin/sh"))
    assert view(scene, "backward", scene.spawn(shell, "/usr/bin/id")).is_first_entry(payload)


def test_a_login_outranks_the_known_malware_that_it_ran(view, store):
    add_hashes(store.metadata, "miners", [Hashed("cd" * 32, b"")], bad=True)
    scene = Scene()
    (intrusion, intruder), _ = two_logins(scene)
    scene.flow("load", scene.file("/opt/miner", sha256="cd" * 32), miner := scene.spawn(intruder, "/opt/miner"))
    assert view(scene, "backward", miner).is_first_entry(intrusion)


def test_the_first_of_an_intruders_logins_is_the_entry_point(view):
    scene = Scene()
    sshd = scene.process("/usr/sbin/sshd")
    first, shell = log_in(scene, sshd, ("10.0.0.1", 22), (ATTACKER[0], 5001), 1)
    loot = scene.create(scene.spawn(shell, "/usr/bin/tar"), "/tmp/loot")
    _, shell = log_in(scene, sshd, ("10.0.0.1", 22), (ATTACKER[0], 5002), 2)
    scene.read(copy := scene.spawn(shell, "/usr/bin/cp", "/tmp/loot", "/tmp/b"), loot)
    assert view(scene, "backward", scene.create(copy, "/tmp/b")).is_first_entry(first)
