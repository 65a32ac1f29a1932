"""Ties the C encoder to the Python types. unit/vectors.c says what the kernel is supposed to have reported."""

import io
import struct
import subprocess

import pytest

from backtrail_graph.model.types import SECOND, Facts
from backtrail_ingest.builder import node_id
from backtrail_ingest.stream.events import Description, DirectoryMove, Envelope, Flow, Loss, Naming, Object
from backtrail_ingest.stream.frames import read_frames
from tests.collector.guest import ROOT, make

pytestmark = pytest.mark.slow

MS = 1_000_000
BASE = 1_768_991_640 * SECOND
CONTAINER = "0123456789abcdef" * 4
VOLUME = 0x1122334455667788


def named(kind, number, scope, generation, durable=False):
    return Object(kind, struct.pack("<QQI", number, scope, generation), durable, generation if kind == 0 else None)


SHELL, CHILD, CURL = named(0, 500, 2, 40), named(0, 900, 2, 41), named(0, 900, 3, 41)
SCRIPT, FOLDER = named(1, 12, VOLUME, 99, True), named(1, 13, VOLUME, 98, True)
CONNECTION, SEGMENT = named(2, 4096, 77, 0), named(4, 5, 1, 97)


@pytest.fixture(scope="module")
def batches():
    make("build/unit/vectors")
    recording = subprocess.check_output(ROOT / "build/unit/vectors")
    return [frame.batch for frame in read_frames(io.BytesIO(recording))]


def envelope(seq, began, until, **fields):
    writer = {"name": b"web1", "site": "lab", "version": "0", "kernel": "6.1"}
    return Envelope(
        b"h" * 16, b"b" * 16, b"r" * 16, seq, BASE + began * SECOND, BASE + until * SECOND, **writer, **fields
    )


def test_envelopes(batches):
    lost = [Loss("ring_full", 5, BASE + 10 * SECOND, BASE + 11 * SECOND)]
    assert [batch.envelope for batch in batches] == [
        envelope(0, 0, 10),
        envelope(1, 10, 11, lost=lost, utc_offset=-250),
        envelope(2, 11, 12, utc_offset=-250),
        envelope(3, 12, 16, final=True, utc_offset=-250),
    ]
    assert [batch.unknown for batch in batches] == [0, 0, 0, 0]
    assert batches[3].events == []


def test_a_batch_with_every_type_of_event(batches):
    assert batches[0].objects == [CHILD, SHELL, CURL, CONNECTION, SCRIPT, FOLDER, SEGMENT]
    child, shell, curl, connection, script, folder, segment = range(7)
    user = {"uid": 33, "euid": 0, "gid": 34, "egid": 35, "user": b"33", "login_uid": 1000, "session": 3}
    common = user | {"ppid": 40, "ns_pid": 1}
    program = {"exe": b"/usr/bin/curl", "argv": [b"curl", b"", b"a\n\xff"], "comm": b"curl", "cwd": b"/tmp"}
    container = {"cgroup": b"/docker/" + CONTAINER.encode(), "container": CONTAINER}
    seen = {"local_ip": "10.0.0.2", "local_port": 40000, "remote_ip": "192.0.2.7", "remote_port": 443}
    nat = {
        "nat_local_ip": "198.51.100.1",
        "nat_local_port": 50000,
        "nat_remote_ip": "192.0.2.7",
        "nat_remote_port": 443,
    }
    assert batches[0].events == [
        Description(child, MS, Facts(**common, comm=b"sh", cwd=b"/", cgroup=b"/", started=BASE + MS)),
        Flow("fork", shell, child, MS, 0, 1, 7),
        Description(child, 2 * MS, Facts(ended=BASE + 2 * MS)),
        Description(curl, 2 * MS, Facts(**common, **program, **container, started=BASE + 2 * MS)),
        Flow("exec", child, curl, 2 * MS, 0, 1, 7),
        Flow("receive", connection, curl, 6 * MS, 8994 * MS, 300, 7),
        Description(
            connection, 5 * MS, Facts(protocol="tcp", role="client", netns=4026531840, dns="files", **seen, **nat)
        ),
        Description(script, 7 * MS, Facts(mode=0o100755, inode=12, owner=33)),
        Naming(script, 7 * MS, b"/tmp/a/run.sh", namespace=4026532000),
        Flow("create", curl, script, 7 * MS, 0, 1, 7),
        Description(folder, 8 * MS, Facts(mode=0o40700, inode=13, owner=0)),
        Naming(folder, 8 * MS, b"/tmp/a", gone=True),
        Naming(folder, 8 * MS, b"/tmp/b"),
        Flow("rename", curl, folder, 8 * MS, 0, 1, 7),
        DirectoryMove(8 * MS, b"/tmp/a", b"/tmp/b"),
        Description(segment, 9 * MS, Facts(label=b"memfd:x")),
        Flow("map", segment, curl, 10 * MS, None),
    ]


def test_a_later_batch_stands_alone_and_ends_the_mapping(batches):
    assert batches[1].objects == [SHELL, CURL, SEGMENT]
    assert batches[1].events == [
        Flow("signal", 0, 1, MS, 0, 1, 7, detail="SIGKILL"),
        Flow("map", 2, 1, 10 * MS - 10 * SECOND, 9992 * MS),
        Description(1, 2 * MS, Facts(ended=BASE + 10_002 * MS, exit_signal=9)),
    ]


def test_the_short_forms_are_read_in_full(batches):
    images = [named(0, 901, 2, 42), named(0, 902, 2, 43), named(0, 902, 3, 43)]
    assert batches[2].objects == [SHELL, *images, named(2, 4097, 78, 0)]
    shell, server, forked, worker, client = range(5)
    user = {"uid": 33, "euid": 33, "gid": 34, "egid": 34, "user": b"33", "login_uid": 1000, "session": 3}
    place = {"cwd": b"/srv", "cgroup": b"/docker/" + CONTAINER.encode(), "container": CONTAINER}
    one, two = ({"exe": b"/bin/box", "argv": [name], "comm": name} | user | place for name in (b"one", b"two"))
    sides = {"local_ip": "10.0.0.2", "local_port": 80, "remote_ip": "192.0.2.8", "remote_port": 40001}
    began = BASE + 11 * SECOND
    assert batches[2].events == [
        Description(shell, 0, Facts(ended=began)),
        Description(server, 0, Facts(**one, ppid=40, started=began)),
        Flow("exec", shell, server, 0, 0, 1, 7),
        Description(forked, MS, Facts(**one, ppid=42, started=began + MS)),
        Flow("fork", server, forked, MS, 0, 1, 7),
        Description(forked, 2 * MS, Facts(ended=began + 2 * MS)),
        Description(worker, 2 * MS, Facts(**two, ppid=42, ns_pid=2, started=began + 2 * MS)),
        Flow("exec", forked, worker, 2 * MS, 0, 1, 7),
        Description(client, 3 * MS, Facts(protocol="tcp", role="server", netns=5, **sides)),
        Flow("accept", client, worker, 4 * MS, 0, 1, 7),
        Flow("receive", client, worker, 5 * MS, MS, 1, 8, position=2**32 - 1),
        Flow("send", worker, client, 7 * MS, 0, 1, 7),
    ]


def test_ids_never_change():
    """Stored graphs, cases and links hold these."""
    assert [node_id(b"h" * 16, b"b" * 16, one) for one in (CURL, SCRIPT, CONNECTION)] == [
        "6d7b5288b8e921cb697b065d0c9b1c3c",
        "60084c5d1a8a60b8b3cd0690f65b421a",
        "eb49eae5371bc157d9144aabdceb7010",
    ]
    assert node_id(b"h" * 16, b"another boot ...", SCRIPT) == node_id(b"h" * 16, b"b" * 16, SCRIPT)
