"""Sigma rules: what they match, which cannot apply, and agreement with pySigma's SQLite backend."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_detect.review import try_rules
from backtrail_detect.rules.loading import load_rules
from backtrail_graph.stores import open_store
from bench.sigma_check import compare
from tests.detect.support import INTRUDER, Machine

CREATION = {"category": "process_creation"}
WORDS = ["curl", "CURL", "-s", "/tmp/a.b", "a_b", "100%", "a*b", "it's", "a\\b", "[x]", "é"]


def write(folder, source, name="rule", **detection):
    rule = {"title": "A rule", "author": "A. Writer", "level": "high", "logsource": {"product": "linux"} | source}
    tags = {"tags": ["attack.command-and-control", "attack.t1105"], "detection": {"condition": "it"} | detection}
    (path := folder / f"{name}.yml").write_text(yaml.safe_dump(rule | tags, sort_keys=False))
    return path


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    m = Machine()
    shell = m.request("curl")
    curl = m.run(shell, "curl -o /tmp/x http://files.example/x", cwd=b"/srv", user=b"www-data", audit_keys=["exec"])
    m.call(curl, port=4444, dns="files.example")
    m.create(curl, "/tmp/x")
    for index, word in enumerate(WORDS):
        m.run(shell, ["echo", word, WORDS[index - 3]])
    with open_store(tmp_path_factory.mktemp("sigma")) as store:
        m.into(store)
        yield store, {m.id(shell): "sh", m.id(curl): "curl", m.id(m.nginx): "nginx"}


@pytest.mark.parametrize(
    ("source", "selection", "programs"),
    [
        (CREATION, {"Image|endswith": "/CURL", "ParentImage": "/usr/bin/sh", "User": "www-data"}, ["curl"]),
        (CREATION, {"Image|endswith|cased": "/CURL"}, []),
        (CREATION, {"ParentImage|endswith": "/nginx", "CommandLine|contains|all": ["-c", "cu?l"]}, ["sh"]),
        (CREATION, {"CommandLine|windash|contains": " /o ", "CurrentDirectory|exists": True}, ["curl"]),
        (CREATION, {"CommandLine|re": r"^curl -\w", "CurrentDirectory": None}, []),
        ({"category": "file_event"}, {"TargetFilename|startswith": "/tmp/"}, ["curl"]),
        ({"category": "network_connection"}, {"DestinationPort|gt": 4000, "Initiated": "true"}, ["curl"]),
        ({"category": "network_connection"}, {"DestinationHostname|endswith": ".example"}, ["curl"]),
        ({"category": "network_connection"}, {"SourceIp|cidr": f"{INTRUDER}/32", "DestinationPort": 80}, ["nginx"]),
        ({"service": "auditd"}, {"type": "EXECVE", "a0": "curl", "a1": "-o"}, ["curl"]),
        ({"service": "auditd"}, {"type": "SYSCALL", "key": "exec", "euid": 33}, ["curl"]),
        ({"service": "auditd"}, {"type": "PATH", "nametype": "CREATE", "name": "/tmp/*"}, ["curl"]),
        ({"service": "auditd"}, [{"type": "TTY", "data": "x"}, {"a2": "/tmp/x"}], ["curl"]),
        ({}, ["-o /tmp/* http"], ["curl"]),
    ],
)
def test_a_rule_matches_the_acting_process_and_names_its_author(staged, tmp_path, source, selection, programs):
    store, names = staged
    (entry,) = load_rules([write(tmp_path, source, it=selection)]).entries.values()
    found = list(try_rules(store, [entry.rule]))
    assert [names[it.node] for series in found for it in series.detections] == programs
    summary = entry.rule.summary
    assert (summary.author, summary.tactic, summary.techniques) == ("A. Writer", "command-and-control", ("T1105",))


@pytest.mark.parametrize(
    ("source", "selection", "reason"),
    [
        (CREATION | {"product": "windows"}, {"Image": "a"}, "it is for windows"),
        ({"service": "clamav"}, ["FOUND"], "holds no clamav log"),
        (CREATION, {"Hashes|contains": "a"}, "does not hold the field Hashes"),
        ({"service": "auditd"}, {"type": "SYSCALL", "SYSCALL": "mknod"}, "system call"),
        (CREATION, {"Image|fieldref": "ParentImage"}, "compares two fields"),
    ],
)
def test_a_rule_that_cannot_apply_says_why(tmp_path, source, selection, reason):
    loaded = load_rules([write(tmp_path, source, it=selection)])
    assert not loaded.entries
    assert reason in loaded.inapplicable[0][1]


@pytest.mark.parametrize(
    ("detection", "culprit"),
    [
        ({"it": {"Image|endswth": "a"}}, "endswth"),
        ({"it": {"Image": "a"}, "condition": "it and"}, "condition"),
        ({"it": {"Image": "a"}, "condition": "other"}, "condition"),
        ({"it": {"Image": "a", "CommandLine|re": "(a"}}, "(a"),
        ({"it": {"Image": "a", "CommandLine|re": "(?<=a)b"}}, "(?<=a)"),
    ],
)
def test_a_bad_rule_is_refused_at_its_line_and_the_others_load(tmp_path, detection, culprit):
    bad, _ = write(tmp_path, CREATION, "bad", **detection), write(tmp_path, CREATION, "good", it={"Image": "a"})
    loaded = load_rules([tmp_path])
    ((path, error),) = loaded.refused
    assert (path, list(loaded.entries)) == (bad, ["good"])
    assert culprit in bad.read_text().splitlines()[error.line - 1]


_VALUES = st.lists(st.lists(st.sampled_from([*WORDS[:-1], "*", "?", " ", "echo"]), min_size=1, max_size=2).map("".join),
                   min_size=1, max_size=3)  # fmt: skip
_KEYS = st.sampled_from(["CommandLine", "CommandLine|contains", "CommandLine|contains|all", "CommandLine|endswith"])
_SELECTIONS = st.dictionaries(_KEYS, _VALUES, min_size=1, max_size=2)


@settings(max_examples=40)
@given(_SELECTIONS, _SELECTIONS, st.sampled_from(["a and b", "a or b", "a and not b", "not 1 of them", "all of them"]))
def test_the_matcher_agrees_with_the_sqlite_backend(staged, tmp_path_factory, a, b, condition):
    path = write(tmp_path_factory.mktemp("rule"), CREATION, a=a, b=b, condition=condition)
    (result,) = compare(staged[0], list(load_rules([path]).entries.values()))
    assert result.ours == result.theirs


def test_a_rule_nested_without_end_is_refused(tmp_path):
    (tmp_path / "deep.yml").write_text("title: A\ndetection: " + "[" * 50 + "]" * 50)
    assert "may nest 16 deep" in load_rules([tmp_path]).refused[0][1].problem
