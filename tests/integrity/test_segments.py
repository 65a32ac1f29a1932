"""A folder of segments verifies as one recording, and can be read while it grows."""

import pytest
from msgspec.structs import replace

from backtrail_graph.model.runs import LIVE
from backtrail_ingest.integrity.verification import verify
from backtrail_ingest.stream.events import Segment
from backtrail_ingest.stream.segments import RecordingFollower
from tests.integrity.sealing import after, intrusion
from tests.support.commands import eventually


@pytest.fixture
def folder(host, tmp_path):
    """Three runs in segments 0 to 2, 3 and 4, two frames to each. The last frame says that 0 has aged out."""
    frames, start = [], {}
    for run, length in enumerate([6, 2, 2]):
        batches = intrusion(length, run=bytes([run]) * 16, **start)
        for index, batch in enumerate(batches, len(frames)):
            batch.envelope = replace(batch.envelope, segment=Segment(index // 2, index // 9, index % 2 == 0))
        frames += host.seal(batches)
        start = {"start": after(batches, 1)}
    (tmp_path / "segments").mkdir()
    for number in range(5):
        (tmp_path / f"segments/{number:012}.btr").write_bytes(b"".join(frames[2 * number : 2 * number + 2]))
    return tmp_path / "segments"


@pytest.mark.parametrize(
    ("removed", "faults"),
    [
        ([], []),
        ([0], []),
        ([0, 1], ["frames 0 to 3 were dropped"]),
        ([1], ["frames 2 to 3 were dropped"]),
        ([0, 3], ["segment 3 was dropped"]),
        ([0, 1, 2, 3], ["segments 1 to 3 were dropped"]),
        ([0, 4], ["frames 0 to 1 were dropped"]),
    ],
)
def test_only_a_segment_that_aged_out_may_be_missing(folder, removed, faults):
    for number in removed:
        (folder / f"{number:012}.btr").unlink()
    assert [fault.message.partition(" before")[0] for fault in verify([folder]).faults] == faults


def test_the_start_of_the_oldest_segment_cannot_be_cut_off(folder):
    (folder / "000000000000.btr").unlink()
    oldest = folder / "000000000001.btr"
    oldest.write_bytes(oldest.read_bytes()[oldest.read_bytes().index(b"\x89BTR", 1) :])
    assert [fault.kind for fault in verify([folder]).faults] == ["dropped"]


def test_a_follower_yields_each_frame_once_however_the_bytes_arrive(folder, tmp_path):
    (live := tmp_path / "live").mkdir()
    warnings, seen = [], []
    follower = RecordingFollower(live, warnings.append)
    for segment in sorted(folder.iterdir()):
        content = segment.read_bytes()
        content += content[:100] if segment.stem.endswith("2") else b""  # as a kill leaves it
        for end in range(0, len(content) + 97, 97):
            (live / segment.name).write_bytes(content[:end])
            seen += [batch.envelope.seq for batch in follower.read()]
    assert seen == [*range(6), *range(2), *range(2)]
    assert ["skipped 100 bytes" in warning for warning in warnings] == [True]


def test_import_follows_a_folder_as_live_data_and_goes_on_where_it_stopped(folder, store, backtrail):
    def stored_frames():
        return sum(span.high - span.low + 1 for run in store.runs() if run.dataset == LIVE for span in run.spans)

    later = ("000000000003.btr", 8), ("000000000004.btr", 10)
    for name, total in later:
        (folder / name).rename(folder / f"later-{total}")
    for name, total in later:
        with backtrail.running("import", "--follow", folder) as follower:
            eventually(lambda before=total - 2: stored_frames() == before)
            (folder / f"later-{total}").rename(folder / name)
            eventually(lambda total=total: stored_frames() == total)
        assert follower.returncode == 0
