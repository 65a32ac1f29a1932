"""A log gives the same graph in whatever it is packed, and what cannot be read is named with its cause."""

import gzip
import json
import random
import tarfile
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from zipfile import ZipInfo

import pytest

from backtrail_graph.errors import BadInputError, NoMatchError
from backtrail_graph.tracking.filters import Filters
from backtrail_graph.tracking.paths import find_path
from backtrail_graph.tracking.reader import Reader
from backtrail_ingest.logs.evidence import staging
from backtrail_ingest.logs.evidence.catalog import source_files
from backtrail_ingest.logs.evidence.source_lines import SourceReader
from backtrail_ingest.logs.formats.base import Options
from backtrail_ingest.logs.run import ImportJob
from backtrail_ingest.logs.sources import Source
from backtrail_ingest.logs.unwrap import archives, arrays
from backtrail_ingest.logs.unwrap.layouts import parse_zone
from bench.logs.writer import Task
from tests.ingest.logs.examples import EXAMPLES, sysmon_xml
from tests.ingest.logs.packing import CONTAINERS, ENVELOPES, STAMP, packed, tar, with_node, zipped
from tests.ingest.logs.test_fuzz import ROUNDS, mutated

AUDIT = EXAMPLES["audit"]
RECORDS = AUDIT.splitlines()


@pytest.mark.parametrize(
    ("envelope", "container"), [*((it, "none") for it in ENVELOPES), *(("UTF-16", it) for it in CONTAINERS)]
)
def test_packing_changes_nothing(new_graph, envelope, container):
    plain, wrapped = new_graph(), new_graph()
    plain.load(with_node(RECORDS))
    report = wrapped.load(packed(RECORDS, envelope, container), strict=True)
    assert (report.hosts, report.skipped, report.warnings) == (["web1"], {}, [])
    assert wrapped.everything() == plain.everything()


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_pages_of_one_line_each_are_split_wherever_their_blocks_end(block):
    hits = [{"_source": {"message": 'é "hits":[{ ] }'}}, {"_source": {"number": 2}}]
    text = (json.dumps({"took": 1, "hits": {"hits": hits}}, ensure_ascii=False) + "\n").encode() * 2
    blocks = (text[start : start + block] for start in range(0, len(text), block))
    assert [json.loads(line) for line in arrays.elements(blocks)] == hits * 2


def test_the_journals_text_has_audit_records_without_stamps(graph):
    def printed(kind, body):
        return f"Jan 21 10:34:01 web1 audit{'[200]' * (kind == 'SYSCALL')}: {kind} {body}\n"

    text = "".join(printed(*STAMP.fullmatch(record).group(1, 5)) for record in RECORDS)
    assert not graph.load(text, strict=True).skipped
    assert {"curl 200", "192.0.2.7:443", "/tmp/tool"} < graph.causes("pid:201")


def test_sysmon_may_be_indented_or_under_elastics_names(new_graph):
    indented, elastic = new_graph(), new_graph()
    indented.load("".join(xml.replace("><", ">\n  <").replace(">\n  </Data", "></Data") + "\n" for xml in sysmon_xml()))
    assert {"curl 200", "192.0.2.7:443", "/tmp/tool"} < indented.causes("pid:201")
    process = {"pid": 7, "executable": "/bin/sh", "command_line": 'sh -c echo "a  b"', "parent": {"pid": 6}}
    event = {"code": "1", "provider": "Linux-Sysmon"}
    elastic.load([{"@timestamp": "2026-01-21T10:34:01Z", "event": event, "host": {"name": "a"}, "process": process}])
    assert (elastic.facts("pid:7").argv, elastic.facts("pid:7").ppid) == ([b"sh", b"-c", b'echo "a  b"'], 6)


def test_an_old_tracee_packet_gives_its_connection_or_is_skipped(graph):
    def packet(syn):
        args = {"src": "10.0.0.5", "dst": "192.0.2.7", "src_port": 40020, "dst_port": 80, "proto_tcp": {"SYN": syn}}
        return {"timestamp": 1768991641 * 10**9, "processId": 201, "eventName": "net_packet_tcp", "args": args}

    (skipped,) = graph.load([packet(1), packet(0)]).skipped.values()
    assert (skipped.count, graph.facts("ip:192.0.2.7").remote_port) == (1, 80)


SSH = "Jan 21 19:34:00 web1 sshd[9]: Accepted password for ann from 203.0.113.5 port 4000 ssh2\n"
LAYOUTS = {
    "a disk": ("", {"etc/hostname": "# set at install\nweb1\n", "etc/timezone": "Asia/Tokyo\n"}, ()),
    "a link": ("", {"etc/hostname": "web1"}, [("etc/localtime", "../usr/share/zoneinfo/Asia/Tokyo")]),
    "UAC": (
        "[root]/",
        {"live_response/network/hostname.txt": "web1\n", "uac.log": "2026-01-22 09:00:00 +0900 INF UAC\n"},
        (),
    ),
    "sosreport": (
        "sosreport-web1-2026-01-22-abcdefg/",
        {"sosreport-web1-2026-01-22-abcdefg/sos_commands/systemd/timedatectl": " Time zone: Asia/Tokyo (JST, +0900)"},
        (),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_bundle_gives_its_hosts_name_and_zone(graph, layout):
    root, facts, links = LAYOUTS[layout]
    logs = {f"{root}var/log/audit/audit.log": AUDIT, f"{root}var/log/auth.log": SSH}
    report = graph.load(tar(logs | facts, "w:gz", links))
    assert (report.hosts, report.warnings, report.skipped) == (["web1"], [], {})
    assert graph.find("ip:203.0.113.5")[0].first_seen // 10**9 == 1_768_991_640


@pytest.mark.parametrize(
    ("content", "cure"),
    [
        (b"NODE,EVENT,DATE,TIME\n,SYSCALL,01/21/26,10:34:01\n", "use `ausearch --raw`"),
        (b'{"evt.cpu": 0, "evt.info": "fd=3", "evt.outputtime": 1}\n', "run sysdig without -j"),
        (b"7z\xbc\xaf\x27\x1c\0\4", "unpack it"),
        (AUDIT.encode("utf-16-le"), "iconv"),
        (f"<?xml version='1.0'?>\n<results preview='0'>\n{AUDIT}".encode(), "as CSV or JSON"),
        (b"Accepted password for ann from 203.0.113.5 port 4000 ssh2\n", "journalctl -o short-iso"),
        (b"ann      pts/0        203.0.113.5      Wed Jan 21 10:34   still logged in\n", "import /var/log/wtmp"),
        (json.dumps({"auditd": {"log": {"sequence": 1}}}).encode() + b"\n", "with all their fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_unreadable_is_named_with_its_cure(graph, content, cure):
    with pytest.raises(BadInputError, match=cure):
        graph.load(content)
    (skipped,) = graph.load(tar({"audit.log": AUDIT, "other": content})).skipped.values()
    assert cure in skipped.reason
    assert skipped.examples[0].endswith("/other")


def test_an_archive_that_is_cut_gives_what_it_has(graph):
    whole = tar({"audit.log": AUDIT, "rest": random.Random(1).randbytes(100_000)}, "w:gz")
    assert any("read only in part" in warning for warning in graph.load(whole[:-9000]).warnings)
    assert graph.find("pid:201")


def test_no_member_is_written_under_its_name(graph, tmp_path):
    graph.load(tar({f"{tmp_path}/absolute": AUDIT, "../" * 20 + f"{tmp_path}/climbing": AUDIT}))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "log0"]


def nested(levels):
    return gzip.compress(nested(levels - 1)) if levels else AUDIT.encode()


def long_header():
    entry = tarfile.TarInfo("pax")
    entry.type, entry.size = tarfile.XHDTYPE, 2**32
    return entry.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (nested(9), "8 levels"),
        (zipped({str(number): "" for number in range(101)}), "100 members"),
        (gzip.compress(b"\n" * 2**23), "500 times its size"),
        (gzip.compress(b"\n" * 2**20), "holds no records"),
        (long_header(), "impossible size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused(graph, monkeypatch, content, limit):
    monkeypatch.setattr(archives, "MOST_MEMBERS", 100)
    monkeypatch.setattr(staging, "FREE_TEXT", 2**20)
    with pytest.raises(BadInputError, match=limit):
        graph.load(content)
    assert not graph.store.runs()
    assert not graph.store.metadata.namespace_sizes()


def test_unpacked_size_is_limited():
    member = archives.Member("big.gz", archives.Checksum(iter([gzip.compress(bytes(2**21))])))
    with pytest.raises(BadInputError, match="past the limit of 1 MiB"):
        [list(it.blocks) for it in archives.Unpacker(pytest.fail, most_unpacked=2**20).members(member)]


def corrupted(content, rng):
    damaged = bytearray(content)
    for _ in range(rng.choice([1, 2, 8])):
        damaged[rng.randrange(len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(damaged[: rng.choice([None, rng.randrange(len(damaged))])])


def test_damaged_packing_never_crashes_an_import():
    rng, imported = random.Random(14), 0
    for _ in range(2 * ROUNDS):
        content = packed(RECORDS[:12], rng.choice([*ENVELOPES]))
        if rng.random() < 0.6:
            content = mutated(content, rng)
        else:
            content = corrupted(rng.choice([*CONTAINERS.values(), lambda it: tar({"a" * 200: it})])(content), rng)
        with suppress(BadInputError):
            imported += ImportJob([Source("log", stream=BytesIO(content))], Options()).into_stream(id).files
    assert imported > ROUNDS / 2


def test_a_zone_file_is_read_and_no_cut_of_it_hangs():
    content = Path("/usr/share/zoneinfo/Asia/Tokyo").read_bytes()
    assert datetime.fromtimestamp(2**30, parse_zone(content.hex())).utcoffset() == timedelta(hours=9)
    for end in range(4, len(content)):
        with pytest.raises(BadInputError, match="not a time zone"):
            parse_zone(content[:end].hex())


def test_every_line_of_a_damaged_log_can_be_shown(graph):
    rng = random.Random(15)
    for number, envelope in enumerate(ENVELOPES):
        with suppress(BadInputError):
            graph.load(graph.write(mutated(packed(RECORDS[:8], envelope), rng), f"{number}.csv"), host=str(number))
    reader, files = SourceReader(graph.store.metadata), source_files(graph.store.metadata)
    assert len(files) > len(ENVELOPES) / 2
    assert all(reader.lines_of(f"{file.label}:{line}") for file in files for line in range(1, file.lines + 1))


def test_odd_names_of_members_and_hosts_are_only_names(graph):
    assert graph.load(zipped({ZipInfo("\0"): packed(RECORDS, "Splunk's CSV").replace(b"web1", b"web\xff")})).hosts == [
        "web\ufffd"
    ]


def test_a_log_that_sos_cut_is_named(graph, log, lines):
    log.spawn(Task(100), 200, "/usr/bin/id")
    report = graph.load(tar({"sosreport/sos_strings/auditd/var.log.audit.audit.log.tailed": "".join(lines)}), host="a")
    assert [warning.partition(";")[0] for warning in report.warnings] == [
        "sos kept only the end of var.log.audit.audit.log.tailed"
    ]


def test_one_pid_on_two_hosts_of_an_export_joins_nothing(graph, log, lines):
    """Only web1's own command line may tell of a file of that name there."""
    curl = log.spawn(Task(200), 201, "/usr/bin/curl", "-o", "/tmp/x.sh", "http://192.0.2.7/x")
    log.connect(curl, 3, "192.0.2.7", 80)
    cut, curl.argv = len(lines), ("curl",)
    log.open(curl, "/tmp/x.sh", 4, 0x241)
    hosts = ["web1"] * cut + ["db1"]
    graph.load([{"host": {"name": host}, "message": event} for host, event in zip(hosts, lines, strict=True)])
    (recorded,) = (node for node in graph.find("file:/tmp/x.sh") if node.facts.inode)
    assert {node.host for node in graph.trace("backward", f"id:{recorded.id}").nodes} == {recorded.host}
    (stated,) = (node for node in graph.find("file:/tmp/x.sh") if node.host != recorded.host)
    assert {edge.attempted for edge in graph.edges([stated.id])} == {True}
    ask = partial(find_path, Reader(graph.store), graph.find("ip:192.0.2.7"), at=None, filters=Filters())
    with pytest.raises(NoMatchError, match=r"to x.sh on db1, .* `--host web1` shows"):
        ask([recorded, stated])
    assert [edge.op for edge in ask([stated]).edges] == ["receive", "write"]


@pytest.mark.parametrize(
    ("before", "zeros"), [("", 300), ("Jan 2", 17 * 2**20), (SSH[:21] + "kernel: cut", 300), (RECORDS[0][:60], 300)]
)
def test_zeros_cost_only_the_line_that_they_cut_short(new_graph, before, zeros):
    plain, padded = new_graph(), new_graph()
    plain.load(AUDIT + SSH, host="web1")
    padding = before + "\0" * zeros
    padded.load(tar({"log": padding + AUDIT + padding + SSH.rstrip() + "\0" * zeros}), host="web1")
    assert padded.everything() == plain.everything()


def test_blank_lines_and_zeros_keep_the_numbers_of_the_lines(graph):
    graph.load("\n" * 30_000 + SSH + "\0" * 99 + SSH.replace("[9]", "[10]"), timezone="UTC")
    ids = [node.id for pid in (9, 10) for node in graph.find(f"pid:{pid}")]
    assert {edge.origin for edge in graph.edges(ids)} == {"log0:30001", "log0:30002"}
