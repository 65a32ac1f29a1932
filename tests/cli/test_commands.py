import socket

import pytest

from tests.support.scene import Scene
from tools.services.server import free_port

HOSTILE = "/tmp/\x1b]0;x\x07\n\u202e\x9b[red]"


@pytest.fixture
def recording(tmp_path):
    scene = Scene()
    curl = scene.spawn(scene.process("/bin/sh"), "/usr/bin/curl", "-O", HOSTILE)
    scene.read(curl, scene.connect(curl, ("192.0.2.1", 5000), ("192.0.2.7", 443)))
    scene.create(curl, "/tmp/run.sh")
    scene.create(curl, HOSTILE)
    return scene.recording(tmp_path / "web1.btr")


def test_importing_twice_changes_nothing(backtrail, recording):
    assert "1 of them new" in backtrail("import", recording).stderr
    before = backtrail.json("trace", "backward", "file:/tmp/run.sh", "--all")
    assert "0 of them new" in backtrail("import", recording).stderr
    assert backtrail.json("trace", "backward", "file:/tmp/run.sh", "--all") == before


def test_a_trace_prints_as_a_tree(backtrail, recording):
    backtrail("import", recording)
    lines = backtrail("trace", "backward", "file:/tmp/run.sh", "--all").stdout.splitlines()
    assert lines[0] == "/tmp/run.sh  on web1"
    assert lines[1].startswith("└─ 10:34:00.005 created by, written by curl -O")
    assert lines[4].startswith("   └─ 10:34:00.004 received from 192.0.2.7:443")


@pytest.mark.parametrize("command", [("trace", "forward", "exe:/bin/sh"), ("find", f"file:{HOSTILE}")])
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_hostile_names_stay_text(backtrail, recording, command, flags):
    backtrail("import", recording)
    printed = backtrail(*command, *flags).stdout
    assert "\\u202e" in printed
    assert "[red]" in printed
    assert all(line.isprintable() for line in printed.split("\n"))


def test_a_node_shows_its_latest_security_label(backtrail, tmp_path):
    scene, context = Scene(), "user_u:user_r:user_t:s0-s2:c1.c3"
    shell = scene.process("/bin/sh", security_label="system_u:system_r:init_t:s0")
    scene.create(shell, "/tmp/a", security_label=HOSTILE)
    scene.cut()
    scene.describe(shell, security_label=context)
    scene.cut()
    scene.exit(shell)
    backtrail("import", scene.recording(tmp_path / "labels.btr"))
    nodes = backtrail.json("trace", "backward", "file:/tmp/a", "--all")["nodes"]
    assert {node["kind"]: node["security_label"] for node in nodes} == {"process": context, "file": HOSTILE}
    assert backtrail("find", "exe:/bin/sh").stdout.endswith(f"on web1, {context}\n")
    assert backtrail("find", "file:/tmp/a").stdout.removesuffix("\n").isprintable()


def test_a_cut_recording_gives_its_intact_frames_and_a_warning(backtrail, recording):
    whole = recording.read_bytes()
    recording.write_bytes(whole + whole[:30])
    assert f"at offset {len(whole)}" in backtrail("import", recording).stderr
    assert len(backtrail.json("find", "file:/tmp/run.sh")["nodes"]) == 1


def test_the_data_folder_may_be_named_before_or_after_the_command(backtrail, recording, tmp_path):
    backtrail("--data", tmp_path / "other", "import", recording)
    assert backtrail.json("find", "file:/tmp/run.sh", "--data", tmp_path / "other")["nodes"]
    absent = backtrail("find", "file:/absent", "--json", "--data", tmp_path / "other", status=1)
    assert absent.stdout.split() == ["{", '"nodes":', "[]", "}"]


@pytest.mark.parametrize("question", [["find", "pid:1"], ["overview"], ["incidents"]])
def test_a_mistyped_data_folder_is_refused_and_not_made(backtrail, tmp_path, question):
    assert "there is no graph in" in backtrail(*question, "--data", tmp_path / "typo", status=2).stderr
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["trace", "backward", "file:/absent"], 1, "nothing matches"),
        (["trace", "backward", "path:/a"], 2, "unknown selector"),
        (["trace", "backward", "pid:1", "--at", "noon"], 2, "not a time"),
        (["import", "/absent.btr"], 2, "No such file"),
        (["import", __file__], 2, "recording"),
        (["serve", "--listen", "8750"], 2, "not an address"),
        (["find", "pid:1", "--neo4j", "nonsense"], 2, "Neo4j URL"),
        (["find", "pid:1", "--neo4j", "bolt://neo4j:hunter2@127.0.0.1:{port}"], 3, "cannot reach Neo4j"),
        (["find", "pid:1", "--data", __file__], 3, "data folder"),
        pytest.param(["ingest", "--kafka", "127.0.0.1:{port}"], 3, "cannot use Kafka", marks=pytest.mark.slow),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(backtrail, store, arguments, status, cause):
    result = backtrail(*(argument.format(port=free_port()) for argument in arguments), status=status)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert "hunter2" not in line


def test_a_port_in_use_is_named(backtrail):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = backtrail("serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", status=2)
    assert "already in use" in result.stderr
