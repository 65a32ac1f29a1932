"""The server and the collector each read rules. These hold the two to one language."""

import errno
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_graph.errors import BadInputError
from backtrail_ingest.rules.known_code import as_rules
from backtrail_ingest.rules.parsing import parse_rules
from backtrail_ingest.rules.profiles import profiles
from backtrail_ingest.rules.yaml_tree import RuleError
from tests.collector.guest import COLLECTOR, make
from tests.ingest.rules.corpus import ACCEPTED, PLAIN, REFUSED, SAVED_DIFFERENTLY, denying, rule

pytestmark = pytest.mark.slow

EVERYTHING = f"""\
level: standard
enforce: true
cpu_budget: 5%
rules:
  - {{name: a, who: {{uid: 1000, gid: [0, 4]}}, what: {{set_mode: [setuid, world_writable]}}, then: deny, errno: EROFS}}
  - {{name: b, who: {{not: {{euid: 0}}}}, what: {{exec_setuid: {{except: &tools [/usr/bin/passwd]}}}}, then: deny}}
  - name: c
    who:
      all: [{{exe: *tools}}, {{any: {{pid: 7, child_of: [1, /usr/sbin/sshd]}}}}]
      container: 0123456789ab
    what: {{listen: [22]}}
    then: deny
    enforce: false
  - {{name: d, what: {{connect: {{to: [192.0.2.0/24, "2001:db8::/32"], except: 192.0.2.7, ports: 443}}}}, then: ignore}}
  - {{name: e, what: {{signal: {{to: collector, signals: [KILL, SIGTERM, 19]}}}}, then: alert}}
  - {{name: f, what: {{file: {{under: [/], except: [/var/www], ops: [read, exec]}}}}, then: escalate, for: 90s}}
  - {{name: g, what: {{unknown_code: {{lists: /etc/known, sha256: {"ab" * 32}}}}}, then: record}}
  - {{name: h, what: {{file: {{under: /etc}}}}, then: measure}}
  - {{name: i, what: {{refused: {{under: /root, ops: write}}}}, then: escalate}}
  - {{name: j, what: {{sign_in: failed}}, then: alert}}
"""
WORDS = list(re.finditer(r"[\w/.%]+", EVERYTHING))
ODD = """0 -1 007 65536 4194305 4294967295 1e3 0% 101% 0s 25h 5M any ~ null '' [] {} [any] [[1]] {any:[]} YES off IO IOT
    RTMIN 65 EAGAIN EWOULDBLOCK etc //. "/a\\0" 10.0.0.1/8 0.0.0.0/0 01.2.3.4 ::1 ::ffff:1.2.3.4/128 é *gone &tools"""


@pytest.fixture(scope="module")
def collector():
    make("collector")

    def verdict(raw):
        done = subprocess.run([COLLECTOR, "--check-rules", "/dev/stdin"], input=raw, capture_output=True)
        assert done.returncode in (0, 2), done.stderr
        return done.stdout.decode().strip() or int(re.search(rb"stdin:(\d+):", done.stderr)[1])

    return verdict


def server(raw):
    """The version, or the line of the fault."""
    try:
        return parse_rules(raw).version
    except RuleError as error:
        return error.line


def as_bytes(document):
    return document if isinstance(document, bytes) else document.encode()


@pytest.mark.parametrize("name", ACCEPTED)
def test_both_accept_the_corpus_with_one_version(collector, name):
    raw = as_bytes(ACCEPTED[name])
    assert collector(raw) == parse_rules(raw).version


@pytest.mark.parametrize("name", REFUSED)
def test_both_refuse_the_corpus_at_one_line(collector, name):
    document, line = REFUSED[name]
    assert collector(as_bytes(document)) == server(as_bytes(document)) == line


def test_both_know_the_same_error_names(collector):
    for name in filter(str.isupper, dir(errno)):
        raw = denying(name).encode()
        assert collector(raw) == server(raw), name


@settings(max_examples=600)
@given(st.sampled_from(WORDS), st.sampled_from(ODD.split()) | st.sampled_from(sorted({it[0] for it in WORDS})))
def test_both_say_the_same_of_a_document_with_one_word_changed(collector, word, other):
    raw = (EVERYTHING[: word.start()] + other + EVERYTHING[word.end() :]).encode()
    assert server(raw) == collector(raw), raw.decode()


def many(pattern, count):
    return ", ".join(pattern.format(number + 1) for number in range(count))


@pytest.mark.parametrize(
    ("most", "document"),
    [
        (64, lambda n: f"rules: [{many('{{name: r{}, then: alert}}', n)}]"),
        (256, lambda n: rule(f"who: {{uid: [{many('{}', n)}]}}")),
        (64, lambda n: rule(f"who: {{exe: [/1, {many('/{}', n)}]}}")),
        (32, lambda n: rule(f"who: {{child_of: [{many('{}', n)}]}}")),
        (15, lambda n: rule(f"who: {'{not: ' * n}{{uid: 0}}{'}' * n}")),
        (255, lambda n: rule(f"what: {{connect: {{to: 192.0.2.1, ports: [{many('{}', n)}]}}}}")),
        (1024, lambda n: rule(f"what: {{file: {{under: [{many('/{}', n)}]}}}}")),
        (4094, lambda n: rule(f"who: {{exe: /{'a' * n}}}")),
        (47, lambda n: f"rules: [{{name: {'a' * n}, then: alert}}]"),
    ],
)
def test_both_have_the_same_limits(collector, most, document):
    within, beyond = document(most).encode(), document(most + 1).encode()
    assert collector(within) == parse_rules(within).version
    assert collector(beyond) == server(beyond) == 1


@pytest.mark.parametrize("text", [EVERYTHING, as_rules(["ab" * 32]), *(it.text for it in profiles().values())], ids=len)
def test_the_collector_takes_what_backtrail_writes(collector, text):
    assert collector(text.encode()) == parse_rules(text.encode()).version


def test_each_profile_says_what_it_leaves_out_and_denies_nothing():
    assert list(profiles()) == ["capp", "eal2", "lspp", "pci-dss", "rbac"]
    for profile in profiles().values():
        assert all(words in profile.text for words in ("# Covers:", "# Does not cover:", "certifies nothing"))
        assert {it.then for it in parse_rules(profile.text.encode()).rules} <= {"record", "alert"}


@pytest.mark.parametrize("name", SAVED_DIFFERENTLY)
def test_a_file_from_windows_is_the_same_document(name):
    assert parse_rules(as_bytes(SAVED_DIFFERENTLY[name])) == parse_rules(PLAIN.encode())


LAUGHS = "".join(f"&w{n + 1} {{any: [*w{n}, *w{n}, *w{n}, *w{n}]}}, " for n in range(14))


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"level: full\n# caf\xe9", "line 2: this is not UTF-8"),
        (b"level: full\n\0", "line 2: control characters"),
        (b"level: full\n---\nlevel: vital", "line 2: there may be only one document"),
        (b"rules: " + b"[" * 800_000, "line 1: .*nest"),
        (rule(f"who: {{any: [&w0 {{uid: 0}}, {LAUGHS}]}}").encode(), "at most 256 values"),
        (rule(f"who: {{child_of: [[&w0 1, {LAUGHS}]]}}").encode(), "child_of must be an absolute path"),
        ("# caf\u00e9\nrules:\n\t- name: a".encode(), "line 3: indent with spaces"),
        (b"```yaml\nlevel: full", "line 1: a value cannot begin with '`'"),
        (b"rules:\n  - {name: a, then: alert\nlevel: full", "line 3: .* that begins on line 2"),
        (b"kafka: {brokers: elsewhere}", "has no key 'kafka'"),
    ],
    ids=range(10),
)
def test_what_is_no_rule_document_is_refused_with_its_cause(raw, cause):
    with pytest.raises(BadInputError, match=cause):
        parse_rules(raw)
