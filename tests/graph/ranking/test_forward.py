"""Forward: what belongs to the story, and its impact."""

from tests.graph.ranking.test_backward import HERE, serve
from tests.support.scene import Scene


def test_a_request_leads_only_to_what_the_server_did_for_it(view):
    scene = Scene()
    server = scene.process("/usr/sbin/httpd")
    innocent = serve(scene, server, range(50))
    attack = scene.accept(server, HERE, ("203.0.113.9", 4444))
    shell = scene.spawn(server, "/bin/sh")
    later = serve(scene, server, range(50, 400))
    thumbnail = scene.spawn(server, "/usr/bin/convert")
    story = view(scene, "forward", attack)
    assert shell in story
    assert later not in story
    assert thumbnail not in story
    assert shell not in view(scene, "forward", innocent)


def test_of_crons_jobs_only_the_new_one_follows_and_its_runs_are_one_node(view):
    scene = Scene()
    cron = scene.process("/usr/sbin/cron", preexisting=True)
    scene.spawn(cron, "/usr/sbin/logrotate")
    installer = scene.process("/usr/bin/node", "install.js")
    script = scene.create(installer, "/home/app/.beacon")
    scene.read(cron, scene.create(installer, "/var/spool/cron/crontabs/app"))
    runs = []
    for _ in range(2600):
        scene.wait(60)
        usual = scene.spawn(cron, "/usr/sbin/logrotate")
        runs.append(scene.spawn(cron, "/bin/sh", "/home/app/.beacon"))
        scene.read(runs[-1], script)
    story = view(scene, "forward", installer)
    assert runs[0] in story
    assert usual not in story
    assert not any(node.name == "logrotate" for node in story.trace.nodes)
    group = story.groups["2,599 more runs of sh"]
    assert round(group.period_seconds) == 60
    assert set(story.members(group)) == set(map(scene.id, runs[1:]))
    assert len(story) < 12


def test_the_impact_is_a_clean_up_list(view):
    scene = Scene()
    shell = scene.process("/bin/sh")
    cat = scene.spawn(shell, "/bin/cat")
    scene.read(cat, scene.file("/home/app/.ssh/id_ed25519"))
    scene.read(cat, scene.file("/home/app/.ssh/id_ed25519.pub"))
    scene.write(cat, scene.connect(cat, ("192.0.2.1", 5000), ("203.0.113.9", 443)))
    scene.exit(cat)
    scene.create(shell, "/home/app/.ssh/authorized_keys")
    scene.create(shell, "/tmp/miner")
    scene.unlink(shell, scene.create(shell, "/tmp/scratch"), "/tmp/scratch")
    scene.spawn(shell, "/tmp/miner")
    scene.exit(shell)
    assert [(item.category, item.name) for item in view(scene, "forward", shell).trace.impact] == [
        ("secret_read", "/home/app/.ssh/id_ed25519"),
        ("persistence", "/home/app/.ssh/authorized_keys"),
        ("data_sent", "203.0.113.9:443"),
        ("file_left", "/tmp/miner"),
        ("process_alive", "miner"),
    ]


def test_a_pipe_between_two_children_is_shown(view):
    scene = Scene()
    shell, pipe = scene.process("/bin/sh"), scene.pipe()
    scene.write(scene.spawn(shell, "/bin/tar"), pipe)
    scene.read(scene.spawn(shell, "/bin/nc"), pipe)
    story = view(scene, "forward", shell)
    assert pipe in story
    assert len(story) == 4


def test_without_history_the_job_that_names_the_planted_script_follows(view):
    scene = Scene()
    cron, installer = scene.process("/usr/sbin/cron", preexisting=True), scene.process("/bin/sh", "postinst")
    scene.create(installer, "/var/tmp/beacon")
    scene.read(cron, scene.create(installer, "/etc/cron.d/beacon"))
    others = [scene.spawn(cron, f"/usr/bin/{name}") for name in ("find", "gzip", "wc")]
    job = scene.spawn(cron, "/bin/sh", "-c", "/var/tmp/beacon")
    story = view(scene, "forward", installer)
    assert job in story
    assert not any(other in story for other in others)


def test_a_thread_that_was_long_busy_does_not_taint_its_later_clients(view):
    scene = Scene()
    server = scene.process("/usr/bin/java")
    attack = scene.accept(server, HERE, ("203.0.113.9", 4444), thread=7)
    serve(scene, server, range(50), thread=8)
    shell = scene.spawn(server, "/bin/sh", thread=7)
    output = scene.pipe()
    scene.write(shell, output)
    scene.read(server, output, thread=7)
    scene.write(server, attack, thread=7)
    later = serve(scene, server, range(50, 52), thread=7)
    report = scene.spawn(server, "/usr/bin/report", thread=7)
    story = view(scene, "forward", attack)
    assert (shell in story, later in story, report in story) == (True, False, False)
