import hashlib
import shutil
import subprocess

import pytest

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.reputation import file_reputations
from backtrail_graph.tracking.find import find
from backtrail_graph.tracking.reader import Reader
from backtrail_graph.tracking.selectors import parse_selector
from backtrail_ingest.integrity.hash_sets import add_hashes, hash_sets, remove_set
from backtrail_ingest.integrity.hash_sources import Hashed, read_hashes
from backtrail_ingest.loading import Loader
from backtrail_ingest.rules.parsing import parse_rules
from backtrail_query.loaded_code import loaded_by
from tests.support.scene import Scene


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def run(scene, parent, file, content, measured="clean"):
    scene.wait(1)
    scene.describe(file, sha256=sha256(content), measured=measured)
    process = scene.spawn(parent, "/usr/bin/tool")
    scene.flow("load", file, process)
    return process


def load(store, scene):
    loader = Loader(store, "scene")
    loader.add(scene.cut())
    loader.flush()


def test_every_kind_of_source_gives_the_same_hashes(tmp_path):
    root = tmp_path / "root"
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/my tool").write_text("tool")
    (root / "usr/bin/alias").symlink_to("/etc/passwd")
    wanted = [Hashed(sha256("tool"), b"/usr/bin/my tool")]
    assert list(read_hashes(root, root=True)) == wanted
    assert list(read_hashes(root)) == [Hashed(sha256("tool"), bytes(root / "usr/bin/my tool"))]
    assert list(read_hashes(tmp_path / shutil.make_archive(tmp_path / "image", "gztar", root))) == wanted

    (root / "DEBIAN").mkdir(mode=0o755)
    (root / "DEBIAN/control").write_text("Package: t\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n")
    subprocess.run(["dpkg-deb", "--build", root, tmp_path / "tool.deb"], check=True, capture_output=True)
    assert list(read_hashes(tmp_path / "tool.deb")) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "{0}  /bin/a b\n",
        "{0} */bin/a b",
        "SHA256 (/bin/a b) = {0}\n",
        "\ufeff# from a feed\r\n\r\n{1},/bin/a b\r\n",
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "list").write_text(text.format(sha256("a"), sha256("a").upper()))
    assert list(read_hashes(tmp_path / "list")) == [Hashed(sha256("a"), b"/bin/a b")]


FEEDS = {
    "one line": "{0}, {1}\n",
    "two spaces": "{0}  {1}",
    "a header and other indicators": 'Feed of 3 May\ntype;value;note\nsha256;"{0}";a\nip;192.0.2.7;\nsha256;{1};b\n',
    "JSON": '[\n  "{0}",\n  "{1}"\n]\n',
    "pasted": "SHA256: {0}\n- `{1}`\n",
}


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("packing", ["utf-8", "utf-16", "gztar", "zip", "folder"])
def test_a_feed_gives_the_hashes_that_it_lists(tmp_path, feed, packing):
    source = folder = tmp_path / "feed"
    folder.mkdir()
    (folder / "iocs").write_text(FEEDS[feed].format(sha256("a"), sha256("b")), "utf-16" if "16" in packing else None)
    if packing != "folder":
        source = folder / "iocs" if "utf" in packing else tmp_path / shutil.make_archive(folder, packing, folder)
    assert [hashed.sha256 for hashed in read_hashes(source, bad=True)] == [sha256("a"), sha256("b")]


def test_a_sample_beside_a_feed_is_hashed(tmp_path):
    (tmp_path / "dropper").write_text(f"#!/bin/sh\necho {sha256('a')}\n")
    assert [it.sha256 for it in read_hashes(tmp_path, bad=True)] == [sha256((tmp_path / "dropper").read_text())]


def test_a_bad_line_is_named_and_nothing_is_added(tmp_path, backtrail):
    (tmp_path / "list").write_text(f"{sha256('a')}\n{hashlib.md5(b'a').hexdigest()}  a\n")
    assert "list:2 holds no SHA-256" in backtrail("hashes", "add", "base", tmp_path / "list", status=2).stderr
    assert backtrail("hashes", "list").stdout == ""
    (tmp_path / "broken.deb").write_text("!<arch>\n")
    with pytest.raises(BadInputError, match=r"broken\.deb"):
        list(read_hashes(tmp_path / "broken.deb"))


def test_files_are_known_unknown_changed_or_bad(any_store):
    scene = Scene()
    shell, files = scene.process("/bin/sh"), {}
    for name, *contents in ("ls", "ls"), ("ps", "trojan"), ("new", "new"), ("miner", "miner"), ("id", "id", "x", "id"):
        files[name] = scene.file(f"/usr/bin/{name}")
        for content in contents:
            run(scene, shell, files[name], content)
    run(scene, shell, files.setdefault("busy", scene.file("/usr/bin/busy")), "ls", "open_for_writing")
    load(any_store, scene)

    def verdicts():
        found = file_reputations(any_store.metadata, any_store.nodes(list(map(scene.id, files.values()))).values())
        return {name: found[scene.id(file)].verdict for name, file in files.items() if scene.id(file) in found}

    assert verdicts() == {"id": "changed", "busy": "unknown"}
    good = [Hashed(sha256(name), f"/bin/{name}".encode()) for name in ("ls", "ps", "id")]
    add_hashes(any_store.metadata, "base", good, bad=False)
    add_hashes(any_store.metadata, "feed", [Hashed(sha256("miner"), b"")], bad=True)
    expected = {"ls": "known", "ps": "changed", "new": "unknown", "miner": "bad", "id": "changed", "busy": "unknown"}
    assert verdicts() == expected
    assert hash_sets(any_store.metadata) == [("base", False, 3), ("feed", True, 1)]
    remove_set(any_store.metadata, "base")
    assert verdicts() == {"id": "changed", "busy": "unknown", "miner": "bad"}


def test_a_hash_finds_every_file_that_ever_had_it_and_a_bad_one_is_reported_once(any_store):
    web, db = Scene("web1"), Scene("db1")
    overwritten, later = web.file("/tmp/x"), db.file("/tmp/y")
    for content in "miner", "harmless":
        run(web, web.process("/bin/sh"), overwritten, content)
    load(any_store, web)
    add_hashes(any_store.metadata, "feed", [Hashed(sha256("miner"), b"XMRig")], bad=True)
    for _ in range(2):
        run(db, db.process("/bin/sh"), later, "miner")
        load(any_store, db)

    both = sorted([web.id(overwritten), db.id(later)])
    found = find(Reader(any_store), parse_selector(f"sha256:{sha256('miner')}"), 10).nodes
    assert sorted(node.id for node in found) == both
    findings = [finding for _, finding in any_store.findings(0)]
    assert sorted(finding.node for finding in findings) == both
    assert all(finding.message.endswith("known-bad list feed as XMRig") for finding in findings)


def test_a_process_shows_the_version_that_it_loaded_and_a_fork_inherits_it(store):
    scene = Scene()
    shell, tool = scene.process("/bin/sh"), scene.file("/usr/bin/tool")
    old = run(scene, shell, tool, "old")
    new, child = run(scene, shell, tool, "new"), scene.fork(old)
    load(store, scene)
    reader = Reader(store)
    shown = [
        [(it.sha256, it.code, it.inherited) for it in loaded_by(reader, reader.node(scene.id(process))).loaded]
        for process in (old, new, child)
    ]
    assert shown == [[(sha256("old"), None, None)], [(sha256("new"), "changed", None)], [(sha256("old"), None, True)]]


def test_a_replaced_system_library_becomes_the_first_entry_point(tmp_path, backtrail):
    scene = Scene()
    daemon = scene.process("/usr/sbin/sshd")
    for name, content in ("libc.so.6", "libc"), ("liblzma.so.5", "backdoor"):
        scene.flow("load", scene.file(f"/usr/lib/{name}", sha256=sha256(content)), daemon)
    scene.create(daemon, "/tmp/dropped")
    backtrail("import", scene.recording(tmp_path / "web1.btr"))
    assert "liblzma" not in str(backtrail.json("trace", "backward", "file:/tmp/dropped")["entry_points"])

    (tmp_path / "sums").write_text(f"{sha256('libc')}  /lib/libc.so.6\n{sha256('lzma')}  /lib/liblzma.so.5\n")
    backtrail("hashes", "add", "debian", tmp_path / "sums")
    trace = backtrail.json("trace", "backward", "file:/tmp/dropped")
    assert "/usr/lib/liblzma.so.5, which is changed" in trace["entry_points"][0]["reason"]
    assert [node["code"] for node in trace["nodes"] if node["name"] == "liblzma.so.5"] == ["changed"]


def test_a_good_set_is_exported_as_a_rule_that_only_reports(backtrail, store):
    add_hashes(store.metadata, "base", [Hashed("ab" * 32, b"/usr/bin/true")], bad=False)
    add_hashes(store.metadata, "miners", [Hashed("cd" * 32, b"")], bad=True)
    (rule,) = parse_rules(b"enforce: true\n" + backtrail("hashes", "export", "base", "--rules").stdout.encode()).rules
    assert (rule.what.hashes, rule.enforced) == ({"ab" * 32}, False)
    assert "no known-good set" in backtrail("hashes", "export", "base", "miners", status=1).stderr
