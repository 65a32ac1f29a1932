import gzip

import pytest

from backtrail_ingest.rules.dry_run import try_rules
from backtrail_ingest.rules.parsing import parse_rules
from backtrail_ingest.rules.profiles import profiles
from backtrail_ingest.rules.replay import Replay
from backtrail_ingest.stream.events import Object
from tests.api.support import HOSTILE, Intrusion
from tests.support.scene import Scene


@pytest.fixture
def tried(store):
    def run(scene, text):
        scene.cut(final=True)
        return try_rules(parse_rules(text.encode()), Replay(scene.batches, store))

    return run


def matched(trial):
    return [(it.rule, it.outcome, it.operation.op) for it in trial.matches]


def test_a_process_is_judged_as_the_user_that_it_was_then(tried):
    host = Scene()
    daemon, secret = host.process("/usr/sbin/sshd", uid=0), host.file("/etc/shadow")
    host.read(daemon, secret)
    host.wait(1)
    host.describe(daemon, uid=1000)
    later = host.read(daemon, secret)
    trial = tried(host, "rules: {name: a, who: {not: {uid: 0}}, what: {file: {under: /etc}}, then: deny}")
    assert [(it.outcome, it.operation.at) for it in trial.matches] == [("would_deny", later)]


def test_the_first_rule_of_each_kind_acts_and_an_enforced_denial_goes_first(tried):
    rules = """{enforce: true, rules: [
        {name: a, what: &out {connect: "::/0"}, then: deny, enforce: false}, {name: b, what: *out, then: deny},
        {name: c, who: {child_of: /sbin/nginx}, what: *out, then: alert}, {name: d, what: *out, then: alert},
        {name: e, who: {child_of: /usr/bin/dash}, then: escalate}]}"""
    assert sorted(matched(tried(Intrusion(), rules))) == [
        ("b", "denied", "connect"),
        ("c", "alert", "connect"),
        ("e", "escalated", "start"),
    ]


@pytest.mark.parametrize(
    ("rules", "hidden"),
    [
        ("level: full", {}),
        ("level: standard", {"": 3}),
        ("level: vital", {"": 5}),
        ("{level: vital, rules: {name: a, who: {exe: /bin/dash}, then: escalate}}", {"": 1}),
        ("rules: [{name: a, then: ignore}, {name: b, what: {file: {under: /tmp}}, then: record}]", {"a": 5}),
        (
            "rules: [{name: a, what: {file: {under: /}}, then: record},"
            " {name: b, what: {file: {under: /root}}, then: ignore}]",
            {"b": 1},
        ),
        ("rules: {name: a, what: {connect: 198.51.100.0/24}, then: ignore}", {"a": 2}),
        ("rules: {name: a, what: {connect: 203.0.113.66}, then: ignore}", {"a": 2}),
        ("{level: vital, rules: {name: a, what: {connect: any}, then: record}}", {"": 3}),
    ],
)
def test_it_counts_what_would_go_unrecorded(tried, rules, hidden):
    assert tried(Intrusion(), rules).hidden == hidden


def test_only_the_first_datagram_of_a_peer_is_vital(tried):
    host = Scene()
    client, peer = host.process("/usr/bin/dig"), host.socket(("10.0.0.5", 5000), ("10.0.0.1", 53), "udp")
    host.write(client, peer)
    host.read(client, peer)
    assert tried(host, "level: vital").hidden == {"": 1}


def test_a_record_rule_that_is_about_no_flow_reports_and_chooses_nothing(tried):
    host = Scene()
    host.flow("chmod", host.process("/usr/bin/chmod"), host.file("/tmp/sh", mode=0o104755))
    trial = tried(host, "{level: vital, rules: {name: a, what: {set_mode: setuid}, then: record}}")
    assert (matched(trial), trial.hidden) == ([("a", "recorded", "chmod")], {"": 1})


def test_a_short_escalation_does_not_cut_a_long_one(tried):
    host = Scene()
    shell = host.process("/bin/sh")
    for path in "/long", "/short", "/other":
        host.read(shell, host.file(path))
        host.wait(10)
    rules = """{level: vital, rules: [{name: a, what: {file: {under: /long}}, then: escalate, for: 1h},
        {name: b, what: {file: {under: /short}}, then: escalate, for: 1s}]}"""
    assert tried(host, rules).hidden == {}


def test_code_is_known_only_by_a_clean_hash_and_unhashed_code_is_a_caveat(tried):
    host, known = Scene(), "ab" * 32
    process = host.process("/bin/sh")
    for path, facts in {
        "/known": {"sha256": known, "measured": "clean"},
        "/other": {"sha256": "cd" * 32, "measured": "clean"},
        "/open": {"sha256": known, "measured": "open_for_writing"},
        "/huge": {"measured": "too_large"},
        "/unhashed": {},
    }.items():
        host.flow("load", host.file(path, **facts), process)
    trial = tried(host, f"rules: {{name: a, what: {{unknown_code: {{sha256: {known}}}}}, then: deny}}")
    assert [it.operation.target.path for it in trial.matches] == [b"/other", b"/open", b"/huge"]
    assert trial.caveats == ["1 of 5 programs and libraries were not hashed, and are taken as known"]


def test_a_script_is_code_for_its_interpreter_and_data_for_others(tried):
    host, facts = Scene(), {"sha256": "cd" * 32, "measured": "afterwards"}
    tool, library = host.file("/srv/tool.py", **facts), host.file("/srv/lib.sh", **facts)
    for command in ("/usr/bin/python3", "tool.py"), ("/usr/bin/bash",), ("/usr/bin/cat", "tool.py"):
        process = host.process(*command)
        host.read(process, tool)
        host.read(process, library)
    trial = tried(host, f"rules: {{name: a, what: {{unknown_code: {{sha256: {'ab' * 32}}}}}, then: deny}}")
    assert [(it.operation.process.facts.exe, it.operation.target.path) for it in trial.matches] == [
        (b"/usr/bin/python3", b"/srv/tool.py"),
        (b"/usr/bin/bash", b"/srv/lib.sh"),
    ]


def test_refusals_and_sign_ins(tried):
    host = Scene()
    shell, sshd = host.process("/bin/sh"), host.process("/usr/sbin/sshd")
    for path, op in ("/etc/shadow", "read"), ("/etc/passwd", "chmod"), ("/tmp/a", "read"):
        host.decide(shell, host.file(path), "EACCES", op, outcome="refused")
    for op in "login_failed", "login":
        host.flow(op, host.socket(("10.0.0.5", 22), ("192.0.2.7", 4000)), sshd)
    rules = """rules:
      - {name: peeks, what: {refused: {under: /etc, ops: read}}, then: alert}
      - {name: guesses, who: {exe: /usr/sbin/sshd}, what: {sign_in: failed}, then: escalate}"""
    assert matched(tried(host, rules)) == [("peeks", "alert", "refused"), ("guesses", "escalated", "login_failed")]


def test_an_object_of_an_unknown_kind_is_a_caveat(tried):
    host = Intrusion()
    host.describe(Object(300, b"new"), label=b"from a later collector")
    assert tried(host, "level: full").caveats == ["not in the recording of web1: this version cannot read some events"]


def test_signals_and_listeners(tried):
    host = Intrusion()
    collector, init = host.process("/usr/sbin/backtrail-collector"), host.process("/sbin/init", pid=1)
    for sender, target, signal in (
        (host.shell, collector, "SIGKILL"),
        (host.shell, collector, "SIGHUP"),
        (init, collector, "SIGKILL"),
        (host.shell, host.curl, "SIGKILL"),
    ):
        host.flow("signal", sender, target, detail=signal)
    rules = """rules:
      - {name: keep, what: {signal: {to: collector, signals: 9}}, then: deny}
      - {name: mail, what: {listen: 25}, then: alert}
      - {name: web, what: {listen: 80}, then: alert}"""
    trial = tried(host, rules)
    assert matched(trial) == [("web", "alert", "accept"), ("keep", "would_deny", "signal")]
    assert "only where it accepted" in trial.caveats[0]


@pytest.mark.parametrize(("name", "rule"), [("pci-dss", "credentials"), ("rbac", "role-definitions")])
def test_a_profile_raises_the_alert_that_it_promises(tried, name, rule):
    host = Intrusion()
    host.write(host.shell, host.file("/etc/sudoers.d/extra"))
    assert matched(tried(host, profiles()[name].text)) == [(rule, "alert", "write")]


def test_the_command_prints_hostile_names_as_text_and_imports_nothing(backtrail, tmp_path):
    recording = Intrusion(f"/tmp/{HOSTILE}").recording(tmp_path / "host.btr")
    rules = "rules: {name: drops, what: {file: {under: /tmp, ops: write}}, then: deny}"
    shown = backtrail("rules", "try", "-", recording, "--limit", "1", input=rules).stdout
    assert ("2 to deny, but it is not enforced" in shown, "and 1 more" in shown, "\x1b" in shown) == (True, True, False)
    assert not backtrail.data.exists()
    assert "is not a Backtrail recording" in backtrail("rules", "try", "-", __file__, input=rules, status=2).stderr


def test_the_command_takes_a_folder_of_compressed_recordings_and_names_their_hosts(backtrail, tmp_path):
    (folder := tmp_path / "recordings").mkdir()
    for name in "web1", "web2":
        host = Scene(name)
        host.create(host.process("/bin/sh"), "/tmp/a")
        (folder / f"{name}.btr.gz").write_bytes(gzip.compress(host.recording(tmp_path / name).read_bytes()))
    shown = backtrail("rules", "try", "-", folder, input="rules: {name: a, what: {file: {under: /}}, then: alert}")
    assert [shown.stdout.count(f"on {name}") for name in ("web1", "web2")] == [2, 2]
