"""One boot for each kernel: the real collector's hashes and seals, and on 6.1 the kernel's IMA list under a TPM."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from backtrail_graph.errors import BadInputError
from backtrail_ingest.builder import build
from backtrail_ingest.integrity import attestation
from backtrail_ingest.integrity.attestation import Proof, attest, enrol_attestation_key, issue_nonce
from backtrail_ingest.integrity.hash_sets import add_hashes
from backtrail_ingest.integrity.hash_sources import Hashed, read_hashes
from backtrail_ingest.integrity.ima import read_list
from backtrail_ingest.stream.frames import read_frames
from tests.collector.guest import ARM64, KERNELS, build_for_arm64, build_natively
from tests.integrity.sealing import ROOT
from tests.support.commands import eventually

pytestmark = pytest.mark.guest

HERE = Path(__file__).parent
HOST = "ab" * 16
NONCES = {"clean": "c1c1c1c1", "replaced": "c2c2c2c2", "violated": "c3c3c3c3"}


@contextmanager
def software_tpm(folder):
    state, control = f"--tpmstate=dir={folder}", f"--ctrl=type=unixio,path={folder}/tpm"
    with subprocess.Popen(["swtpm", "socket", "--tpm2", state, control]) as process:
        try:
            eventually((folder / "tpm").exists)
            yield folder / "tpm"
        finally:
            process.terminate()


def boot(folder, *options):
    collector, _ = build_for_arm64() if "-A" in options else build_natively()
    for part in collector, HERE / "inside.py", HERE / "guest.sh":
        shutil.copy(part, folder)
    command = [ROOT / "tools/guest", "-t", "400", *options, folder, "bash", "guest.sh"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    (folder / "log").write_text(result.stdout)
    return folder


@pytest.fixture(scope="module")
def with_tpm(tmp_path_factory):
    with software_tpm(tmp_path_factory.mktemp("tpm")) as tpm:
        return boot(tmp_path_factory.mktemp("guest"), "-T", tpm)


LATER = [pytest.param(KERNELS[name], id=name, marks=pytest.mark.long) for name in ("6.12", "6.18", "newest")]


@pytest.fixture(scope="module", params=["6.1 with a TPM", *LATER, ARM64])
def shared(request, tmp_path_factory):
    if request.param == "6.1 with a TPM":
        return request.getfixturevalue("with_tpm")
    return boot(tmp_path_factory.mktemp("guest"), *request.param)


class TestCollector:
    @pytest.fixture(autouse=True)
    def _read(self, shared):
        with (shared / "host.btr").open("rb") as file:
            self.updates = [build(frame.batch) for frame in read_frames(file)]
        self.hashes = [it.sha256 for update in self.updates for it in update.measurements]
        self.noted = json.loads((shared / "noted.json").read_text())

    def result_for(self, path):
        nodes = [node for update in self.updates for node in update.nodes]
        ids = {node.id for node in nodes if node.path == path}
        return {node.facts.measured for node in nodes if node.id in ids} - {None}

    def test_every_version_of_all_code_is_hashed(self):
        assert len(self.noted) == 16
        assert [name for name, sha256 in self.noted.items() if sha256 not in self.hashes] == []

    def test_a_file_that_does_not_change_is_hashed_once(self):
        assert self.hashes.count(self.noted["plain"]) == 1

    def test_what_cannot_be_vouched_for_is_flagged(self, shared):
        assert self.result_for(b"/srv/settings") == {"clean"}
        assert self.result_for(b"/srv/open for writing") == {"open_for_writing"}
        assert self.result_for(b"/srv/large") == {"too_large"}
        assert (shared / "log").read_text().count("the list of hashed files is full") == 1

    def test_the_recording_verifies_and_a_deleted_script_is_found_by_its_hash(self, shared, backtrail):
        backtrail("verify", shared / "host.btr", "--key", shared / "seal-key")
        backtrail("import", shared / "host.btr")
        trace = backtrail.json("trace", "forward", f"sha256:{self.noted['script']}")
        start = next(node for node in trace["nodes"] if node["id"] == trace["start"])
        assert (start["path"], start["deleted"]) == ("/srv/script", True)
        assert [it["status"] for it in trace["evidence"]] == ["verified"]
        loaded = {it["sha256"] for it in backtrail.json("loaded", "exe:/srv/plain")["loaded"]}
        assert loaded == {self.noted[name] for name in ("plain", "loader", "libc")}


class TestAttestation:
    @pytest.fixture(autouse=True)
    def _enrol(self, with_tpm, store, monkeypatch):
        self.shared, self.metadata, self.monkeypatch = with_tpm, store.metadata, monkeypatch
        add_hashes(self.metadata, "image", read_hashes(with_tpm / "image.tar"), bad=False)
        enrol_attestation_key(self.metadata, HOST, (with_tpm / "ak.pem").read_text())

    def ask(self, name):
        """The guest has already answered, so the nonce must turn out to be the one that it used."""
        self.monkeypatch.setattr(attestation.secrets, "token_hex", lambda _: NONCES[name])
        issue_nonce(self.metadata, HOST)

    def file(self, name):
        return (self.shared / name).read_bytes()

    def answer(self, name, listed=None):
        entries = read_list(listed or self.file(f"{name}.binary"))
        return attest(self.metadata, HOST, Proof(entries, self.file(f"{name}.quote"), self.file(f"{name}.signature")))

    def test_both_forms_of_the_list_are_the_same(self):
        text = self.file("violated.ascii")
        assert b" ima-ng " in text
        assert b" ima-sig " in text
        assert read_list(text) == read_list(text.replace(b"\n", b"\r\n")) == read_list(self.file("violated.binary"))
        with pytest.raises(BadInputError, match="cut short"):
            read_list(self.file("violated.binary")[:-1])

    def test_a_clean_host_is_trusted_and_its_quote_cannot_be_used_again(self, store):
        self.ask("clean")
        assert self.answer("clean").status == "trusted"
        assert "replay" in self.answer("clean").detail
        self.ask("replaced")
        assert "replay" in self.answer("clean").detail
        assert {finding.rule for _, finding in store.findings(0)} == {"attestation_failed"}

    def test_a_late_answer_is_refused(self):
        self.ask("clean")
        now = time.time_ns()
        self.monkeypatch.setattr(attestation.time, "time_ns", lambda: now + attestation.NONCE_LIFE + 1)
        assert "expired" in self.answer("clean").detail

    def test_a_replaced_binary_is_named_on_the_hosts_page(self, backtrail):
        backtrail("attest", "enrol", "guest", self.shared / "ak.pem")  # before the host has sent anything
        backtrail("import", self.shared / "host.btr")
        host = backtrail("keys", "list").stdout.split()[1]
        self.monkeypatch.setattr(attestation.secrets, "token_hex", lambda _: NONCES["replaced"])
        issue_nonce(self.metadata, host)
        answer = [self.shared / f"replaced.{part}" for part in ("ascii", "quote", "signature")]
        with backtrail.serving() as client:
            assert client.get("hosts").json()["hosts"][0]["attestation"] == {"status": "unattested"}
            backtrail("attest", "check", "guest", *answer, status=1)
            shown = client.get("hosts").json()["hosts"][0]["attestation"]
        assert shown["status"] == "untrusted"
        assert "/srv/app/my_tool, is " in shown["detail"]

    @pytest.mark.parametrize("form", ["ascii", "binary"])
    def test_a_clean_hosts_list_is_a_known_good_set(self, form):
        listed = {it.sha256 for it in read_hashes(self.shared / f"clean.{form}")}
        assert listed == {it.sha256 for it in self.hashes_in("clean.ascii")[1:]}

    def test_every_offending_entry_is_listed(self):
        self.ask("violated")
        verdict = self.answer("violated")
        assert {"/srv/app/my_tool", "/srv/app/settings"} <= {it.split(", ")[1] for it in verdict.offences}
        assert verdict.detail == f"{verdict.offences[0]}; and {len(verdict.offences) - 1} more"

    def test_a_list_without_the_offending_entry_does_not_replay(self):
        self.ask("replaced")
        assert "does not replay" in self.answer("replaced", self.file("clean.ascii")).detail

    def test_an_entry_whose_hash_was_swapped_is_named(self):
        self.ask("replaced")
        good, *_, bad = [it for it in read_list(self.file("replaced.ascii")) if it.path.endswith(b"tool")]
        edited = self.file("replaced.ascii").replace(bad.digest.encode(), good.digest.encode())
        assert "my_tool, was edited" in self.answer("replaced", edited).detail

    def test_a_violation_replays_and_is_an_offence(self):
        add_hashes(self.metadata, "image", self.hashes_in("replaced.ascii"), bad=False)
        self.ask("violated")
        assert "/srv/app/settings, is a violation" in self.answer("violated").detail

    def hashes_in(self, name):
        return [Hashed(entry.digest, entry.path) for entry in read_list(self.file(name))]

    def test_a_quote_with_another_signature_is_refused(self):
        self.ask("clean")
        proof = Proof(read_list(self.file("clean.ascii")), self.file("clean.quote"), self.file("replaced.signature"))
        assert "not signed" in attest(self.metadata, HOST, proof).detail
