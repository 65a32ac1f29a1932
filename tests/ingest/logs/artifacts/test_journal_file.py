"""The journal's binary files. systemd-journal-remote 252 wrote both: a sign-in, a kernel's line and a long sudo."""

import lzma
import random
import shutil
import subprocess
from contextlib import suppress
from io import BufferedReader, BytesIO
from pathlib import Path

import lz4.block
import pytest

from backtrail_ingest.logs.artifacts.formats.journal_file import _unpacked, entry_lines
from backtrail_ingest.logs.unwrap.streams import DamagedError
from tests.ingest.logs.artifacts.logs import entry_point


def journal(name):
    return lzma.decompress(Path(__file__).with_name(f"{name}.journal.xz").read_bytes())


@pytest.mark.parametrize("name", ["regular", "compact"])
def test_a_file_is_read(graph, name):
    assert graph.load(journal(name)).hosts == ["web1"]
    assert entry_point(graph, "file:/tmp/a") == "192.0.2.7:40000"
    assert graph.facts("exe:/usr/bin/touch").argv[-1] == b"x" * 900


@pytest.mark.skipif(not shutil.which("journalctl"), reason="needs systemd's journalctl")
def test_a_file_gives_what_journalctl_exports_from_it(new_graph):
    direct, exported = new_graph(), new_graph()
    path = direct.write(journal("regular"), "system.journal")
    direct.load(path)
    exported.load(subprocess.check_output(["journalctl", "--file", path, "-o", "export"]))
    assert direct.everything() == exported.everything()


def test_a_file_that_is_cut_short_gives_its_first_entries(graph):
    content = journal("compact")
    report = graph.load(content[: content.index(b"nothing of use")])
    assert graph.find("ip:192.0.2.7")
    assert "cut short" in report.warnings[0]


def test_the_compression_of_older_versions():
    field = b"MESSAGE=" + b"x" * 900
    assert _unpacked(1, lzma.compress(field)) == field
    assert _unpacked(2, len(field).to_bytes(8, "little") + lz4.block.compress(field, store_size=False)) == field


def test_mutations_give_entries_or_a_cause():
    content, rng, read = journal("compact").rstrip(b"\0") + bytes(64), random.Random(1), 0
    places = [*range(8, 280), *range(content.index(b"_BOOT_ID=") - 72, len(content))]
    for _ in range(100):
        damaged = bytearray(content)
        for place in rng.sample(places, 20):
            damaged[place] = rng.choice([0, 1, 2, 4, 255])
        with suppress(DamagedError):
            read += len(list(entry_lines(BufferedReader(BytesIO(damaged)))))
    assert read
