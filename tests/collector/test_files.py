import base64
import stat

import pytest

from backtrail_graph.model.types import TIME_MAX
from tests.collector.guest import leak_in
from tests.support.commands import Backtrail

pytestmark = pytest.mark.guest


def current_paths(node):
    return {name.path for name in node.names if name.until == TIME_MAX}


def changes(recording, selector):
    return [(edge.op, edge.detail) for edge in recording.edges_into(recording.node(selector))]


def test_a_file_keeps_every_name_that_it_has_had(recording):
    file = recording.node("file:/srv/rename_link_unlink/first")
    assert {name.path.rpartition(b"/")[2] for name in file.names} == {b"first", b"second", b"third"}
    assert current_paths(file) == {b"/srv/rename_link_unlink/third"}
    assert [edge.op for edge in recording.edges_into(file)] == ["create", "write", "rename", "link", "unlink"]


def test_a_hostile_name_survives_to_the_api(recording):
    with Backtrail(recording.folder).serving() as client:
        question = {"select": "file:/srv/hostile_name/out", "all": True}
        nodes = client.get("trace/backward", params=question).json()["nodes"]
    (file,) = (node for node in nodes if "path_base64" in node)
    assert base64.b64decode(file["path_base64"]) == b"/srv/hostile_name/line\nbreak\xff"


def test_a_rename_over_a_file_unlinks_it(played, recording):
    old, new = played.notes("renames")
    holders = {node.facts.inode: current_paths(node) for node in recording.find("file:/srv/renames/config")}
    assert holders == {old: set(), new: {b"/srv/renames/config"}}
    assert recording.trace("backward", "file:/srv/renames/config").start.facts.inode == new


@pytest.mark.parametrize(
    ("before", "after"),
    [("folder/inner", "moved/inner"), ("left/of_left", "right/of_left"), ("right/of_right", "left/of_right")],
)
def test_files_move_with_their_folder(recording, before, after):
    file = recording.node(f"file:/srv/renames/{after}")
    assert file.id == recording.node(f"file:/srv/renames/{before}").id
    assert current_paths(file) == {f"/srv/renames/{after}".encode()}


def test_a_refused_change_leaves_no_mark(played, recording):
    played.notes("refused_changes")
    assert changes(recording, "file:/srv/refused_changes/full/file") == [
        ("create", ""),
        ("write", ""),
        ("refused", "EACCES: unlink"),
        ("refused", "EPERM: chmod"),
        ("refused", "EACCES: rename"),
    ]
    for folder in "full", "empty":
        assert changes(recording, f"file:/srv/refused_changes/{folder}") == [("create", "")]
    assert recording.find("file:/srv/refused_changes/new") == []


def test_changes_of_attributes_are_edges(played, recording):
    played.notes("attributes")
    assert changes(recording, "file:/srv/attributes/file")[2:] == [
        ("chown", "uid 33"),
        ("chmod", "4755"),
        ("setxattr", "trusted.note"),
        ("setxattr", "removed trusted.note"),
        ("truncate", ""),
    ]
    facts = recording.node("file:/srv/attributes/file").facts
    assert (facts.mode, facts.owner) == (stat.S_IFREG | 0o4755, 33)
    assert stat.S_ISLNK(recording.node("file:/srv/attributes/link").facts.mode)
    assert changes(recording, "file:/srv/attributes/point") == [("create", ""), ("mount", "scratch")]


def test_two_subvolumes_do_not_share_a_file(played, recording):
    played.notes("subvolumes")
    assert leak_in(recording, "subvolumes") == ([], set())


def test_a_moved_mount_is_an_edge_if_it_succeeds(played, recording):
    played.notes("mounts")
    assert changes(recording, "file:/srv/mounts/later") == [("create", ""), ("mount", "")]
    assert "mount" not in dict(changes(recording, "file:/srv/mounts/secret"))


def test_a_fifo_is_named_through_the_oldest_mount(recording):
    assert not recording.node("file:/srv/mounts/first/fifo").facts.truncated


def test_a_mapping_through_an_overlay_has_only_the_names_that_processes_use(played, recording):
    folder = "/srv/made_executable_through_an_overlay"
    played.notes("made_executable_through_an_overlay")
    code = recording.node(f"file:{folder}/root/code")
    assert [edge.op for edge in recording.edges_from(code)] == ["read", "load"]
    assert current_paths(code) == {f"{folder}/{layer}/code".encode() for layer in ("lower", "root")}


def test_long_paths_are_exact_or_flagged(played, recording):
    paths = played.notes("long_paths")
    too_long = paths.pop("too long").encode()
    assert [len(paths[size]) for size in ("255", "256", "4095")] == [255, 256, 4095]
    for path in paths.values():
        assert not recording.node(f"file:{path}").facts.truncated

    (cut,) = (node for update in recording.updates for node in update.nodes if (node.path or b"").endswith(b"the end"))
    assert cut.facts.truncated
    assert too_long.endswith(b"/" + cut.path)
    assert len(cut.path) > 3800


def test_only_files_on_a_disk_keep_their_ids_across_boots(recording):
    durable = {
        event.path
        for batch in recording.batches
        for event in batch.events
        if hasattr(event, "gone") and batch.objects[event.object].durable
    }
    assert {path for path in durable if not path.startswith(b"/srv/subvolumes/disk")} == {
        b"/srv/reused_inode/disk/file",
        b"/srv/remounted_disk/before/file",
        b"/srv/remounted_disk/after/file",
    }


def test_a_muted_cgroup_shows_its_processes_and_no_flows(played, recording):
    played.notes("muted")
    assert {b"unseen", b"seen"} <= {image.facts.argv[-1] for image in recording.find("exe:/usr/bin/cp")}
    assert recording.find("file:/srv/muted/unseen") == []
    assert recording.find("file:/srv/muted/seen") != []
