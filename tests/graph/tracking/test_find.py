import pytest

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.tracking.selectors import parse_selector
from tests.support.scene import EPOCH, Scene, ask


def start(store, selector, direction="backward", **question):
    found = ask(store, direction, selector, exact=True, **question)
    return found.start.id, found.other_matches


def test_the_match_that_was_last_active_is_taken(store):
    scene = Scene()
    shell = scene.process("/bin/sh")
    old = scene.create(shell, "/tmp/a")
    scene.unlink(shell, old, "/tmp/a")
    between = scene.now
    scene.wait(1)
    new = scene.create(shell, "/tmp/a")
    scene.into(store)
    assert start(store, "file:/tmp/a") == (scene.id(new), 1)
    assert start(store, "file:/tmp//./a", at=between)[0] == scene.id(old)


def test_a_rotated_log_does_not_keep_its_old_name(store):
    scene = Scene()
    daemon = scene.process("/bin/daemon")
    old = scene.create(daemon, "/var/log/a")
    scene.rename(daemon, old, "/var/log/a", "/var/log/a.1")
    new = scene.create(daemon, "/var/log/a")
    scene.read(scene.process("/bin/gzip"), old)
    scene.into(store)
    assert start(store, "file:/var/log/a")[0] == scene.id(new)


def test_a_pid_is_its_last_image_backward_and_its_first_forward(store):
    scene = Scene()
    child = scene.fork(scene.process("/bin/sh"))
    last = scene.exec(scene.exec(child, "/usr/bin/env"), "/usr/bin/id")
    scene.into(store)
    assert start(store, f"pid:{child.pid}") == (scene.id(last), 0)
    assert start(store, f"pid:{child.pid}", "forward") == (scene.id(child), 0)


def test_a_file_is_found_under_its_folders_new_name(any_store):
    scene = Scene()
    shell = scene.process("/bin/sh")
    file = scene.create(shell, "/tmp/build/bin/tool")
    for old, new in ((b"/tmp/build", b"/tmp/done"), (b"/tmp/done", b"/opt/app")):
        scene.wait(1)
        scene.batcher.move(scene.now, old, new)
    scene.wait(1)
    scene.create(shell, "/tmp/build/bin/later")
    scene.into(any_store)
    found = ask(any_store, "backward", "file:/opt/app/bin/tool", exact=True).start
    assert (found.id, found.path) == (scene.id(file), b"/opt/app/bin/tool")
    with pytest.raises(NoMatchError):
        start(any_store, "file:/opt/app/bin/later")


@pytest.mark.parametrize(
    "selector",
    [
        "ip:192.0.2.7",
        "ip:192.0.2.7:443",
        "ip:[::ffff:192.0.2.7]:443",
        "dns:Example.ORG.",
        "flow:tcp/192.0.2.1:5000-192.0.2.7:443",
        "flow:192.0.2.7:443->192.0.2.1:5000",
    ],
)
def test_ways_to_name_a_connection(store, selector):
    scene = Scene()
    socket = scene.connect(
        scene.process("/bin/curl"), ("::ffff:192.0.2.1", 5000), ("::ffff:192.0.2.7", 443), dns="example.org"
    )
    scene.into(store)
    assert start(store, selector) == (scene.id(socket), 0)


@pytest.mark.parametrize("typed", ["/tmp/a\n\\xff", "/tmp/a\\x0a\\xff", "/tmp/a\n\udcff"])
def test_a_name_that_is_not_utf8_can_be_typed(store, typed):
    scene = Scene()
    file = scene.file(b"/tmp/a\n\xff")
    scene.into(store)
    assert start(store, f"file:{typed}")[0] == scene.id(file)


def test_a_host_narrows_the_match(store):
    scenes = [Scene("web1"), Scene("web2")]
    files = [scene.file("/etc/passwd") for scene in scenes]
    for scene in scenes:
        scene.into(store)
    assert start(store, "file:/etc/passwd", host="WEB2") == (scenes[1].id(files[1]), 0)
    with pytest.raises(NoMatchError, match="known hosts: web1, web2"):
        start(store, "file:/etc/passwd", host="web3")
    with pytest.raises(NoMatchError, match="first seen at"):
        start(store, "file:/etc/passwd", at=EPOCH - 1)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "/etc/passwd",
        "path:/a",
        "file:",
        "pid:-1",
        "pid:\u0661",
        "ip:nowhere",
        "ip:1.2.3.4:70000",
        "sha256:ab",
        "flow:a-b",
    ],
)
def test_a_bad_selector_is_named(text):
    with pytest.raises(BadInputError, match="selector"):
        parse_selector(text)
