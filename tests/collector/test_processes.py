import signal
from hashlib import sha256

import pytest

from tests.collector.guest import leak_in, paths_in

pytestmark = pytest.mark.guest


def program(recording, pid):
    return recording.images(pid)[-1]


def loaded_by(recording, image):
    sources = (recording.node(f"id:{edge.source}") for edge in recording.edges_into(image) if edge.op == "load")
    return {source.path or source.facts.label for source in sources}


def own_actions(recording, image):
    return [(edge.op, edge.detail) for edge in recording.edges_into(image) if edge.source == image.id]


def test_arguments_are_exact(played, recording):
    facts = program(recording, played.notes("arguments")["odd"]).facts
    assert facts.argv == [b"true", b"", b"two words", b"a" * 254, b"b" * 255, b"c" * 256, b"line\nbreak\xff", b""]
    assert not facts.truncated


def test_too_many_arguments_are_cut_and_flagged(played, recording):
    facts = program(recording, played.notes("arguments")["huge"]).facts
    assert facts.argv == [b"true", b"x" * (32768 - len(b"true\0"))]
    assert facts.truncated


def test_secrets_in_arguments_are_masked(played, recording):
    argv = program(recording, played.notes("arguments")["masked"]).facts.argv
    assert argv == [b"true", b"--licence", b"***", b"--user=bob", b"https://bob:***@host/", b"--token=***"]
    argv = program(recording, played.notes("arguments")["known"]).facts.argv
    assert argv == [b"mysql", b"-p***", b"-c", b"TOKEN=*** curl -u bob:*** $(id)"]


def test_an_image_is_described_from_start_to_end(played, recording):
    pids = played.notes("lifecycle")
    forked, shell = (image.facts for image in recording.images(pids["exits"]))
    assert (shell.exe, shell.comm, shell.cwd) == (b"/usr/bin/dash", b"sh", b"/srv/lifecycle")
    assert (shell.uid, shell.euid, shell.gid, shell.user) == (33, 33, 33, b"www-data")
    assert forked.started < forked.ended == shell.started < shell.ended
    assert (forked.exit_code, shell.exit_code) == (None, 7)
    assert program(recording, pids["killed"]).facts.exit_signal == signal.SIGKILL


def test_a_forked_child_has_its_parents_program_and_its_own_folder(played, recording):
    shell = program(recording, played.notes("lifecycle")["exits"])
    family = recording.trace("forward", f"id:{shell.id}").nodes
    grandchild = max(family, key=lambda image: image.facts.started).facts
    assert (grandchild.exe, grandchild.argv) == (shell.facts.exe, shell.facts.argv)
    assert (grandchild.cwd, grandchild.user) == (b"/tmp", b"www-data")


def test_exec_from_a_second_thread_gives_one_lineage_and_one_exit(played, recording):
    before, after = recording.images(played.notes("exec_from_a_second_thread"))
    assert after.facts.parent == before.id
    assert (before.facts.exit_code, after.facts.exit_code) == (None, 0)


def test_a_process_outlives_its_leader(played, recording):
    (process,) = recording.images(played.notes("leader_exits_first"))
    assert process.facts.ended > recording.node("file:/srv/leader_exits_first/out").last_seen


def test_scripts_and_their_interpreters_are_loaded_but_not_a_script_that_failed(played, recording):
    loaded = loaded_by(recording, program(recording, played.notes("script")))
    assert {path for path in loaded if b"/lib" not in path} == {
        b"/srv/script/script",
        b"/srv/script/interpreter",
        b"/usr/bin/true",
    }


def test_a_script_that_an_interpreter_is_given_or_a_shell_sources_is_hashed(played, recording):
    texts = played.notes("interpreted")
    hashes = {name: recording.node(f"file:/srv/interpreted/{name}").facts.sha256 for name in texts}
    assert hashes == {name: sha256(text.encode()).hexdigest() for name, text in texts.items()} | {"data": None}


def test_a_library_is_loaded(played, recording):
    assert loaded_by(recording, program(recording, played.notes("library"))) == {b"/srv/library/plugin.so"}


def test_a_program_run_from_memory_says_so(played, recording):
    image = program(recording, played.notes("run_from_memfd"))
    assert image.facts.exe == b"memfd:payload"
    assert b"memfd:payload" in loaded_by(recording, image)


def test_changes_of_namespace_user_and_capabilities(played, recording):
    image = program(recording, played.notes("privileges"))
    assert own_actions(recording, image) == [
        ("namespace", "net uts"),
        ("setuid", "uid 33 euid 33 gid 0 egid 0"),
        ("capabilities", "permitted 0x0"),
    ]
    assert image.facts.user == b"www-data"


def test_a_signal_is_named(recording):
    edges = recording.trace("backward", "file:/srv/signalled/out").edges
    assert [edge.detail for edge in edges if edge.op == "signal"] == ["SIGUSR1"]


def test_modules_and_bpf_programs_are_traced_to_who_loaded_them(played, recording):
    played.notes("kernel_code")
    loaders = {(edge.op, edge.detail): edge.source for edge in recording.edges if edge.op in ("module", "bpf")}
    assert recording.node(f"id:{loaders['bpf', 'drop_all']}").facts.exe == b"/opt/helper"
    assert any(
        b"/dummy.ko" in path for path in paths_in(recording.trace("backward", f"id:{loaders['module', 'dummy']}"))
    )


def test_the_login_is_kept_across_sudo(played, recording):
    played.notes("sudo")
    (made,) = recording.edges_into(recording.node("file:/srv/sudo/made-by-root"))
    touch = recording.node(f"id:{made.source}").facts
    assert (touch.user, touch.login_uid) == (b"root", 33)
    assert {image.facts.session for image in recording.find("exe:/usr/bin/sudo")} == {touch.session}


def test_a_container_has_its_id_both_pids_and_its_own_paths(played, recording):
    container = played.notes("container")
    (first,) = (image.facts for image in recording.find("exe:/bin/busybox") if image.facts.ns_pid == 1)
    assert (first.container, first.cwd) == (container, b"/etc")
    assert first.pid > 1
    assert first.cgroup.startswith(b"/kubepods/besteffort/pod")
    names = recording.node("file:/data/secret").names
    assert {(name.path, name.namespace != 0) for name in names} == {
        (b"/data/secret", True),
        (b"/srv/container/volume/secret", False),
    }


def test_a_short_lived_pod_is_named_when_its_metadata_comes_late(played, recording):
    images = recording.find(f"container:{played.notes('container')}")
    assert {(image.facts.pod_namespace, image.facts.pod) for image in images} == {("shop", "checkout-7d9f")}


def test_a_copied_up_file_derives_from_the_lower_layer(recording):
    upper = recording.node("file:/srv/container/upper/etc/issue")
    assert upper.id == recording.node("file:/etc/issue").id
    lower = recording.node("file:/srv/container/lower/etc/motd")
    assert {edge.source for edge in recording.edges_into(upper) if edge.op == "copy_up"} == {lower.id}
    assert lower.id not in {node.id for node in leak_in(recording, "container")[0]}


def test_what_ran_before_the_collector_is_described(played, recording):
    for pid in played.notes("older_than_the_collector"):
        (image,) = recording.images(pid)
        assert image.facts.preexisting
        assert (image.facts.argv[-1], image.facts.cwd) == (b"play_scenes.py", b"/srv/older_than_the_collector")
        assert image.facts.exe in loaded_by(recording, image)
        assert recording.edges_into(image)[0].inferred
    assert recording.node("file:/srv/older_than_the_collector/secret").name.gone


def test_the_collector_never_records_its_own_work(recording):
    (collector,) = recording.find("exe:/opt/backtrail-collector")
    assert recording.edges_from(collector) == []
    assert {edge.op for edge in recording.edges_into(collector)} == {"fork", "signal"}
