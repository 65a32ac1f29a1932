"""Rules that users write in Backtrail's form."""

from pathlib import Path

import pytest

from backtrail_detect.events.fields import FIELDS
from backtrail_detect.events.relations import RELATIONS
from backtrail_detect.review import try_rules
from backtrail_detect.rules import matcher
from backtrail_detect.rules.loading import load_rules
from tests.detect.support import Machine

HEAD = "name: mine\ntitle: Mine\nseverity: high\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rule.yaml").write_bytes(text.encode(encoding))
    return load_rules([tmp_path / "rule.yaml"])


def found(store, loaded):
    rules = [entry.rule for entry in loaded.entries.values()]
    return [it for series in try_rules(store, rules) for it in series.detections]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_caused_by_follows_a_file_from_one_tree_to_another(store, tmp_path, encoding):
    m = Machine()
    script = m.download(m.request("curl"), "/srv/report.sh")
    job = m.job("/srv/report.sh")
    caused = m.run(m.execute(job, "/srv/report.sh", script), "tar cf a b")
    m.run(m.job("backup"), "tar cf a b")
    m.into(store)
    rule = HEAD + "reason: '{user} ran {command}'\nwhen: {program: tar, caused_by: {program: nginx}}\n"

    (detection,) = found(store, load(tmp_path, rule.replace("\n", "\r\n"), encoding))
    assert (detection.node, detection.reason) == (m.id(caused), "uid 0 ran tar cf a b")


@pytest.mark.parametrize(
    ("rest", "line", "problem"),
    [
        ("when:\n  programme: curl\n", 5, "'programme' is no field"),
        ("when:\n  command: {matches: '(a'}\n", 5, "not valid RE2"),
        ("when:\n  command: {matches: '(?=a)'}\n", 5, "not valid RE2"),
        ("when:\n  command: {matches: '" + "[a-z]{1000}" * 30 + "'}\n", 5, "too large"),
        ("when:\n  role: sheII\n", 5, "role must be"),
        ("when:\n  event: wrote\n", 5, "event must be"),
        ("when:\n  address: {network: 10.0.0/33}\n", 5, "a network"),
        ("when:\n  caused_by:\n    caused_by: {program: a}\n", 6, "would take too long"),
        ("reason: '{nothing}'\nwhen: {program: a}\n", 4, "no field"),
        ("when: {program: a}\nthreshold: {at_least: 3}\n", 5, "needs distinct and seconds"),
        ("when: [\n", 5, "did not find"),
        ("", 1, "needs when"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, rest, line, problem):
    ((_, error),) = load(tmp_path, HEAD + rest).refused
    assert error.line == line
    assert problem in error.problem


def test_the_other_rules_of_a_file_load(tmp_path):
    rules = [f"- {{name: {name}, title: A, severity: {severity}, when: {{program: a}}}}\n" for name, severity in
             (("a", "low"), ("b", "severe"), ("c", "high"))]  # fmt: skip
    loaded = load(tmp_path, "".join(rules))
    assert (list(loaded.entries), [error.line for _, error in loaded.refused]) == (["a", "c"], [2])


def test_aliases_cannot_multiply_a_rule_without_bound(tmp_path):
    levels = "".join(f"  - &a{n + 1} {{all: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))
    text = (
        f"definitions:\n  - &a0 {{program: a}}\n{levels}rules:\n  - {{name: a, title: A, severity: low, when: *a12}}\n"
    )
    assert "at most 2,000 tests" in load(tmp_path, text).refused[0][1].problem


def test_an_expression_that_would_backtrack_for_ever_is_matched(store, tmp_path):
    m = Machine()
    m.run(m.login(), ["echo", "a" * 30_000 + "!"])
    wanted = m.run(m.login(), ["echo", "a" * 30_000])
    m.into(store)
    (detection,) = found(store, load(tmp_path, HEAD + "when: {command: {matches: '(a+)+$'}, program: echo}\n"))
    assert detection.node == m.id(wanted)
    assert len(detection.reason) < 300


def test_a_reason_holds_no_secret(store, tmp_path):
    m = Machine()
    m.run(m.login(), "curl -u ann:s3cr3t-pw http://x.example/")
    m.into(store)
    (detection,) = found(store, load(tmp_path, HEAD + "when: {program: curl}\n"))
    assert "s3cr3t" not in detection.reason


def test_the_reference_names_every_field_and_relation():
    page = (Path(__file__).parents[2] / "docs/reference/detections.md").read_text()
    names = [*FIELDS, *RELATIONS]
    assert [name for name in names if f"`{name}`" not in page and not name.startswith("arg")] == []


def test_expressions_too_large_for_one_set_are_all_matched(store, tmp_path, monkeypatch):
    monkeypatch.setattr(matcher, "_SET_MEMORY", 2**20)
    m = Machine()
    m.run(m.login(), ["echo", "7 " + "x" * 1_000, "38 " + "x" * 1_000])
    m.into(store)
    rules = [
        f"- {{name: r{n}, title: A, severity: low, when: {{command: {{matches: ' {n} x{{1000}}'}}}}}}\n"
        for n in range(40)
    ]
    assert len(found(store, load(tmp_path, "".join(rules)))) == 2
