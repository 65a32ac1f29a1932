from hashlib import sha256
from itertools import pairwise
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from backtrail_graph.model.types import SECOND
from backtrail_ingest.integrity.verification import verify
from tests.collector.guest import WITHOUT_LSM, Boot, leak_in

pytestmark = pytest.mark.guest


def test_sigterm_flushes_and_ends_the_run_cleanly(operated):
    recording = operated.recording("busy")
    assert operated.notes("busy")["status"] == 0
    assert [edge.op for edge in recording.edges_into(recording.node("file:/srv/busy/last"))] == ["create", "write"]
    assert [batch.envelope.final for batch in recording.batches][-2:] == [False, True]


def test_health_readiness_and_metrics(operated):
    pages = operated.notes("busy")["pages"]
    assert [pages[path][0] for path in ("/healthz", "/readyz", "/metrics", "/other")] == [200, 200, 200, 404]
    families = {family.name: family for family in text_string_to_metric_families(pages["/metrics"][1])}
    assert families["backtrail_collector_ready"].samples[0].value == 1
    ring, delay = (
        families[f"backtrail_collector_{it}"].samples[0].value for it in ("ring_fill_bytes", "write_delay_seconds")
    )
    assert 0 < ring <= families["backtrail_collector_ring_size_bytes"].samples[0].value
    assert delay > 0
    assert families["backtrail_collector_events"].type == "counter"
    assert families["backtrail_collector_events"].samples[0].value > 3000  # one or more for each file that was churned


def test_stream_time_follows_the_clock_forward_and_never_back(operated):
    recording = operated.recording("busy")
    envelopes = [batch.envelope for batch in recording.batches]
    assert all(before.until <= after.base for before, after in pairwise(envelopes))
    assert envelopes[-1].base - envelopes[0].base > 3590 * SECOND
    assert envelopes[-1].utc_offset < -3590 * SECOND
    assert operated.recording("full_disk").batches[0].envelope.base > envelopes[-1].until


def test_the_host_keeps_its_id_and_each_run_has_its_own(operated):
    one, other = (operated.recording(name).batches[0].envelope for name in ("busy", "full_disk"))
    assert (one.host, one.boot) == (other.host, other.boot)
    assert one.run != other.run


def test_segments_age_out_and_the_rest_verify_as_one_run(operated):
    assert operated.notes("segmented") == 0
    segments = sorted((operated.folder / "segments").iterdir())
    assert segments[0].name != "000000000000.btr"
    report = verify([operated.folder / "segments"])
    assert (report.faults, len(report.runs)) == ([], 1)


def test_it_runs_a_command_from_a_pid_namespace_with_three_capabilities(operated):
    assert operated.notes("as_in_a_pod") == [42, ""]
    recording = operated.recording("as_in_a_pod")
    assert "write" in leak_in(recording, "as_in_a_pod")[1]
    assert not any((node.path or b"").endswith(b".btr") for update in recording.updates for node in update.nodes)
    assert "pid namespace" in recording.batches[0].envelope.blind[0]


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("fit", 0, "can run the collector"),
        ("user", 1, "run as root"),
        ("no_btf", 1, "CONFIG_DEBUG_INFO_BTF"),
        ("unattachable", 1, "cannot attach fexit/"),
        ("no_ftrace", 1, "sysctl kernel.ftrace_enabled=1"),
        ("lockdown", 1, "lockdown=integrity"),
    ],
)
def test_check_names_the_cause_and_the_cure_in_one_line(operated, case, status, words):
    got, said = operated.notes("checks")[case]
    assert (got, said.count("\n")) == (status, 1)
    assert words in said


def test_without_bpf_lsm_it_records_hashes_and_denies_and_names_what_it_lacks(tmp_path):
    boot = Boot(tmp_path, ["without_bpf_lsm.py"], *WITHOUT_LSM).finish()
    notes, recording = boot.notes("switched_off"), boot.recording("switched_off")
    assert (notes["refusal"], notes["status"]) == ("EPERM", 0)
    assert "unknown_code needs BPF-LSM" in notes["said"]
    assert "write" in leak_in(recording, "switched_off")[1]
    copier = recording.node("file:/srv/switched_off/copier").facts
    assert (copier.sha256, copier.measured) == (sha256(Path("/usr/bin/cp").read_bytes()).hexdigest(), "afterwards")
    mode, hook = recording.batches[-1].envelope.blind
    assert mode.endswith("as BPF-LSM is off")
    assert hook.startswith("calls through do_tee were not recorded, as no program could be attached")


@pytest.mark.long
def test_it_records_without_path_hooks_sha256_in_ima_or_a_file_of_users(tmp_path):
    boot = Boot(tmp_path, ["other_distributions.py"], "-a", "ima_hash=sha1").finish()
    recording = boot.recording("lacking")
    assert boot.notes("lacking") == 0
    assert "write" in leak_in(recording, "lacking")[1]
    blind_spots = recording.batches[-1].envelope.blind
    assert "calls through security_path_rename were not recorded, as this kernel lacks it" in blind_spots
    for name, original in ("first", "/usr/bin/true"), ("copier", "/usr/bin/cp"):
        facts = recording.node(f"file:/srv/lacking/{name}").facts
        assert (facts.sha256, facts.measured) == (sha256(Path(original).read_bytes()).hexdigest(), "afterwards")
    assert recording.node("exe:/srv/lacking/named").facts.user == b"late"
