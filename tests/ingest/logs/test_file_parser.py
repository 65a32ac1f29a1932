import gzip
import lzma

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail_graph.errors import BadInputError
from backtrail_ingest.logs import file_parser
from backtrail_ingest.logs.unwrap.lines import LONGEST_LINE, LineSplitter
from tests.ingest.logs.examples import EXAMPLES

AUDIT = EXAMPLES["audit"].encode()

SAVED = {
    "bom and crlf": lambda log: b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n"),
    "blank lines": lambda log: b"\n \n" + log.replace(b"\n", b"\n\n"),
    "no last newline": lambda log: log.rstrip(),
    "a line begun": lambda log: log + log[:30].replace(b"\n", b""),
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "zstd": zstandard.compress,
}


@pytest.mark.parametrize(
    "name", ["audit", "laurel", "sysmon in syslog", "tetragon indented", "tracee", "sysdig for research"]
)
def test_a_file_as_people_save_it_gives_the_same_graph(new_graph, name):
    clean, log = new_graph(), EXAMPLES[name].encode()
    clean.load(log)
    for how, save in SAVED.items():
        saved = new_graph()
        saved.load(save(log), strict=True)
        assert saved.everything() == clean.everything(), how


@given(st.lists(st.sampled_from([b"a", b"bc", b"\n", b"\r\n", b"\r"])).map(b"".join), st.integers(1, 5))
@settings(max_examples=200)
def test_lines_do_not_depend_on_where_blocks_end(text, size):
    splitter = LineSplitter()
    lines = [line for start in range(0, len(text), size) for line in splitter.lines(text[start : start + size])]
    assert lines + [last for last in [splitter.rest()] if last] == text.splitlines()


def test_a_record_cut_anywhere_invents_no_process(new_graph):
    last = AUDIT.splitlines()[0].replace(b"pid=100 ", b"pid=4321 ").replace(b":1001", b":2000")
    graph = new_graph()
    for end in range(last.index(b" pid="), last.index(b" subj="), 3):
        graph.load(AUDIT + last[:end], strict=True)
    assert not [pid for pid in (4, 43, 432) if graph.find(f"pid:{pid}")]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"garbage", "not a record of a known format"),
        (b"type=SYSCALL msg=audit(1.000:1): arch=zz", "a SYSCALL record is malformed or cut short"),
        (
            b'type=PATH msg=audit(1.000:1): item=0 name="a" inode=1 dev=0:1 mode=7777777 ',
            "a file's mode is out of range",
        ),
        (b'type=CWD msg=audit(99999999999999.000:1): cwd="/"', "the time is out of range"),
        (b'{"ID": "1.0:1", "SYSCALL": {"pid": []}}', "a field is missing or malformed"),
        (b'{"ID": "1.0:1", "SYSCALL": {', "malformed JSON"),
        (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, "JSON is nested deeper than 100"),
        (b"x" * (LONGEST_LINE + 1), "a line is longer than 16 MiB; print one record a line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("name", ["audit", "laurel"])
def test_a_bad_line_is_reported_and_the_rest_imports(graph, name, bad, reason):
    first, rest = EXAMPLES[name].encode().split(b"\n", 1)
    path = graph.write(b"\n".join([first, bad, rest]), "bad.log")
    with pytest.raises(BadInputError, match=f"bad.log:2: {reason}"):
        graph.load(path, strict=True)
    (skipped,) = graph.load(path).skipped.values()
    assert (skipped.reason, skipped.count, skipped.examples) == (reason, 1, [f"{path}:2"])
    assert "curl 200" in graph.causes("pid:201")


@pytest.mark.parametrize("content", [b"hello\n", b'{"event_type": "alert"}\n', bytes(range(256)), b"\x1f\x8b\x08junk"])
def test_a_file_in_no_known_format_is_refused_before_anything_is_imported(graph, content):
    with pytest.raises(BadInputError, match=r"known are .*Laurel.*Tracee|cannot read"):
        graph.load(AUDIT, content)
    assert not graph.store.runs()


def test_a_folder_may_hold_other_files(graph, tmp_path):
    folder = tmp_path / "audit"
    folder.mkdir()
    half = AUDIT.index(b"type=PATH")
    for name, content in {"audit.log": b"", "audit.log.1": AUDIT[half:], "notes": b"hello\n"}.items():
        (folder / name).write_bytes(content)
    (folder / "audit.log.2.gz").write_bytes(gzip.compress(AUDIT[:half]))
    report = graph.load(folder)
    assert (report.files, [skipped.count for skipped in report.skipped.values()]) == (2, [2])
    assert {"/usr/bin/curl", "192.0.2.7:443"} < graph.causes("pid:201")


def test_a_compressed_file_that_is_cut_gives_what_it_has(graph):
    report = graph.load(gzip.compress(AUDIT * 2000)[:-100])
    assert any("read only in part" in warning for warning in report.warnings)
    assert graph.find("pid:201")


def test_a_format_can_be_named(graph):
    with pytest.raises(BadInputError, match="is not in the format Laurel"):
        graph.load(AUDIT, format="laurel")
    with pytest.raises(BadInputError, match="known are sysdig, sysmon, audit"):
        graph.load(AUDIT, format="evtx")


def test_a_package_named_like_a_known_program_does_not_make_dpkgs_log_a_syslog(graph):
    with pytest.raises(BadInputError, match="no known format"):
        graph.load("2026-01-21 10:34:00 install sudo:amd64 <none> 1.9.13p3-1\n")


@pytest.mark.parametrize("form", ["syslog", "journal"])
def test_the_quick_test_for_other_programs_messages_changes_nothing(graph, new_graph, monkeypatch, form):
    messages = [
        ("systemd", "Started Session 4 of user ann."),
        ("dockerd", 'time="now" level=info msg="[core] up"'),
        ("shop", '203.0.113.5 - - [21/Jan/2026:10:34:00 +0000] "GET / HTTP/1.1" 200 5'),
        ("shop", 'shop.example 203.0.113.6 - - [21/Jan/2026:10:34:00 +0000] "GET / HTTP/1.1" 200 5'),
        ("box", "Jan 21 10:34:00 box1 sshd[7]: Accepted password for ann from 203.0.113.7 port 4 ssh2"),
        ("/usr/sbin/CRON", "(root) CMD (/tmp/job)"),
        *(("audisp", record) for record in EXAMPLES["audit"].splitlines()),
        *(("tetragon", record) for record in EXAMPLES["tetragon"].splitlines()),
    ]
    entry = {"__REALTIME_TIMESTAMP": "1768991640000000", "_HOSTNAME": "web1"}
    content = [
        f"2026-01-21T10:34:00Z web1 {tag}[9]: {text}\n" if form == "syslog" else entry | {"_COMM": tag, "MESSAGE": text}
        for tag, text in messages
    ]
    quick, slow = graph.load(content), new_graph()
    for test in ("is_other_line", "is_other_entry"):
        monkeypatch.setattr(file_parser, test, lambda _: False)
    report = slow.load(content)
    assert [it.count for it in quick.skipped.values()] == [it.count for it in report.skipped.values()]
    assert (quick.formats, graph.everything()) == (report.formats, slow.everything())
    assert graph.find("ip:203.0.113.6")
