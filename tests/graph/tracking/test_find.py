import pytest

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.tracking.find import find, search
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import any_of, parse_selector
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
        "dns:example[.]org",
        "dns:hxxps[://]example(dot)org/payload.sh",
        "IP: 192[.]0[.]2[.]7 ",
        "ip:192.0.2.0/25",
        '"ip:192.0.2.7"',
        "ip:\u201c192.0.2.7:443\u201d",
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


def test_each_selector_and_bare_word_finds_its_nodes(any_store):
    scene = Scene()
    login = {"login_uid": 1000, "session": 7}
    named = {
        "shell": scene.process("/bin/bash", uid=1000, user=b"ann", pid=412, **login),
        "curl": scene.process("/usr/bin/curl", "x" * 2000, "-o", "/tmp/A[1].sh", uid=0, audit_keys=["net"], **login),
        "cron": scene.process("/usr/sbin/cron", "curl", uid=0),
        "script": scene.file("/tmp/A[1].sh", sha256="ab" * 32),
        "star": scene.file("/srv/*"),
        "page": scene.file("/srv/page"),
    }
    named["peer"] = scene.connect(named["curl"], ("192.0.2.1", 5000), ("203.0.113.9", 443))
    scene.into(any_store)
    selected = {
        "user:ann": "shell curl",
        "user:1000": "shell curl",
        "user:root": "curl cron",
        "user:nobody": "",
        "session:7": "shell curl",
        "host:web1": " ".join(named),
        "key:net": "curl",
        "exe:curl": "curl",
        "exe:/usr/*": "curl cron",
        "cmd:-o /tmp/a": "curl",
        "cmd:curl*.sh": "curl",
        "file:/tmp/A[1].*": "script",
        "file: '/tmp/A[1].sh'": "script",
        "file:/srv/*": "star",
        "ip:203.0.112.0/23": "peer",
        "ip:203.0.113.128/25": "",
    }
    for text, expected in selected.items():
        found = find(Reader(any_store), parse_selector(text), 99).nodes
        assert {node.id for node in found} == {scene.id(named[name]) for name in expected.split()}, text
    searched = {"412": "shell", "AB" * 32: "script", "ann": "shell curl", "net": "curl", "203[.]0.113.9": "peer"}
    for text, expected in searched.items():
        found = search(Reader(any_store), text)
        assert {node.id for node in found} == {scene.id(named[name]) for name in expected.split()}, text


def test_pages_of_several_selectors_hold_each_match_once(store):
    scene = Scene()
    processes = [scene.process("/bin/sh", f"job-{number}") for number in range(600)]
    scene.into(store)
    selector, found, after = any_of([parse_selector("exe:/bin/sh"), parse_selector("cmd:job-1")]), [], None
    while not found or after:
        nodes, after = find(Reader(store), selector, 270, after=after)
        found += [node.id for node in nodes]
    assert sorted(found) == sorted(map(scene.id, processes))


def test_an_address_starts_from_all_its_connections(store):
    scene = Scene()
    curl = scene.process("/bin/curl")
    sockets = [scene.connect(curl, ("192.0.2.1", port), ("192.0.2.7", 443)) for port in (5000, 5001, 5002)]
    scene.into(store)
    found = ask(store, "backward", "ip:192.0.2.7")
    assert (found.start.id, found.other_matches) == (scene.id(sockets[-1]), 0)
    assert {node.id for node in found.starts} == set(map(scene.id, sockets))
    assert start(store, "ip:192.0.2.7", every=False) == (scene.id(sockets[-1]), 2)
