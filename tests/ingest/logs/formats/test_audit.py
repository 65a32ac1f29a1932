"""Raw audit records. Each fault that users of other parsers have reported is tested as a whole kind."""

import subprocess
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_ingest.logs.audit.normalize import to_call
from backtrail_ingest.logs.audit.ordering import SerialOrder
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.report import Report
from bench.logs.workload import Workload
from bench.logs.writer import Task, encoded
from tests.ingest.logs.examples import parsed

CALLER = (
    "items=0 ppid=50 pid=100 auid=1000 uid=1000 gid=1000 euid=1000 suid=1000 fsuid=1000 egid=1000 sgid=1000 "
    'fsgid=1000 tty=pts0 ses=1 comm="x" exe="/usr/bin/x" key=(null)'
)


def record(kind, body, stamp="1700000001.000:1"):
    return f"type={kind} msg=audit({stamp}): {body}\n"


def syscall(number, arch="c000003e", outcome="success=yes exit=0", a0="3", **where):
    return record("SYSCALL", f"arch={arch} syscall={number} {outcome} a0={a0} a1=0 a2=0 a3=0 {CALLER}", **where)


def argv_of(records):
    ((_, [event, *more]),) = parsed(["".join(records).encode()], Options(strict=True), Report())
    for other in more:
        event.absorb(other)
    return to_call(event, event.actor, 0, 0).argv


@settings(max_examples=150)
@given(
    st.lists(st.one_of(st.sampled_from([b"3005", b"", b"DEAD", b"a b", b"a1=x"]), st.binary(max_size=12)), max_size=5),
    st.integers(1, 6),
    st.integers(1, 4),
)
def test_any_arguments_come_back_however_the_kernel_splits_them(arguments, piece, fields_per_record):
    argv, fields = [b"echo", *(argument.replace(b"\0", b"") for argument in arguments)], []
    for index, argument in enumerate(argv):
        if len(argument) > piece:
            pieces = [argument[start : start + piece] for start in range(0, len(argument), piece)]
            fields += [f"a{index}_len={2 * len(argument)}"]
            fields += [f"a{index}[{number}]={part.hex().upper()}" for number, part in enumerate(pieces)]
        else:
            fields.append(f"a{index}={encoded(argument.decode(errors='surrogateescape'))}")
    bodies = [" ".join(fields[at : at + fields_per_record]) for at in range(0, len(fields), fields_per_record)]
    records = [record("EXECVE", f"argc={len(argv)} {bodies[0]}"), *(record("EXECVE", f" {b}") for b in bodies[1:])]
    assert argv_of([syscall(59), *records]) == argv_of([*reversed(records), syscall(59)]) == argv


@pytest.mark.parametrize(
    ("body", "argv"),
    [
        ('argc=3 a0="ls" a2="/etc"', [b"ls", b"", b"/etc"]),
        ('argc=2 a0="ls"', [b"ls", b""]),
        ('argc=4 a1="a" a3="b"', [b"", b"a", b"", b"b"]),
        ('argc=999999999999 a0="ls"', [b"ls"]),
    ],
)
def test_an_argument_that_the_kernel_left_out_is_empty(body, argv):
    assert argv_of([syscall(59), record("EXECVE", body)]) == argv


@pytest.mark.parametrize(("value", "path"), [('"/3005"', b"/3005"), ("2F612062", b"/a b"), ("2FFF", b"/\xff")])
def test_only_values_without_quotes_are_hex(graph, value, path):
    graph.load([syscall(59).replace('"/usr/bin/x"', value), record("CWD", f"cwd={value}")])
    assert (graph.facts("pid:100").exe, graph.facts("pid:100").cwd) == (path, path)


@pytest.mark.parametrize("separator", ["\x1d", "", " ", "#035"])
def test_enrichment_may_follow_any_separator(graph, separator):
    enriched = f'{separator}ARCH=x86_64 SYSCALL=connect AUID="alice" UID="bob" EUID="root"\n'
    address = f"saddr=020001BBC00002070000000000000000{separator}SADDR={{ saddr_fam=inet laddr=192.0.2.7 lport=443 }}"
    report = graph.load(["node=web1 " + syscall(42).rstrip() + enriched, "node=web1 " + record("SOCKADDR", address)])
    assert (report.hosts, graph.facts("pid:100").user) == (["web1"], b"bob")
    assert "192.0.2.7:443" in graph.effects("pid:100")


def test_the_records_of_two_events_may_come_in_any_order():
    records = [
        *(syscall(59), record("CWD", 'cwd="/a"')),
        *(syscall(59, stamp="1700000001.000:2"), record("CWD", 'cwd="/b"', "1700000001.000:2")),
    ]
    for order in permutations(records):
        calls = []
        ordering = SerialOrder(calls.extend, Report())
        for _, events in parsed(["".join(order).encode()], Options(), Report()):
            for event in events:
                ordering.add(event)
        ordering.close()
        assert [call.cwd for call in calls] == [b"/a", b"/b"]


@pytest.mark.parametrize(
    ("stamp", "milliseconds"), [("215.159", 215_159), ("0.001", 1), ("3999999999.5", 3999999999_500)]
)
def test_a_time_may_have_any_number_of_digits(graph, stamp, milliseconds):
    graph.load(syscall(59, stamp=f"{stamp}:13046"))
    assert graph.facts("pid:100").started == milliseconds * 10**6 + 13046


@pytest.mark.parametrize(
    ("arch", "connect", "family"),
    [
        ("c000003e", 42, "0200"),
        ("c000003e", 0x40000000 + 42, "0200"),
        ("40000003", 362, "0200"),
        ("c00000b7", 203, "0200"),
        ("40000028", 283, "0200"),
        ("c00000f3", 203, "0200"),
        ("80000015", 328, "0002"),
        ("80000016", 362, "0002"),
    ],
)
def test_calls_are_named_by_their_records_architecture(graph, arch, connect, family):
    graph.load([syscall(connect, arch), record("SOCKADDR", f"saddr={family}01BBC00002070000000000000000")])
    assert "192.0.2.7:443" in graph.effects("pid:100")


def test_socketcall_and_ipv6(graph):
    mapped = "0A0001BB00000000" + "00" * 10 + "FFFFC0000207" + "00000000"
    graph.load(
        [
            syscall(102, "40000003"),
            record("SOCKETCALL", "nargs=3 a0=4 a1=0 a2=1c"),
            record("SOCKADDR", f"saddr={mapped}"),
        ]
    )
    assert "192.0.2.7:443" in graph.effects("pid:100")


def test_an_unknown_architecture_is_reported(graph):
    assert list(graph.load(syscall(59, "deadbeef")).skipped) == ["a system call that no table has for its architecture"]
    assert graph.facts("pid:100").exe == b"/usr/bin/x"


def test_an_old_kernel_does_not_say_which_path_is_which(graph):
    def path(item, name, inode, mode):
        return record("PATH", f'item={item} name="{name}" inode={inode} dev=fd:00 mode={mode} ouid=0 ogid=0 rdev=00:00')

    folders = [path(0, "/tmp/", 2, "040777"), path(1, "/tmp/", 2, "040777")]
    graph.load([syscall(82), *folders, path(2, "/tmp/a", 7, "0100644"), path(3, "/tmp/b", 7, "0100644")])
    assert graph.effects("pid:100") == {"x 100", "/tmp/a", "/tmp/b"}


@pytest.mark.parametrize(
    ("prefix", "host"),
    [
        ("Jan  5 10:34:02 web1 audispd: ", "web1"),
        ("<14>Jan 21 10:34:02 relay audisp-syslog[7]: node=web1 ", "web1"),
        ("2026-01-21T10:34:02.123456+01:00 web1 audit: ", "web1"),
        ("<14>1 2026-01-21T10:34:02Z web1 auditd 7 - - ", "web1"),
        ("[ 1234.567890] audit: ", "unknown"),
    ],
)
def test_a_syslog_prefix_names_the_host(graph, prefix, host):
    kernel_form = syscall(59).replace("type=SYSCALL msg=", "type=1300 ")
    others = "Jan  5 10:34:02 web1 sshd[9]: Accepted publickey\n"
    report = graph.load([others, prefix + kernel_form, prefix + record("EXECVE", 'argc=1 a0="x"')], strict=True)
    assert (report.hosts, graph.facts("pid:100").argv) == ([host], [b"x"])


@pytest.mark.parametrize("options", [[], ["-i"]])
def test_what_ausearch_prints_gives_the_same_graph(new_graph, log, lines, options):
    workload = Workload(log)
    for _ in range(40):
        workload.step()
    log.spawn(Task(100, cwd="/a b"), 200, "/opt/my tool", "a1=x", "a a9=b", "")
    logged, printed = new_graph(), new_graph()
    text = subprocess.run(["ausearch", *options, "-if", logged.write(lines)], capture_output=True, check=True).stdout
    logged.load(lines)
    printed.load(text, strict=True)
    assert printed.everything() == logged.everything()
    facts = printed.facts("pid:200")
    assert (facts.exe, facts.cwd, facts.argv) == (b"/opt/my tool", b"/a b", [b"my tool", b"a1=x", b"a a9=b", b""])


@pytest.mark.parametrize(
    ("date", "day_first", "warned"),
    [("03/04/26", False, True), ("03/04/2026", False, True), ("04.03.2026", True, False), ("2026-03-04", False, False)],
)
def test_ausearch_dates_follow_the_locale(graph, date, day_first, warned):
    body = (
        "arch=x86_64 syscall=execve success=yes exit=0 a0=0x0 a1=0x0 a2=0x0 a3=0x0 ppid=1 pid=100 uid=bob comm=x exe=/x"
    )
    report = graph.load(f"type=SYSCALL msg=audit({date} 05:45:00.000:1) : {body}\n", day_first=day_first)
    assert (graph.facts("pid:100").started, graph.facts("pid:100").user) == (1772582400 * 10**9 + 1, b"bob")
    assert any("--day-first" in warning for warning in report.warnings) == warned
