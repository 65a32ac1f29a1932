import gzip
import signal
import subprocess
from contextlib import ExitStack

import pytest

from backtrail_graph.model.imports import unfinished_imports
from backtrail_graph.model.index_keys import Key
from bench.logs.workload import write_log
from bench.logs.writer import AuditWriter, Task
from tests.ingest.logs.artifacts.logs import accepted, syslog
from tests.ingest.logs.examples import EXAMPLES
from tests.support.commands import eventually


@pytest.fixture
def audit_log(tmp_path):
    path = tmp_path / "audit.log"
    path.write_text(EXAMPLES["audit"])
    return path


def programs(backtrail, direction, selector):
    return {node.get("exe") for node in backtrail.json("trace", direction, selector, "--all")["nodes"]}


def test_an_import_says_what_it_read_skipped_and_cannot_show(backtrail, tmp_path):
    path = tmp_path / "audit\x1b[2J.log"
    path.write_text("".join(line for line in EXAMPLES["audit"].splitlines(True) if "SOCKADDR" not in line) + "junk\n")
    said = backtrail("import", path, "--host", "web1").stderr
    for words in (
        "1 file: Linux audit",
        "on web1",
        "1: not a record of a known format",
        "no network calls were logged",
    ):
        assert words in said
    assert "\x1b" not in said
    trace = backtrail.json("trace", "backward", "pid:201", "--all")
    assert ("no network calls were logged", "audit") in [
        (o["message"], o["source"]) for o in trace["omitted"] if o["reason"] == "not_logged"
    ]
    assert "not a record of a known format" in backtrail("import", path, "--strict", status=2).stderr


def test_standard_input_may_be_compressed(backtrail):
    with subprocess.Popen(["gzip"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as packer:
        packer.stdin.write(EXAMPLES["tetragon"].encode())
        packer.stdin.close()
        backtrail("import", "-", stdin=packer.stdout)
    assert "/usr/bin/curl" in programs(backtrail, "backward", "file:/tmp/tool")


def test_datasets_are_listed_and_deleted_apart(backtrail, audit_log, tmp_path):
    packed = tmp_path / "audit.log.1.gz"
    packed.write_bytes(gzip.compress(audit_log.read_bytes()))
    backtrail("import", audit_log)
    backtrail("import", packed, "--dataset", "copy")
    assert [dataset["name"] for dataset in backtrail.json("datasets")["datasets"]] == ["copy", str(audit_log)]
    backtrail("datasets", "delete", "audit.log", cwd=tmp_path)
    assert len(backtrail.json("find", "exe:/usr/bin/curl")["nodes"]) == 1
    backtrail("datasets", "delete", "copy")
    backtrail("find", "exe:/usr/bin/curl", status=1)
    assert "no dataset is called 'copy'" in backtrail("datasets", "delete", "copy", status=1).stderr


def test_an_import_that_was_killed_shows_as_incomplete_until_it_is_run_again(backtrail, store, tmp_path):
    path = tmp_path / "long.log"
    write_log(path, {"execve"}, 1)
    with subprocess.Popen(**backtrail._how(["import", "-", "--dataset", "day"]), stdin=subprocess.PIPE) as process:
        eventually(lambda: unfinished_imports(store.metadata))
        process.kill()
    assert "day  incomplete" in backtrail("datasets").stdout
    assert "the import of day is incomplete" in backtrail("doctor").stdout
    assert "the import of day is incomplete" in backtrail("find", "exe:curl", status=1).stderr
    backtrail("import", path, "--dataset", "day")
    assert [dataset["complete"] for dataset in backtrail.json("datasets")["datasets"]] == [True]
    started = path.read_text().count('exe="/usr/bin/curl"')
    assert sum(row.nodes for row in store.prevalence(Key.EXE, [b"/usr/bin/curl"])) == started


@pytest.mark.parametrize("through_kafka", [False, pytest.param(True, marks=pytest.mark.services)])
def test_a_live_log_is_followed_across_rotation(backtrail, store, tmp_path, request, through_kafka):
    path = tmp_path / "audit.log"

    def append(text):
        with path.open("a") as file:
            file.write(text)

    def has(exe):
        return store.lookup(Key.EXE, [exe], 1)

    log = AuditWriter(append)
    sudo = log.spawn(Task(100, exe="/usr/sbin/sshd"), 200, "/usr/bin/sudo")
    with ExitStack() as stack:
        options = []
        if through_kafka:
            backtrail.env["BACKTRAIL_KAFKA_PREFIX"] = "followed"
            options = ["--kafka", request.getfixturevalue("kafka")]
            backtrail("topics", *options)
            stack.enter_context(backtrail.running("ingest", *options))
        follower = stack.enter_context(backtrail.running("import", "--follow", path, "--host", "web1", *options))
        eventually(lambda: has(b"/usr/bin/sudo"))
        shell = log.spawn(sudo, 201, "/usr/bin/dash")
        path.rename(tmp_path / "audit.log.1")
        log.spawn(shell, 202, "/usr/bin/id")
        eventually(lambda: has(b"/usr/bin/id"))
        (auth := tmp_path / "auth.log").write_text(syslog(accepted(0, 100, "ann", "203.0.113.5")))
        with backtrail.running("import", "--follow", auth, *options):
            eventually(lambda: store.lookup(Key.IP, ["203.0.113.5"], 1))
        follower.send_signal(signal.SIGINT)
        assert follower.wait() == 0
    assert "203.0.113.5" in backtrail("trace", "backward", "pid:202", "--all").stdout
    assert {"/usr/bin/sudo", "/usr/bin/dash"} < programs(backtrail, "backward", "pid:202")
    assert 'a0="dash"' in backtrail("source", "exe:/usr/bin/sudo").stdout
    eventually(lambda: 'a0="id"' in backtrail("source", "exe:/usr/bin/id").stdout)
