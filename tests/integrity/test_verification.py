import json
import os

import pytest

from backtrail_ingest.integrity.verification import verify
from backtrail_ingest.stream.frames import encode_frame
from tests.integrity.sealing import after, intrusion, with_checksum


def flipped(raw, bit):
    return raw[: bit // 8] + bytes([raw[bit // 8] ^ 1 << bit % 8]) + raw[bit // 8 + 1 :]


def test_an_untouched_recording_verifies_and_says_what_that_shows(host, write, backtrail):
    path = write(host.seal(intrusion()))
    unpinned = backtrail("verify", path).stdout
    assert f"all {path.stat().st_size:,} bytes" in unpinned
    assert "6 frames" in unpinned
    assert "clean end" in unpinned
    assert "integrity but not origin" in unpinned
    assert "origin" not in backtrail("verify", path, "--key", host.folder / "seal-key").stdout


def test_a_recording_sealed_afresh_by_a_stranger_fails_only_against_a_pinned_key(host, stranger, write, backtrail):
    host.seal(intrusion())
    path = write(stranger.seal(intrusion(dropped="/tmp/harmless")))
    backtrail("verify", path)
    report = json.loads(backtrail("verify", path, "--key", host.key.upper(), "--json", status=1).stdout)
    assert (report["verified"], report["faults"][0]["kind"], report["faults"][0]["offset"]) == (False, "wrong_key", 0)


def test_a_flipped_bit_at_any_position_is_found_in_its_frame(host, write):
    first, second = host.seal(intrusion(2))
    path = write([first, second])
    with path.open("r+b", buffering=0) as file:
        for bit in range(8 * len(first + second)):
            os.pwrite(file.fileno(), flipped(first + second, bit), 0)
            assert verify([path]).faults[0].offset == (0 if bit < 8 * len(first) else len(first)), bit


def test_a_flipped_bit_is_found_even_if_the_checksum_is_put_right(host, write):
    first, second = host.seal(intrusion(2))
    path = write([first, second])
    with path.open("r+b", buffering=0) as file:
        for bit in (*range(8 * 16), *range(8 * 20, 8 * len(second))):
            os.pwrite(file.fileno(), with_checksum(flipped(second, bit)), len(first))
            assert verify([path], lambda _: [host.key]).faults[0].offset == len(first), bit


@pytest.mark.parametrize(
    ("order", "kind", "at", "words"),
    [
        ("01345", "dropped", 2, "frame 2 was dropped"),
        ("345", "dropped", 0, "frames 0 to 2 were dropped"),
        ("0122345", "repeated", 3, "frame 2 "),
        ("0123415", "repeated", 5, "frame 1 "),
        ("013245", "reordered", 2, "comes before frame 2"),
        ("01c345", "spliced", 2, "frame 2 "),
        ("012a345", "spliced", 3, "frame 0 "),
        ("01234f", "spliced", 5, "frame 5 "),
        ("0123", "cut", 4, "without a clean stop"),
    ],
)
def test_the_first_frame_out_of_place_is_named(host, write, order, kind, at, words):
    batches = intrusion()
    own, other = host.seal(batches), host.seal(intrusion(run="2", start=after(batches, 60)))
    frames = [dict(zip("012345abcdef", own + other, strict=True))[name] for name in order]
    fault = verify([write(frames)]).faults[0]
    assert (fault.kind, fault.offset) == (kind, len(b"".join(frames[:at])))
    assert words in fault.message


def test_a_file_that_ends_within_a_frame_is_cut_and_one_with_more_bytes_is_changed(host, write):
    frames = host.seal(intrusion())
    assert {fault.kind for fault in verify([write([*frames[:5], frames[5][:100]])]).faults} == {"cut"}
    assert [fault.kind for fault in verify([write([*frames, b"\n"])]).faults] == ["changed"]


def test_runs_may_share_a_file_and_span_files_given_in_any_order(host, write):
    batches = intrusion()
    one, two = host.seal(batches), host.seal(intrusion(run="2", start=after(batches, 86_400)))
    report = verify([write(two[2:], "c"), write(one[:3], "a"), write(one[3:] + two[:2], "b")], lambda _: [host.key])
    assert report.faults == []
    assert [(run.frames, run.clean_end) for run in report.runs] == [(6, True), (6, True)]


def test_an_excerpt_may_leave_frames_out_but_not_change_them(host, write):
    frames = host.seal(intrusion())
    assert verify([write([frames[1], frames[4]])], excerpt=True).faults == []
    changed = with_checksum(frames[4].replace(b"web1", b"web2"))
    assert [fault.kind for fault in verify([write([frames[1], changed])], excerpt=True).faults] == ["changed"]


def test_an_unsealed_recording_does_not_verify(write, backtrail):
    assert "has no seal" in backtrail("verify", write(map(encode_frame, intrusion())), status=1).stdout


@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"type=SYSCALL", "not a Backtrail recording")])
def test_what_is_no_recording_is_bad_input(write, backtrail, content, cause):
    assert cause in backtrail("verify", write([content]), status=2).stderr
