import shutil
import subprocess

import pytest

from tests.collector.guest import ARM64, ROOT, Boot, arm64_variables, make

pytestmark = [pytest.mark.slow, pytest.mark.guest]


def built(name, architecture="amd64"):
    make({"collector": "deb", "server": "server-deb"}[name], *(arm64_variables() if architecture == "arm64" else ()))
    return max((ROOT / "build").glob(f"backtrail-{name}_*_{architecture}.deb"), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="module")
def package():
    return built("collector")


@pytest.mark.long
@pytest.mark.timeout(2400)
@pytest.mark.parametrize("options", [pytest.param(("-k", "6.12"), id="amd64"), ARM64])
def test_two_commands_give_a_server_a_live_graph_and_the_ui(options, tmp_path, backtrail):
    for name in "collector", "server":
        shutil.copy(built(name, "arm64" if "-A" in options else "amd64"), tmp_path)
    notes = Boot(tmp_path, ["one_server.py"], "-s", "-t", "1500", *options).finish().notes("one_server")
    print(f"Seconds from a write to its trace: {notes['seconds']}. Events in ten idle seconds: {notes['idle_events']}.")
    assert '<div id="root">' in notes["page"]
    assert (notes["states"], notes["restarts"], notes["results"]) == (["active"] * 3, ["0"] * 3, ["success"] * 3)
    assert notes["found"] == ["/srv/one_server/first"]
    # The link, a segment, the graph, and the key that seals.
    assert notes["readable"] == {"backtrail": [False, True, True, False], "nobody": [False] * 4}
    backtrail("verify", tmp_path / "segments", "--key", tmp_path / "seal-key")


@pytest.mark.long
def test_systemd_upgrades_and_stops_a_collector_that_root_cannot_kill(package, tmp_path):
    shutil.copy(package, tmp_path / "package.deb")
    boot = Boot(tmp_path, ["as_a_service.py"], "-s").finish()
    (first, refusals), (second, later_refusals), stopped = boot.notes("service").values()
    assert first != second
    assert refusals == later_refusals == ["EPERM", "EPERM"]
    assert stopped == ["success", "0"]
    envelopes = [batch.envelope for batch in boot.recording("service").batches]
    assert list({it.run: it.final for it in envelopes}.values()) == [True, True]


def test_the_package_holds_a_working_collector_and_a_valid_unit(package, tmp_path):
    version, depends = (
        subprocess.check_output(["dpkg-deb", "--field", package, field], text=True) for field in ("Version", "Depends")
    )
    assert "librdkafka1" in depends
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path], check=True)
    program = tmp_path / "usr/sbin/backtrail-collector"
    assert subprocess.check_output([program, "--version"], text=True) == f"backtrail-collector {version}"

    unit = tmp_path / "usr/lib/systemd/system/backtrail-collector.service"
    unit.write_text(unit.read_text().replace("/usr/sbin/", f"{program.parent}/"))
    verdict = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True
    )
    assert (verdict.returncode, verdict.stderr) == (0, "")
