import io
import random
import struct

import google_crc32c
import msgspec
import pytest
import zstandard

from backtrail_graph.errors import BadInputError
from backtrail_ingest.builder import build
from backtrail_ingest.stream.frames import MAGIC, MAX_BODY, FrameError, decode_frame, encode_frame, read_recording
from tests.support.scene import Scene, envelope


def three_frames():
    scene = Scene()
    for name in "abc":
        scene.create(scene.process("/bin/sh"), f"/tmp/{name}")
        scene.cut()
    return [encode_frame(batch) for batch in scene.batches]


def read(data):
    warnings = []
    return [batch.envelope.seq for batch in read_recording(io.BytesIO(data), "r.btr", warnings.append)], warnings


def frame_around(body, version=1, **extra):
    packed = msgspec.msgpack.encode(msgspec.to_builtins(envelope(), builtin_types=[bytes]) | extra)
    lengths = struct.pack("<4sHHII", MAGIC, version, 0, len(packed), len(body))
    return lengths + struct.pack("<I", google_crc32c.value(lengths + packed + body)) + packed + body


def test_a_flipped_bit_anywhere_costs_one_frame():
    first, middle, last = three_frames()
    for position in range(len(middle)):
        damaged = bytearray(middle)
        damaged[position] ^= 1 << position % 8
        kept, (warning,) = read(first + damaged + last)
        assert kept == [0, 2]
        assert f"at offset {len(first)}:" in warning


def test_a_cut_anywhere_keeps_the_frames_before_it():
    first, middle, _ = three_frames()
    for length in range(1, len(middle)):
        kept, (warning,) = read(first + middle[:length])
        assert kept == [0]
        assert f"at offset {len(first)}: the frame is cut short" in warning


def test_frames_are_found_behind_megabytes_of_noise():
    kept, (warning,) = read(random.Random(1).randbytes(4_999_998) + b"".join(three_frames()))
    assert kept == [0, 1, 2]
    assert "skipped 4,999,998 bytes at offset 0" in warning


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"hello\n" * 100, "is not a Backtrail recording"),
        (frame_around(b"", version=3), "needs a newer Backtrail"),
        (frame_around(zstandard.compress(bytes(MAX_BODY + 1))), "past the limit of 16,777,216"),
        (frame_around(zstandard.compress(b"\x91" * 100_000)), "malformed"),
    ],
    ids=["empty", "text", "newer", "bomb", "nested"],
)
def test_a_file_with_no_usable_frame_is_refused(data, cause):
    with pytest.raises(BadInputError, match=cause):
        read(data)


def test_a_body_that_lies_about_its_size_is_refused():
    body = bytearray(zstandard.compress(bytes(100_000)))
    body[5:9] = struct.pack("<I", 70_000)
    with pytest.raises(FrameError, match="malformed"):
        decode_frame(frame_around(bytes(body)))


def test_what_a_newer_writer_adds_is_skipped_and_counted():
    objects = [[0, b"p"], [1, b"f", True, None, "extra"], [99, b"new kind"]]
    events = [[77, "new event"], [0, "write", 0, 1, 5, 0], [0, "write", 0, 2, 6, 0], [1, 0, 0, {"uid": 5, "new": 1}]]
    update = build(decode_frame(frame_around(zstandard.compress(msgspec.msgpack.encode([objects, events])), new_key=1)))
    assert [edge.op for edge in update.edges] == ["write"]
    assert update.nodes[0].facts.uid == 5
    assert [(gap.reason, gap.count) for gap in update.gaps] == [("unknown_events", 2)]


def test_any_amount_of_noise_is_cut_into_frames_that_fit():
    scene, noise = Scene(), random.Random(2)
    for _ in range(30):
        scene.process("/bin/sh", noise.randbytes(130_000))
    scene.cut()
    assert sum(len(decode_frame(encode_frame(batch)).events) for batch in scene.batches) == 30
