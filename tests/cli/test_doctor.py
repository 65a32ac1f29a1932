import time

from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND
from tests.support.fleet import stream  # noqa: F401
from tests.support.scene import Scene


def test_each_fault_is_named_with_its_cure(backtrail, stream, store, tmp_path):  # noqa: F811
    Scene("hasty\x1b[2J", start=time.time_ns() + 60 * SECOND).into(store, LIVE)
    stream.send(Scene().cut())
    backtrail.env |= {"BACKTRAIL_ARCHIVE": str(tmp_path / "typo"), "BACKTRAIL_PUBLIC_URL": "http://ui.test"}
    report = backtrail("doctor", status=1).stdout
    for advice in ("put TLS in front", "check NTP", "1 frames wait; start `backtrail ingest`", "create it"):
        assert advice in report
    assert "\x1b" not in report


def test_one_machine_needs_no_server(backtrail):
    assert {line.split()[0] for line in backtrail("doctor").stdout.splitlines()} == {"ok"}
