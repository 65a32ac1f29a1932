import io

import msgspec
import pytest

from backtrail_graph.stores import open_store
from backtrail_ingest.archive.storage import open_archive_storage
from backtrail_ingest.builder import build
from backtrail_ingest.kafka.pods import PodRecord
from backtrail_ingest.kafka.topics import PODS
from backtrail_ingest.stream.frames import encode_frame, read_frames
from bench.workload import BusyHost
from tests.support.commands import eventually
from tests.support.fleet import content, flows, stream  # noqa: F401
from tests.support.month import Month
from tests.support.scene import Scene
from tools.services.s3 import S3

# ruff: noqa: F811


@pytest.fixture(params=["folder", "s3"])
def shelf(request, tmp_path, backtrail):
    """The archive's location, and the folder in which its objects appear."""
    if request.param == "folder":
        yield tmp_path / "archive", tmp_path / "archive"
        return
    with S3(tmp_path / "s3") as server:
        backtrail.env |= server.environment
        yield f"s3://{server.bucket}/prod", server.folder / "buckets" / server.bucket / "prod"


def test_a_graph_rebuilt_from_the_archive_is_the_same(stream, store, backtrail, shelf, tmp_path):
    location, objects = shelf
    host, scene = BusyHost("web"), Scene()
    contained = scene.id(scene.process("/bin/sh", container="c" * 64))
    batches = [*host.batches(6_000), scene.cut()]
    record = PodRecord("uid", "cart-0", "shop", ("app=cart",), "c" * 64, "cart:1")
    stream.send_raw(b"key", msgspec.json.encode(record), topic=PODS)

    archived = 0
    for part in (batches[:2], batches[2:]):
        stream.send(*part)
        stream.send_raw(b"key", b"poison")
        archived += sum(len(encode_frame(batch)) for batch in part) + len(b"poison")
        with backtrail.running("archive", location, "--every=1"):
            eventually(lambda size=archived: sum(it.stat().st_size for it in objects.rglob("*.btr")) == size)
            eventually(lambda: any(objects.rglob("*.jsonl")))
    with stream.ingesting(store):
        eventually(lambda: flows(store) == host.flows and store.nodes([contained]))

    assert "skipped 6 bytes" in backtrail("rebuild", location, "--data", tmp_path / "new").stderr
    ids = {node.id for batch in batches for node in build(batch).nodes}
    with open_store(tmp_path / "new") as rebuilt:
        assert content(rebuilt, ids) == content(store, ids)
        assert rebuilt.nodes([contained])[contained].facts.pod_labels == ["app=cart"]


def test_the_archiver_indexes_what_is_there_and_keeps_each_hosts_frames_together(stream, backtrail, tmp_path):
    month, folder = Month(), tmp_path / "archive"
    month.archive(storage := open_archive_storage(str(folder)))
    old = list(storage.names("events"))
    stream.send(*month.batches[:30])
    with backtrail.running("archive", folder, "--every=1"):
        eventually(lambda: len(list(storage.names("index/manifests"))) >= len(old))
        new = eventually(lambda: set(storage.names("events")).difference(old))
    for name in new:
        hosts = [frame.batch.envelope.host for frame in read_frames(io.BytesIO(storage.get(name)))]
        assert hosts == sorted(hosts)


def test_an_archive_that_cannot_be_used_says_why(backtrail, tmp_path):
    assert "holds no events" in backtrail("rebuild", tmp_path / "typo", status=1).stderr
    with S3(tmp_path / "s3") as server:
        backtrail.env |= server.environment | {"AWS_SECRET_ACCESS_KEY": ""}
        assert "needs AWS_ACCESS_KEY_ID" in backtrail("rebuild", "s3://evidence", status=2).stderr
        backtrail.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
        assert "SignatureDoesNotMatch" in backtrail("rebuild", "s3://evidence", status=3).stderr
