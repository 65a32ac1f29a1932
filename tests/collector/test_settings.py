"""Bad settings are refused before anything is loaded, so these need no guest."""

import os
import subprocess

import pytest

from tests.collector.guest import COLLECTOR, ROOT, make

pytestmark = pytest.mark.slow

NOWHERE = "nowhere to record to; give --output FILE or --kafka BROKERS, or see --help"


@pytest.fixture(scope="module", autouse=True)
def _built():
    make("collector")


def refusal(folder, *arguments, **variables):
    done = subprocess.run(
        [COLLECTOR, *arguments], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    return done.stderr.removeprefix("backtrail-collector: ").rstrip()


def refusal_of(folder, content):
    (folder / "c.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return refusal(folder, "--config", "c.yaml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("site: a\n\nring_sise: 8MiB\n", "c.yaml:3: there is no setting called ring_sise"),
        ("kafka:\n  tls:\n    enable: true\n", "c.yaml:3: there is no setting called kafka.tls.enable"),
        ("ring_size: 3MiB\n", "c.yaml:1: ring_size must be a power of two"),
        ("spool_size: 99999999999999999GiB\n", "c.yaml:1: spool_size must be a size"),
        ("spool_size: -1\n", "c.yaml:1: spool_size must be a size"),
        ("repeat_interval: 5\n", "c.yaml:1: repeat_interval must be a time"),
        ("site: a\nsite: b\n", "c.yaml:2: site is set twice"),
        ("site: [a, b]\n", "c.yaml:1: site takes a single value"),
        ("kafka: localhost\n", "c.yaml:1: kafka must hold `key: value` lines"),
        ("mask:\n  - fine\n  - (open\n", "c.yaml:3: mask holds a bad pattern"),
        ("mute_cgroup: backup\n", "c.yaml:1: mute_cgroup must be a path"),
        ("site: a\n\tlisten: b\n", "c.yaml:2: found a tab character"),
        (b"site: \xff\n", "c.yaml: byte 6: invalid leading UTF-8 octet"),
        ("kafka: &loop {tls: *loop}\n", "c.yaml:1: there is no setting called kafka.tls.tls"),
        ("site: a\nlevel: loud\n", "c.yaml:2: level must be vital, standard or full"),
        ("rules:\n- name: a\n  then: deny\n", "c.yaml:3: deny needs a what"),
        ("rules:\n- name: a\n  who: &w {not: *w}\n  then: alert\n", "c.yaml:3: who is nested more than 16 deep"),
        ("rules:\n- {name: a, who: {user: 1}, then: alert}\n", "c.yaml:2: who has no key called user"),
        ("rules:\n- {name: a, what: {connect: 192.0.2.1/24}, then: deny}\n", "c.yaml:2: 192.0.2.1/24 has bits set"),
        ("control: {key: abc}\n", "c.yaml:1: control.key must be a public key"),
        ("control: {groups: [web]}\n", "control.groups needs control.key"),
        ("kafka: {sasl: {username: me}}\n", "kafka.sasl needs all of mechanism, username and password"),
        ("kafka: {tls: {ca_file: ca.pem}}\n", "kafka.tls names files, but kafka.tls.enabled is not true"),
    ],
)
def test_an_error_gives_its_line(tmp_path, content, message):
    assert refusal_of(tmp_path, content).startswith(message)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_read(tmp_path, encoding):
    content = "# note\r\n---\r\nring_size: 16 MiB\r\nkafka:\r\nsite: ~\r\n".encode(encoding)
    assert refusal_of(tmp_path, content) == NOWHERE


def test_the_packaged_file_is_valid_with_every_example_switched_on(tmp_path):
    lines = (ROOT / "collector/packaging/collector.yaml").read_text().splitlines()
    content = "\n".join(line.replace("# ", "", 1) for line in lines if not line.rstrip(".").endswith(("setting", "=")))
    (tmp_path / "c.yaml").write_text(content)
    variables = {"BACKTRAIL_COLLECTOR_KAFKA_BROKERS": "", "BACKTRAIL_COLLECTOR_KAFKA_SASL_PASSWORD": "x"}
    assert refusal(tmp_path, "--config", "c.yaml", **variables) == NOWHERE


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--outptu", "x"], {}, "there is no option --outptu; see --help"),
        (["--output"], {}, "--output needs a value"),
        (["--output", "x", "make"], {}, "put -- before the command to record, if make is one; see --help"),
        (["--config", "missing"], {}, "cannot read missing: No such file or directory"),
        (["--output", "no/such/folder"], {}, "cannot write no/such/folder: No such file or directory"),
        (["--output", "x"], {"LISTEN": "8751"}, "listen must be HOST:PORT, such as 127.0.0.1:8751, not 8751"),
        (
            [],
            {"KAFKA_TLS_ENABLED": "2"},
            "BACKTRAIL_COLLECTOR_KAFKA_TLS_ENABLED: kafka.tls.enabled must be true or false",
        ),
    ],
)
def test_bad_options(tmp_path, arguments, variables, message):
    variables = {f"BACKTRAIL_COLLECTOR_{key}": value for key, value in ({"STATE_DIR": "state"} | variables).items()}
    assert refusal(tmp_path, *arguments, **variables) == message


def test_a_clone_of_an_image_becomes_a_host_of_its_own(tmp_path):
    def identity(machine):
        """The bad address stops the start once the host has its id."""
        (tmp_path / "etc/machine-id").write_text(machine * 32)
        settings = {"STATE_DIR": "state", "HOST_ROOT": ".", "LISTEN": "no port"}
        env = {f"BACKTRAIL_COLLECTOR_{key}": value for key, value in settings.items()}
        subprocess.run([COLLECTOR, "--output", "out"], env=env, cwd=tmp_path, capture_output=True)
        return (tmp_path / "state/host-id").read_text(), (tmp_path / "state/seal-secret").exists()

    (tmp_path / "etc").mkdir()
    original, _ = identity("a")
    (tmp_path / "state/seal-secret").touch()
    assert identity("a") == (original, True)
    # Where the firmware has an id, that is what counts, and a test cannot change it.
    noted = tmp_path / "state/machine"
    noted.write_bytes(noted.read_bytes()[:1] + bytes(16))
    clone, has_key = identity("b")
    assert (clone != original, has_key) == (True, False)
    assert identity("b")[0] == clone
